import type { Reading } from "../../figures/reading.js";
import { type Summary, summarize } from "../../figures/summary.js";
import type { Totals } from "../../figures/totals.js";
import { NO_PATH, WAIT } from "../addon/exchange.js";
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
    this.#begin();
    sampling.sampler.settle();
    return summarize(null, readings[0] as Reading, sampling.conditions);
  }

  /** Its reading is in `totals` once the sampler has settled. */
  end(totals?: Totals): void {
    if (!this.sampling.stopped)
      this.sampling.end(this.#span, NO_PATH, WAIT.none, totals ? addTo : null, totals as Totals);
  }

  #begin(): void {
    if (!this.sampling.stopped) this.#span = this.sampling.begin(NO_PATH, 0, WAIT.none);
  }
}

const addTo = (reading: Reading, totals: Totals) => totals.add(reading);
