import { aFunction, check } from "../arguments.js";
import { guessRank } from "../launcher.js";
import { warnOnce } from "../logger.js";
import { Meter } from "./meter.js";
import { checkProfilerOptions, type ProfilerOptions } from "./options.js";
import { NO_PATH, withPeaksOf } from "./reading.js";
import { formatSectionTable, readTotals, type SectionTotals } from "./section-totals.js";
import { type Section, Sections } from "./sections.js";
import { type Summary, summarize } from "./summary.js";
import { decodeTimeline, type TimelineRow } from "./timeline.js";

interface Final {
  summary: Summary;
  sections: SectionTotals[];
  timeline: TimelineRow[];
}

// A profiler that is dropped without being stopped must still let go of its threads and of tfjs.
const abandoned = new FinalizationRegistry<Meter>((meter) => meter.stop());

/** Measures time, memory, utilization and energy, from the moment it is made until it is stopped. */
export class GpuProfiler implements Disposable {
  readonly #meter: Meter;
  readonly #sections: Sections;
  readonly #runWindow: number;
  #peakWindow: number | null = null;
  #final: Final | null = null;

  constructor(options: ProfilerOptions = {}) {
    checkProfilerOptions(options);
    const warn = warnOnce(options.logger);
    const { CUDA_VISIBLE_DEVICES, CUDA_DEVICE_ORDER } = process.env;
    const { localRank } = guessRank(options);
    this.#meter = new Meter({
      intervalSeconds: (options.intervalMs ?? 10) / 1000,
      syncTimeoutSeconds: (options.syncTimeoutMs ?? 900) / 1000,
      descendantsOnly: false,
      request: { device: options.device, localRank, env: { CUDA_VISIBLE_DEVICES, CUDA_DEVICE_ORDER } },
      required: options.required ?? false,
      sync: options.sync,
      warn: options.logger && warn,
    });
    this.#sections = new Sections(this.#meter, warn);
    this.#runWindow = this.#meter.beginRun();
    abandoned.register(this.#sections, this.#meter, this);
  }

  /** Begins a section, inside the newest one that is open. */
  section(name: string): Section {
    return this.#sections.begin(name, null);
  }

  /** Runs `body` in a section and returns its result. If that is a promise, the section lasts until it settles. */
  measure<T>(name: string, body: (section: Section) => T): T {
    check("the second argument of measure", body, aFunction);
    return this.#sections.measure(name, body);
  }

  /** The whole run so far. */
  summary(): Summary {
    if (this.#final) return structuredClone(this.#final.summary);
    const meter = this.#meter;
    meter.sampler.readHost();
    const run = meter.peek(this.#runWindow, false);
    const reading = this.#peakWindow === null ? run : withPeaksOf(run, meter.peek(this.#peakWindow, false));
    return summarize(null, reading, meter.inspect());
  }

  /** Starts the whole run's peaks afresh. Sections keep theirs. */
  resetPeaks(): void {
    if (this.#final) return;
    if (this.#peakWindow !== null) this.#meter.end(this.#peakWindow, NO_PATH, false);
    this.#peakWindow = this.#meter.begin(false);
  }

  /** Totals of the ended sections, by path, each before those inside it. */
  sections(): SectionTotals[] {
    return this.#final ? structuredClone(this.#final.sections) : readTotals(this.#meter, this.#sections.paths.list());
  }

  /** `sections()` as text. */
  table(): string {
    return formatSectionTable(this.sections());
  }

  /** The whole run in at most 2,048 rows, of 200 ms at first. */
  timeline(): TimelineRow[] {
    return this.#final ? structuredClone(this.#final.timeline) : decodeTimeline(this.#meter.sampler.timeline());
  }

  /** Ends the open sections and the sampling. All figures stay readable, and no longer change. */
  stop(): Summary {
    if (!this.#final) {
      if (this.#meter.syncs) this.#meter.peek(this.#runWindow, true);
      this.#sections.stop();
      this.#final = { summary: this.summary(), sections: this.sections(), timeline: this.timeline() };
      this.#meter.stop();
      abandoned.unregister(this);
    }
    return this.summary();
  }

  [Symbol.dispose](): void {
    this.stop();
  }
}
