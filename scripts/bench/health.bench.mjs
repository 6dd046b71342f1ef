import { healthStats } from "tensorglass";
import { run } from "../steps.mjs";
import { interleave, ratios, report, timeMs } from "./harness.mjs";

function inJs(values) {
  let sum = 0;
  let sumAbs = 0;
  let sumSquares = 0;
  let maxAbs = 0;
  let zeros = 0;
  for (let i = 0; i < values.length; i++) {
    const value = values[i];
    const size = Math.abs(value);
    sum += value;
    sumAbs += size;
    sumSquares += value * value;
    if (size > maxAbs) maxAbs = size;
    if (size === 0) zeros++;
  }
  return [sum, sumAbs, sumSquares, maxAbs, zeros];
}

async function health() {
  run("c++", ["-O3", "-march=native", "scripts/bench/plain_read.cc", "-o", "out/plain_read"]);
  const values = new Float32Array(25e6).map((_, i) => Math.sin(i));
  for (let i = 0; i < 10_000; i++) inJs(values.subarray(0, 100)); // so that V8 compiles all of it
  const { read, js, native } = await interleave(25, {
    read: () => Number(run("out/plain_read", [], { quiet: true })),
    js: () => timeMs(() => inJs(values)),
    native: () => timeMs(() => healthStats({ params: [values] })),
  });
  report("a plain native read of 25 million floats", read, "ms");
  report("a JS loop", js, "ms");
  report("healthStats", native, "ms");
  report("speed beside JS", ratios(js, native), "×", { atLeast: 4 });
  report("time beside the plain read", ratios(native, read), "×", { atMost: 1.7 });
}

export const benchmarks = { "health statistics": { run: health } };
