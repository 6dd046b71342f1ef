// Stands in for the addon where it cannot load: times and tensor peaks work, and nothing is sampled.

import { nowMs } from "../../base/clock.js";
import { GRADE, UNWAITED } from "../../figures/grades.js";
import { hostFigures } from "../../figures/reading.js";
import type { NativeSampler } from "./addon.js";
import { SLOT } from "./exchange.js";

interface Span {
  start: number;
  /** Of live tensors. Negative for none. */
  peak: number;
}

export function createPlainSampler(exchange: Float64Array): NativeSampler {
  const open = new Map<number, Span>();
  const wanted: number[][] = [];
  let nextSpan = 0;

  const takePeak = () => {
    const peak = exchange[SLOT.tensorPeak] as number;
    if (peak >= 0) for (const span of open.values()) span.peak = Math.max(span.peak, peak);
    exchange[SLOT.tensorPeak] = exchange[SLOT.tensorBytes] as number;
  };
  const takeEdge = () => {
    takePeak();
    exchange[SLOT.time] = nowMs() / 1000;
  };
  const begin = () => {
    takeEdge();
    exchange[SLOT.span] = nextSpan;
    open.set(nextSpan++, { start: exchange[SLOT.time] as number, peak: -1 });
  };
  const read = (): number[] => {
    takeEdge();
    const { start, peak } = open.get(exchange[SLOT.span] as number) as Span;
    const figures = hostFigures.flatMap(({ channel }) =>
      channel === "tensors" && peak >= 0 ? [peak, GRADE.measured] : [Number.NaN, GRADE.missing],
    );
    return [(exchange[SLOT.time] as number) - start, UNWAITED.no, hostFigures.length, 0, ...figures];
  };

  return {
    id: 0,
    beginRun: begin,
    begin,
    peek: () => exchange.set(read(), SLOT.readings),
    end() {
      const reading = read();
      if (exchange[SLOT.argument]) wanted.push(reading);
      open.delete(exchange[SLOT.span] as number);
    },
    takeReadings() {
      exchange[SLOT.readingCount] = Math.min(1, wanted.length);
      exchange.set(wanted.shift() ?? [], SLOT.readings);
    },
    peekEnded() {},
    releaseHeld() {},
    noteCall() {},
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
