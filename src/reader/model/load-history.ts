// How busy a thread and its machine were, over any part of a run.
import type { FieldsOf } from "../../format/records.js";

type Point = FieldsOf<"load"> & { time: number };

const MAX_POINTS = 512;

/** Shares of the time, from 0 to 1. */
export interface Load {
  /** The thread was on a core; or ready, and waiting for one. */
  running: number;
  queued: number;
  /** Of all the machine's cores. */
  machineBusy: number;
  /** How many tensors the thread made each second, and their mean size. Null where that was not counted. */
  tensors: { perSecond: number; meanBytes: number } | null;
}

export class LoadHistory {
  #points: Point[] = [];

  add(time: number, load: FieldsOf<"load">): void {
    if (this.#points.length === MAX_POINTS) this.#points = this.#points.filter((_, index) => index % 2 === 0);
    this.#points.push({ ...load, time });
  }

  /** Over the nearest records that hold that time. Null where there are none. */
  between(from: number, to: number): Load | null {
    const first = this.#points.findLast(({ time }) => time <= from) ?? this.#points[0];
    const last = this.#points.find(({ time }) => time >= to) ?? this.#points.at(-1);
    if (!first || !last || last.time <= first.time || last.machineTicks <= first.machineTicks) return null;
    const rise = (key: keyof Point) => (last[key] ?? Number.NaN) - (first[key] ?? Number.NaN);
    const made = rise("tensors");
    return {
      running: rise("cpuSeconds") / rise("time"),
      queued: rise("queuedSeconds") / rise("time"),
      machineBusy: 1 - rise("machineIdleTicks") / rise("machineTicks"),
      tensors: made > 0 ? { perSecond: made / rise("time"), meanBytes: rise("tensorBytes") / made } : null,
    };
  }
}
