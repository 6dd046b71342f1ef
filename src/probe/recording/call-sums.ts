// Sums up the calls that a file past its size limit no longer takes one by one.
import { toMicrosecond } from "../../base/units.js";
import { COARSE, Histogram } from "../../figures/histogram.js";
import type { FieldsOf, RecordedTimes } from "../../format/records.js";

class Times {
  readonly #histogram = new Histogram(COARSE);
  #seconds = 0;
  #minSeconds = Infinity;
  #maxSeconds = 0;

  add(seconds: number): void {
    this.#histogram.add(seconds);
    this.#seconds += seconds;
    if (seconds < this.#minSeconds) this.#minSeconds = seconds;
    if (seconds > this.#maxSeconds) this.#maxSeconds = seconds;
  }

  encode(): RecordedTimes {
    return {
      seconds: toMicrosecond(this.#seconds),
      minSeconds: toMicrosecond(this.#minSeconds),
      maxSeconds: toMicrosecond(this.#maxSeconds),
      ...this.#histogram.trimmed(),
    };
  }
}

export class CallSums {
  /** By the id of their callee. */
  readonly #sums: { failed: number; times: Times; waits?: Times }[] = [];

  add(callee: number, seconds: number, waitSeconds: number | null, isFailed: boolean): void {
    this.#sums[callee] ??= { failed: 0, times: new Times() };
    const sums = this.#sums[callee];
    sums.times.add(seconds);
    if (isFailed) sums.failed++;
    if (waitSeconds === null) return;
    sums.waits ??= new Times();
    sums.waits.add(waitSeconds);
  }

  /** Empties it. */
  take(): FieldsOf<"callSums">["rows"] {
    return this.#sums.splice(0).flatMap(({ failed, times, waits }, callee) => ({
      callee,
      failed,
      times: times.encode(),
      waits: waits?.encode(),
    }));
  }
}
