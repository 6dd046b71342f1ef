import type { Reading } from "../../figures/reading.js";
import { type Summary, summarize } from "../../figures/summary.js";
import { NO_PATH, WAIT } from "../addon/exchange.js";
import type { Receiver } from "../addon/sampler.js";
import type { Sampling } from "../sampling/sampling.js";

/** A span that is no section: it has no place in the tree, the totals or the run file. */
export class Lap {
  #span = 0;

  constructor(private readonly sampling: Sampling) {
    this.#begin();
  }

  /** The figures since it began or was last read. Null once the profiler has stopped. */
  next(): Summary | null {
    const { sampling } = this;
    if (sampling.stopped) return null;
    sampling.sampler.readHost();
    const readings: Reading[] = [];
    sampling.end(this.#span, NO_PATH, WAIT.none, (reading) => readings.push(reading), null);
    const { edgeSeconds } = sampling;
    this.#begin();
    return summarize(null, sampling.sampler.peekEnded(edgeSeconds) ?? (readings[0] as Reading), sampling.conditions);
  }

  /** `receiver` gets its reading once that is final. */
  end(receiver: Receiver<null> | null = null): void {
    if (!this.sampling.stopped) this.sampling.end(this.#span, NO_PATH, WAIT.none, receiver, null);
  }

  #begin(): void {
    if (!this.sampling.stopped) this.#span = this.sampling.begin(NO_PATH, 0, WAIT.none);
  }
}
