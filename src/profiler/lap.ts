import { NO_PATH } from "../addon/reading.js";
import type { Meter } from "./meter.js";
import { type Summary, summarize } from "./summary.js";

/** A span that is no section: it has no place in the tree, the totals or the run file. */
export class Lap {
  #window: number;

  constructor(private readonly meter: Meter) {
    this.#window = meter.begin(NO_PATH, false);
  }

  /** The figures since it began or was last read. Null once the profiler has stopped. */
  next(): Summary | null {
    const { meter } = this;
    if (meter.stopped) return null;
    meter.sampler.readHost();
    const reading = meter.end(this.#window, NO_PATH, false);
    this.#window = meter.begin(NO_PATH, false);
    return summarize(null, reading, meter.conditions);
  }

  end(): void {
    if (!this.meter.stopped) this.meter.end(this.#window, NO_PATH, false);
  }
}
