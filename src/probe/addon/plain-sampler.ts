// Stands in for the addon where it cannot load: times and tensor peaks work, and nothing is sampled.
import { nowMs } from "../../base/clock.js";
import { GRADE } from "../../figures/grades.js";
import { hostFigures } from "../../figures/reading.js";
import type { NativeSampler } from "./addon.js";
import { SLOT } from "./exchange.js";

interface Span {
  startMs: number;
  /** Of live tensors. Negative for none. */
  peak: number;
}

export function createPlainSampler(exchange: Float64Array): NativeSampler {
  const open = new Map<number, Span>();
  let nextSpan = 0;

  const takePeak = () => {
    const peak = exchange[SLOT.tensorPeak] as number;
    if (peak >= 0) for (const span of open.values()) span.peak = Math.max(span.peak, peak);
    exchange[SLOT.tensorPeak] = exchange[SLOT.tensorBytes] as number;
  };
  const begin = () => {
    takePeak();
    exchange[SLOT.span] = nextSpan;
    open.set(nextSpan++, { startMs: nowMs(), peak: -1 });
  };
  const peek = () => {
    takePeak();
    const { startMs, peak } = open.get(exchange[SLOT.span] as number) as Span;
    const figures = hostFigures.flatMap(({ channel }) =>
      channel === "tensors" && peak >= 0 ? [peak, GRADE.measured] : [Number.NaN, GRADE.missing],
    );
    exchange.set(figures, SLOT.figures);
    exchange[SLOT.figureCount] = hostFigures.length;
    exchange[SLOT.seconds] = (nowMs() - startMs) / 1000;
    exchange[SLOT.uncountedSeconds] = Number.NaN;
  };

  return {
    id: 0,
    beginRun: begin,
    begin,
    peek,
    end() {
      peek();
      open.delete(exchange[SLOT.span] as number);
    },
    timeline: () => [],
    state: () => ({ faults: [], values: [], lost: [], joules: [] }),
    processes: () => ({ descendants: [], others: [], hasHadSeveral: false, endedChildPeakBytes: 0 }),
    backdate() {},
    readHost() {},
    readHeap() {},
    traceHeap() {},
    takeSurvivors: () => null,
    publishHeapTo() {},
    noteFrameworkDevices() {},
    flushRecords() {},
    attach() {},
    refresh() {},
    stop() {},
  };
}
