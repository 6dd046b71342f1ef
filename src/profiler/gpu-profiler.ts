import {
  aFunction,
  aNumber,
  anInteger,
  anyNumber,
  aRecordOf,
  aText,
  check,
  checkOptions,
  either,
  invalid,
  oneOf,
} from "../base/arguments.js";
import { ProfilingUnavailable } from "../base/errors.js";
import { log, warnOnce } from "../base/logger.js";
import { guessRank } from "../base/rank-identity.js";
import { abridge, type Census } from "../memory/census.js";
import { type CensusOptions, CensusTaker, censusRules, type LogOptions, logRules } from "../memory/census-taker.js";
import { formatCensus } from "../memory/census-text.js";
import {
  formatChange,
  formatSnapshot,
  subtractSnapshots,
  type VramDelta,
  type VramSnapshot,
} from "../memory/snapshot.js";
import { type Internals, internals, LAUNCHES, publishMetrics } from "./internals.js";
import { findLeaks, type Leak, readGrowth, type SectionGrowth } from "./leaks.js";
import { readLevels } from "./levels.js";
import { Meter } from "./meter.js";
import { type ProfilerOptions, profilerRules } from "./options.js";
import { startRecording } from "./recording.js";
import { formatSectionTable, readTotals, type SectionTotals } from "./section-totals.js";
import { type Section, type SectionOptions, Sections } from "./sections.js";
import type { Summary } from "./summary.js";
import { decodeTimeline, type TimelineRow } from "./timeline.js";

interface Final {
  summary: Summary;
  sections: SectionTotals[];
  timeline: TimelineRow[];
  leaks: Leak[];
}

// A profiler that is dropped without being stopped must still let go of its threads and of tfjs.
// One that records is still of use, and goes on until the process ends.
const abandoned = new FinalizationRegistry<Meter>((meter) => meter.stop());

function release({ meter, recording }: Internals): void {
  recording?.close();
  meter.stop();
}

/** Measures time, memory, utilization and energy, from the moment it is made until it is stopped. */
export class GpuProfiler implements Disposable {
  readonly #meter: Meter;
  readonly #sections: Sections;
  readonly #censuses: CensusTaker;
  readonly #internals: Internals;
  #final: Final | null = null;

