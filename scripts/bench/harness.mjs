// Interleaved runs, their spread, and the printing of a figure beside its target.
import { createRequire } from "node:module";
import { controlFile } from "../../test/doubles/build.mjs";

export { threadCpuSeconds } from "../verify/thread-cpu.mjs";

export const quiet = { logger: { info() {}, warn() {}, error() {} } };
export const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
export const gpu = (script) => createRequire(import.meta.url)(controlFile).command(script);

/** The median, and its 95% interval from order statistics. */
export function spread(values) {
  const sorted = values.toSorted((a, b) => a - b);
  const n = sorted.length;
  const edge = Math.max(0, Math.floor(n / 2 - 0.98 * Math.sqrt(n)));
  return { median: (sorted[(n - 1) >> 1] + sorted[n >> 1]) / 2, low: sorted[edge], high: sorted[n - 1 - edge] };
}

/** Runs each case once a round, in an order that rotates, after a round of warm-up. Each returns a number. */
export async function interleave(rounds, cases) {
  const names = Object.keys(cases);
  const results = Object.fromEntries(names.map((name) => [name, []]));
  for (let round = -1; round < rounds; round++) {
    for (let i = 0; i < names.length; i++) {
      const name = names[(i + round + 1) % names.length];
      const value = await cases[name]();
      if (round >= 0) results[name].push(value);
    }
  }
  return results;
}

export const ratios = (values, baseline) => values.map((value, i) => value / baseline[i]);
export const slowdowns = (values, baseline) => ratios(values, baseline).map((ratio) => 100 * (ratio - 1));

export async function timeMs(body) {
  const start = performance.now();
  await body();
  return performance.now() - start;
}

/** A missed target makes the command fail. */
export function report(label, values, unit, { atMost = Infinity, atLeast = -Infinity } = {}) {
  const { median, low, high } = spread([values].flat());
  const text = (value) => String(Number(value.toPrecision(Math.abs(value) >= 1000 ? 6 : 3)));
  const figure = `${text(median)} ${unit}${Array.isArray(values) ? ` [${text(low)}, ${text(high)}]` : ""}`;
  const met = median <= atMost && median >= atLeast;
  const bound = [atLeast > -Infinity && `at least ${atLeast}`, atMost < Infinity && `at most ${atMost}`]
    .filter(Boolean)
    .join(", ");
  console.log(`  ${label.padEnd(54)}${figure.padEnd(30)}${bound && `${bound}: ${met ? "met" : "MISSED"}`}`.trimEnd());
  if (!met) process.exitCode = 1;
}
