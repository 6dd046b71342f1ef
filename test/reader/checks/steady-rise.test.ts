import fc from "fast-check";
import { expect, test } from "vitest";
import { generateRun } from "../../../scripts/generate-run.mjs";
import { RunModel } from "../../../src/reader/model/run-model.js";
import { Series } from "../../../src/reader/model/series.js";
import { buildReport } from "../../../src/reader/report.js";
import { scratchDir } from "../../support/process.js";

const MB = 2 ** 20;
const reportOn = (options) => buildReport(new RunModel(generateRun(scratchDir(), options)));
const shapes = fc.record({
  seconds: fc.integer({ min: 60, max: 200 }),
  rate: fc.integer({ min: MB, max: 50 * MB }),
  teeth: fc.integer({ min: 6, max: 30 }),
  share: fc.double({ min: 0.05, max: 0.75, noNaN: true }),
});
const settings = { seed: 15, numRuns: 25 };

test("a rise under a sawtooth has its rate, whenever it sets in", () =>
  fc.assert(
    fc.property(shapes, ({ seconds, rate, teeth, share }) => {
      const level = (t) => 900 * MB + rate * (Math.max(0, t - 0.6 * share * seconds) + (t % (seconds / teeth / 8)));
      const [{ hostLeaks }] = reportOn({ seconds, sensors: (t) => ({ hostMemory: level(t) }) }).processes;
      expect(hostLeaks).toMatchObject([{ kind: "resident", path: "step" }]);
      expect(Math.abs(hostLeaks[0].bytesPerStep / rate - 1)).toBeLessThan(0.2);
    }),
    settings,
  ));

test("a sawtooth, a rise that levels off and one jump are no leak", () =>
  fc.assert(
    fc.property(shapes, ({ seconds, rate, teeth, share }) => {
      const end = share * seconds;
      for (const level of [(t) => t % (seconds / (teeth / 3)), (t) => Math.min(t, end), (t) => (t > end ? 100 : 0)])
        expect(reportOn({ seconds, sensors: (t) => ({ hostMemory: 900 * MB + rate * level(t) }) }).findings).toEqual(
          [],
        );
    }),
    settings,
  ));

// The native rest of a real tfjs-node job, in MB: a variational autoencoder as it is, and with a stream left open each step.
test.each([
  [4, "58 114 109 134 198 219 225 224 228 251 263 267 284 295 293 294 298 308 314 312 312", []],
  [
    19,
    "55 133 209 244 262 272 273 277 301 320 307 309 318 333 347 354 364 383 402 406 404 401 412 421 411 420 422 418 435 443 444 474",
    ["hostLeak"],
  ],
])("wandering memory over %i s", (seconds, levels, kinds) => {
  const megabytes = levels.split(" ");
  const sensors = (t) => ({ hostMemory: MB * megabytes[Math.floor((t / seconds) * megabytes.length)] });
  const { findings, unseen } = reportOn({ seconds, sensors, step: () => ({ data: 0.001, train: 0.04 }) });
  expect(findings.map(({ kind }) => kind)).toEqual(kinds);
  expect(unseen).toHaveLength(1 - kinds.length);
});

test.each([
  ["a dozen repeats may be a warm-up", 2, []],
  ["hundreds are a leak", 0.04, ["hostLeak"]],
])("memory that wanders upwards over %s", (_, train, kinds) => {
  const sensors = (t) => ({ hostMemory: MB * (600 + 4 * t + 6 * Math.sin(2.3 * t)) });
  const { findings } = reportOn({ seconds: 24, sensors, step: () => ({ data: 0.001, train }) });
  expect(findings.map(({ kind }) => kind)).toEqual(kinds);
});

test.each([
  ["rises without end", (i) => 2 * 1.3 ** i, ["diverging"]],
  ["has learned and then blows up", (i) => (i < 45 ? 2 * 0.8 ** i : 60), ["diverging"]],
  ["blows up and stays high", (i) => (i < 9 ? 66 : i < 15 ? 1e11 : 300), ["diverging"]],
  ["has one spike", (i) => (i === 58 ? 1e9 : 1), []],
  ["jitters near zero", (i) => (i < 50 ? 0.5 ** i : 1e-6), []],
  ["swings about zero", (i) => Math.sin(i) * 3, []],
])("a loss that %s", (_, loss, kinds) =>
  expect(reportOn({ step: (i) => ({ metrics: { loss: loss(i) } }) }).findings.map(({ kind }) => kind)).toEqual(kinds),
);

test("the sections of several threads, read one thread after another, are a series in order of time", () => {
  const thread = fc.record({
    from: fc.nat(2000),
    count: fc.integer({ min: 1, max: 900 }),
    each: fc.integer({ min: 1, max: 3 }),
  });
  fc.assert(
    fc.property(fc.array(thread, { minLength: 2, maxLength: 5 }), (threads) => {
      const series = new Series(64);
      const starts = threads.flatMap(({ from, count, each }) =>
        Array.from({ length: count }, (_, i) => from + i * each),
      );
      for (const start of starts) series.insert(start, start + 0.9, [start]);
      const rowStarts = series.rows.map(({ start }) => start);
      expect(rowStarts).toEqual(rowStarts.toSorted((a, b) => a - b));
      expect(rowStarts.length).toBeLessThanOrEqual(64);
      expect(rowStarts.length).toBeGreaterThanOrEqual(Math.min(32, ...threads.map(({ count }) => count)));
      const sumOf = (values) => values.reduce((sum, value) => sum + value, 0);
      expect(sumOf(series.rows.map((row) => row.sum(0)))).toBe(sumOf(starts));
    }),
    { seed: 15, numRuns: 200 },
  );
});