  constructor(options: ProfilerOptions = {}) {
    checkOptions("GpuProfiler", options, profilerRules);
    const warn = warnOnce(options.logger);
    const { CUDA_VISIBLE_DEVICES, CUDA_DEVICE_ORDER } = process.env;
    const identity = guessRank(options);
    const command = (options as { [LAUNCHES]?: string[] })[LAUNCHES];
    const { leakSites = true } = options;
    this.#meter = new Meter({
      intervalSeconds: (options.intervalMs ?? 10) / 1000,
      syncTimeoutSeconds: (options.syncTimeoutMs ?? 900) / 1000,
      descendantsOnly: command !== undefined,
      request: {
        device: options.device,
        localRank: identity.localRank,
        env: { CUDA_VISIBLE_DEVICES, CUDA_DEVICE_ORDER },
      },
      required: options.required ?? false,
      sync: options.sync,
      warn: options.logger && warn,
    });
    this.#sections = new Sections(this.#meter, warn, leakSites === true);
    this.#censuses = new CensusTaker(this.#meter.tensors, leakSites === true);
    if (leakSites === "full") this.#meter.tensors.traceAll();
    this.#meter.beginRun();

    const parts: Internals = {
      meter: this.#meter,
      sections: this.#sections,
      recording: null,
      identity,
      logger: options.logger,
      metricsListeners: new Set(),
    };
    this.#internals = parts;
    internals.set(this, parts);
    try {
      parts.recording = this.#sections.recording = startRecording(options, command, parts);
    } catch (error) {
      release(parts);
      throw error;
    }
    if (!parts.recording) abandoned.register(this.#sections, parts.meter, this);
  }

  /** The folder that the run is recorded in, which is a subfolder of the option `runDir` if that held a run already. */
  get runDir(): string | null {
    return this.#internals.recording?.folder ?? null;
  }

  /** Begins a section, inside the newest one that is open. */
  section(name: string, options?: SectionOptions): Section {
    return this.#sections.begin(name, null, options);
  }

  /** Runs `body` in a section and returns its result. If that is a promise, the section lasts until it settles. */
  measure<T>(name: string, body: (section: Section) => T): T {
    check("the second argument of measure", body, aFunction);
    return this.#sections.measure(name, body);
  }

  /** The whole run so far. */
  summary(): Summary {
    return this.#final ? structuredClone(this.#final.summary) : this.#meter.summarizeRun();
  }

  /** Starts the whole run's peaks afresh. Sections keep theirs. */
  resetPeaks(): void {
    if (!this.#final) this.#meter.resetPeaks();
  }

  /** Adds a loss or other figures of your own to the run file and to `serveMetrics`. A `null` is left out. */
  logMetrics(values: Record<string, number | null>, options: { step?: number; phase?: "train" | "test" } = {}): void {
    check("the first argument of logMetrics", values, aRecordOf(either(anyNumber, oneOf(null))));
    checkOptions("logMetrics", options, { step: anInteger(0), phase: oneOf("train", "test") });
    const known = Object.fromEntries(
      Object.entries(values).filter((entry): entry is [string, number] => entry[1] !== null),
    );
    if (!this.#final) publishMetrics(this.#internals, known, options.phase ?? "train", options.step);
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

  /** Groups the live tensors, and logs them with what grew since the last census. */
  census(label?: string, options: CensusOptions = {}): Census {
    if (label !== undefined) check("the label of a census", label, aText);
    checkOptions("census", options, censusRules);
    if (this.#final)
      throw new ProfilingUnavailable("The profiler has stopped following tensors. Take the census before stop().");
    const census = this.#censuses.take(label ?? null);
    this.#internals.recording?.file.write("census", abridge(census));
    if (options.compare === false) census.growth = null;
    this.#log(options, () => formatCensus(census, options.top ?? 15, options.topGrowth ?? 10));
    return census;
  }

  /** How live tensors have changed across the repeats of each section. */
  growth(): SectionGrowth[] {
    return readGrowth(this.#sections.paths.list());
  }

  /** The sections under which tensors grow steadily. Empty when all is well. */
  leaks(): Leak[] {
    if (this.#final) return structuredClone(this.#final.leaks);
    return findLeaks(this.#meter, this.#sections.paths.list(), () => this.summary());
  }

  /** Returns and logs allocated, reserved and peak GPU memory. */
  vramSnapshot(label: string, options: LogOptions = {}): VramSnapshot {
    check("the label of a snapshot", label, aText);
    checkOptions("vramSnapshot", options, logRules);
    const levels = readLevels(this.#meter);
    const snapshot: VramSnapshot = { kind: "vram", label, ...levels, peakBytes: this.summary().gpu.allocatedPeakBytes };
    this.#log(options, () => formatSnapshot(snapshot));
    return snapshot;
  }

  /** A snapshot with its change since `previous`, which is logged if it exceeds `thresholdGb` (0.01). */
  vramDelta(label: string, previous: VramSnapshot, options: LogOptions & { thresholdGb?: number } = {}): VramDelta {
    if (previous?.kind !== "vram")
      throw invalid("the second argument of vramDelta", "a result of vramSnapshot", previous);
    checkOptions("vramDelta", options, { ...logRules, thresholdGb: aNumber(0) });
    const { thresholdGb = 0.01, ...logOptions } = options;
    const delta = subtractSnapshots(this.vramSnapshot(label, logOptions), previous);
    this.#log(options, () => formatChange(delta, previous.label, thresholdGb));
    return delta;
  }

  /** Ends the open sections and the sampling. All figures stay readable, and no longer change. */
  stop(): Summary {
    if (!this.#final) {
      this.#meter.waitForDevice();
      this.#sections.stop();
      this.#final = {
        summary: this.summary(),
        sections: this.sections(),
        timeline: this.timeline(),
        leaks: this.leaks(),
      };
      release(this.#internals);
      abandoned.unregister(this);
    }
    return this.summary();
  }

  [Symbol.dispose](): void {
    this.stop();
  }

  #log(options: LogOptions, format: () => string | null): void {
    const message =
      options.log !== false && (this.#internals.identity.rank === 0 || options.allRanks) ? format() : null;
    if (message) log(this.#internals.logger, "info", message);
  }
}
