import fc from "fast-check";
import { expect, test } from "vitest";
import { Counts } from "../../src/figures/live/counts.js";
import { Times } from "../../src/figures/live/times.js";
import { Ledger, LedgerTimes, PAGE_BYTES, PageReader } from "../../src/format/ledger.js";

const BOUNDS = [0.0005, 0.005, 0.075, 0.1, 1.28, 7.5, 300];

// In nanoseconds: anywhere from one to 1,000 s, and on a bound or just beside it.
const nanos = fc.oneof(
  fc.double({ min: 0, max: 12, noNaN: true }).map((power) => Math.round(10 ** power)),
  fc
    .tuple(fc.constantFrom(...BOUNDS), fc.integer({ min: -1, max: 1 }))
    .map(([bound, by]) => Math.round(1e9 * bound) + by),
);

test("durations in the ledgers of any threads add up to exact buckets, and to quantiles within 0.5%", () => {
  fc.assert(
    fc.property(fc.array(fc.array(nanos, { minLength: 1, size: "medium" }), { minLength: 1 }), (threads) => {
      const pages = [];
      for (const own of threads) {
        const ledger = new Ledger(() => pages[pages.push(new ArrayBuffer(PAGE_BYTES)) - 1]);
        const series = ["données", "\t", "c"].map((route) => new LedgerTimes(ledger, "request", { route }));
        for (const [index, each] of own.entries()) series[index % 3].add(each / 1e9, 1e9);
      }
      const counts = new Counts().addAll(pages.flatMap((page) => new PageReader(page).entries()));
      const [times] = Times.by(counts.of("request"), () => ({}));
      const sorted = threads.flat().sort((a, b) => a - b);
      const edges = [0, ...BOUNDS.map((bound) => Math.round(1e9 * bound)), Infinity];
      expect(times.countsIn(BOUNDS)).toEqual(
        edges.slice(1).map((high, at) => sorted.filter((each) => each > edges[at] && each <= high).length),
      );
      for (const share of [0.5, 0.99]) {
        const exact = sorted[Math.ceil(share * sorted.length) - 1];
        expect(Math.abs(1e9 * times.quantile(share) - exact)).toBeLessThanOrEqual(0.005 * exact + 0.501);
      }
    }),
    { seed: 1 },
  );
});

test("a ledger goes on in a new page, and a reader that has read before sees what came since", () => {
  const readers = [];
  const ledger = new Ledger(() => readers[readers.push(new PageReader(new ArrayBuffer(PAGE_BYTES))) - 1].page);
  const sum = () => readers.flatMap((reader) => reader.entries()).reduce((all, [, cells]) => all + cells[99], 0);
  for (let count = 1; count <= 500; count++) {
    ledger.cellsOf(`key ${count % 400}`, new Float64Array(100))[99]++;
    expect(sum()).toBe(count);
  }
  expect(readers).toHaveLength(3);
});
