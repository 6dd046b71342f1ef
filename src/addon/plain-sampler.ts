// Stands in for the addon where it cannot load: times and tensor peaks work, and nothing is sampled.
import type { DDSketch } from "@datadog/sketches-js";
import { newSketch, quantilesOf } from "../figures/quantiles.js";
import type { NativeSampler, NativeTotals } from "./addon.js";
import { GRADES, NO_PATH, PATH, READING, READING_LENGTH, TENSOR_BYTES, TENSOR_PEAK, WINDOW } from "./reading.js";

const now = () => performance.now() / 1000;

/** A negative peak stands for none. */
function readingOf(seconds: number, peak: number): number[] {
  const missing = [Number.NaN, GRADES.indexOf("missing")];
  return [seconds, 0, 0, ...missing, ...missing, ...(peak < 0 ? missing : [peak, GRADES.indexOf("measured")])];
}

export function createPlainSampler(exchange: Float64Array): NativeSampler {
  const open = new Map<number, { start: number; peak: number }>();
  const totals = new Map<number, { durations: DDSketch; peak: number }>();
  let nextWindow = 0;

  const fold = () => {
    const peak = exchange[TENSOR_PEAK] as number;
    for (const window of open.values()) if (peak > window.peak) window.peak = peak;
    exchange[TENSOR_PEAK] = exchange[TENSOR_BYTES] as number;
  };
  const peek = () => {
    fold();
    const window = open.get(exchange[WINDOW] as number);
    const reading = window ? readingOf(now() - window.start, window.peak) : [];
    exchange.set(reading, READING);
    exchange[READING_LENGTH] = reading.length;
    return window;
  };

  const begin = () => {
    fold();
    exchange[WINDOW] = nextWindow;
    open.set(nextWindow++, { start: now(), peak: -1 });
  };

  return {
    id: 0,
    beginRun: begin,
    begin,
    peek,
    end() {
      const window = peek();
      const path = exchange[PATH] as number;
      open.delete(exchange[WINDOW] as number);
      if (!window || path === NO_PATH) return;
      const total = totals.get(path) ?? { durations: newSketch(), peak: -1 };
      totals.set(path, total);
      total.durations.accept(exchange[READING] as number);
      total.peak = Math.max(total.peak, window.peak);
    },
    totals(path): NativeTotals | null {
      const total = totals.get(path);
      if (!total) return null;
      const { durations, peak } = total;
      return { count: durations.count, ...quantilesOf(durations), reading: readingOf(durations.sum, peak) };
    },
    timeline: () => [],
    state: () => ({ faults: [], values: [], lost: [] }),
    readHost() {},
    flushJournal() {},
    attach() {},
    refresh() {},
    stop() {},
  };
}
