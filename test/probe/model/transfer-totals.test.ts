// Sharing out the transfers that had no stack taken.
import fc from "fast-check";
import { expect, test } from "vitest";
import { TransferTotals } from "../../../src/probe/stacks/transfer-totals.js";

/** Runs each of `phases` as a loop over its reads. There is time for a stack only once in `period` reads. */
function rowsOf(phases, turns, period) {
  const sites = new Map(phases.flat().map(({ line }) => [line, { file: "job.js", line }]));
  let [count, dueAt, line] = [0, 0, 0];
  const totals = new TransferTotals(() => {
    if (count < dueAt) return undefined;
    dueAt = count + period;
    return sites.get(line);
  });
  for (const reads of phases) {
    for (let turn = 0; turn < turns; turn++) {
      for (const read of reads) {
        [count, line] = [count + 1, read.line];
        totals.add({ name: "dataSync", bytes: read.bytes ?? 4, seconds: read.seconds });
      }
    }
  }
  return totals.rows();
}

const secondsByLine = (rows) => Object.fromEntries(rows.map(({ site, seconds }) => [site?.line, seconds]));

test("a quick read gets none of the time of a slow one beside it", () => {
  const slow = { line: 1, seconds: 1e-3 };
  const found = secondsByLine(rowsOf([[slow, { line: 2, seconds: 1e-5 }]], 10_000, 100));
  expect(found).toEqual({ 1: expect.closeTo(10, 6), 2: expect.closeTo(0.1, 6) });
});

test("a small read gets none of the bytes of a large one that takes as long", () => {
  const reads = [4, 4e6].map((bytes, line) => ({ line, bytes, seconds: 1e-5 }));
  const rows = rowsOf([reads], 10_000, 100).map(({ site, bytes }) => [site.line, bytes]);
  expect(Object.fromEntries(rows)).toEqual({ 0: 4e4, 1: 4e10 });
});

test("like reads share their time, though the ration comes in step with their loop", () => {
  const reads = [1, 2, 2, 2].map((line) => ({ line, seconds: 1e-4 }));
  const found = secondsByLine(rowsOf([reads], 25_000, 40));
  expect(Math.abs(found[1] - 2.5)).toBeLessThan(0.5);
  expect(Math.abs(found[2] - 7.5)).toBeLessThan(0.5);
});

test("a line that ran early is not blamed for one that ran late", () => {
  const phases = [1, 2, 2, 2].map((line) => [{ line, seconds: 1e-4 }]);
  expect(secondsByLine(rowsOf(phases, 10_000, 100))).toEqual({ 1: expect.closeTo(1, 1), 2: expect.closeTo(3, 1) });
});

test("the rows add up to all that was read, however few were traced", () => {
  const read = fc.record({ line: fc.nat(3), seconds: fc.double({ min: 0, max: 0.0019, noNaN: true }) });
  const reads = fc.array(read, { minLength: 1, maxLength: 5 });
  const property = fc.property(reads, fc.integer({ min: 1, max: 500 }), (loop, period) => {
    const rows = rowsOf([loop], 50, period);
    const sum = (all, key) => all.reduce((total, each) => total + each[key], 0);
    expect(sum(rows, "calls")).toBe(50 * loop.length);
    expect(sum(rows, "bytes")).toBe(200 * loop.length);
    expect(sum(rows, "seconds")).toBeCloseTo(50 * sum(loop, "seconds"), 9);
    expect(sum(rows, "calls") - sum(rows, "untracedCalls")).toBeLessThanOrEqual(Math.ceil((50 * loop.length) / period));
  });
  fc.assert(property, { seed: 5, numRuns: 100 });
});
