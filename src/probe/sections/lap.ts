import type { Reading } from "../../figures/reading.js";
import { type Summary, summarize } from "../../figures/summary.js";
import type { Sampling } from "../sampling/sampling.js";

/** A span that is no section: it has no place in the tree, the totals or the run file. */
export class Lap {
  #span: number;

  constructor(private readonly sampling: Sampling) {
    this.#span = sampling.stopped ? 0 : sampling.begin(null, "none");
  }

  /** The figures since it began or was last read. Null once the profiler has stopped. */
  next(): Summary | null {
    const { sampling } = this;
    if (sampling.stopped) return null;
    sampling.sampler.readHost();
    const reading = sampling.end(this.#span, null, "none");
    this.#span = sampling.begin(null, "none");
    return summarize(null, reading, sampling.conditions);
  }

  /** Null once the profiler has stopped. */
  end(): Reading | null {
    return this.sampling.stopped ? null : this.sampling.end(this.#span, null, "none");
  }
}
