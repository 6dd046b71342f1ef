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
} from "../../base/arguments.js";
import { ProfilingUnavailable } from "../../base/errors.js";
import { log } from "../../base/logger.js";
import { ownRoot } from "../../base/sources/own-root.js";
import type { Generations } from "../../figures/generations.js";
import { type KernelProfile, kernelProfileOf, untraced } from "../../figures/kernel-profile.js";
import { formatSectionTable, type SectionTotals } from "../../figures/section-totals.js";
import type { Summary } from "../../figures/summary.js";
import { runSettings } from "../../format/run-settings.js";
import { mappedSourceOf } from "../../format/stacks/raw-stacks.js";
import { frameworks } from "../../probe/adapters/frameworks.js";
import { Core } from "../../probe/core.js";
import { languageOf } from "../../probe/language/language-watch.js";
import { abridge, type Census } from "../../probe/memory/census.js";
import {
  type CensusOptions,
  CensusTaker,
  censusRules,
  type LogOptions,
  logRules,
} from "../../probe/memory/census-taker.js";
import type { Leak, LeakWatch, SectionGrowth } from "../../probe/memory/leaks.js";
import { readLevels } from "../../probe/sampling/levels.js";
import type { TimelineRow } from "../../probe/sampling/timeline.js";
import { toTimeline } from "../../probe/sampling/timeline.js";
import { startWatches } from "../../probe/watches.js";
import { type Hotspot, hotspotsOf } from "../../reader/stacks/hotspots.js";
import { SampledStacks } from "../../reader/stacks/sampled-stacks.js";
import { formatCensus } from "./census-text.js";
import { setCoreOf } from "./core-of.js";
import { withDeviceTime } from "./device-time.js";
import { type ProfilerOptions, profilerRules } from "./options.js";
import { beginSection, measureSection, type Section, type SectionOptions } from "./section.js";
import { formatChange, formatSnapshot, subtractSnapshots, type VramDelta, type VramSnapshot } from "./snapshot.js";

interface Final {
  summary: Summary;
  sections: SectionTotals[];
  timeline: TimelineRow[];
  leaks: Leak[];
  generations: Generations[];
}

// Their libraries can be found only as they load, and a job often makes its profiler after its models.
frameworks.prepareForLanguageModels();

/** Measures time, memory, utilization and energy, from the moment it is made until it is stopped. */
export class GpuProfiler implements Disposable {
  readonly #core: Core;
  readonly #censuses: CensusTaker;
  readonly #leaks: LeakWatch;
  readonly #stacks = new SampledStacks((site) => mappedSourceOf(site, ownRoot() as string));
  #final: Final | null = null;

  constructor(options: ProfilerOptions = {}) {
    checkOptions("GpuProfiler", options, profilerRules);
    const leakSites = options.leakSites ?? runSettings().leakSites ?? true;
    const core = new Core(options);
    this.#core = core;
    this.#censuses = new CensusTaker(core.tensors, leakSites === true);
    this.#leaks = startWatches(core, leakSites).leaks;
    setCoreOf(this, core);
  }

  /** The folder that the run is recorded in, which is a subfolder of the option `runDir` if that held a run already. */
  get runDir(): string | null {
    return this.#core.runFolder;
  }

  /** Begins a section, inside the innermost one that is open in the calling task. */
  section(name: string, options?: SectionOptions): Section {
    return beginSection(this.#core, name, options);
  }

  /** Runs `body` in a section and returns its result. If that is a promise, the section lasts until it settles. */
  measure<T>(name: string, body: (section: Section) => T): T {
    check("the second argument of measure", body, aFunction);
    return measureSection(this.#core, name, body);
  }

  /** The whole run so far. */
  summary(): Summary {
    if (this.#final) return structuredClone(this.#final.summary);
    const summary = this.#core.sampling.summarizeRun();
    this.#core.addTracedPeaks([summary]);
    return summary;
  }

  /** Starts the whole run's peaks afresh. Sections keep theirs. */
  resetPeaks(): void {
    if (!this.#final) this.#core.sampling.resetPeaks();
  }

  /** Adds a loss or other figures of your own to the run file and to `serveMetrics`. A `null` is left out. */
  logMetrics(values: Record<string, number | null>, options: { step?: number; phase?: "train" | "test" } = {}): void {
    check("the first argument of logMetrics", values, aRecordOf(either(anyNumber, oneOf(null))));
    checkOptions("logMetrics", options, { step: anInteger(0), phase: oneOf("train", "test") });
    const known = Object.fromEntries(
      Object.entries(values).filter((entry): entry is [string, number] => entry[1] !== null),
    );
    if (!this.#final) this.#core.publishMetrics(known, options.phase ?? "train", options.step);
  }

  /** Totals of the ended sections, by path, each before those inside it. */
  sections(): SectionTotals[] {
    const totals = this.#final ? structuredClone(this.#final.sections) : this.#core.totals();
    return totals.map((each) => withDeviceTime(each, this.#core));
  }

  /** `sections()` as text. */
  table(): string {
    return formatSectionTable(this.sections());
  }

  /** The user's functions by section path, longest first. It needs the option `stacks`. */
  hotspots(): Hotspot[] {
    const subscription = this.#core.code?.stacks;
    for (const line of subscription?.take() ?? []) this.#stacks.add(0, 0, JSON.parse(line));
    const gap = subscription
      ? (subscription.startError ?? this.#stacks.error)
      : "hotspots() is empty, because the profiler was made without the option stacks: true.";
    if (gap) this.#core.warn("stacks", gap);
    return hotspotsOf(this.#stacks.times);
  }

  /** GPU time by section path and by kernel. It needs the option `kernels`, and waits for the GPU's queued work. */
  async kernels(): Promise<KernelProfile> {
    const watch = this.#core.kernels;
    await watch?.drain();
    const error = 'The profiler was made without the option kernels: true, or kernels: "sample".';
    return kernelProfileOf(watch?.read() ?? untraced(error));
  }

  /** Tokens, latency, memory and energy so far, for each language model of node-llama-cpp or transformers.js. */
  generations(): Generations[] {
    return this.#final ? structuredClone(this.#final.generations) : languageOf(this.#core).generations();
  }

  /** The whole run in at most 2,048 rows, of 200 ms at first. */
  timeline(): TimelineRow[] {
    if (this.#final) return structuredClone(this.#final.timeline);
    const { sampler } = this.#core.sampling;
    sampler.settle();
    return toTimeline(sampler.timeline());
  }

  /** Groups the live tensors, and logs them with what grew since the last census. */
  census(label?: string, options: CensusOptions = {}): Census {
    if (label !== undefined) check("the label of a census", label, aText);
    checkOptions("census", options, censusRules);
    if (this.#final)
      throw new ProfilingUnavailable("The profiler has stopped following tensors. Take the census before stop().");
    const census = this.#censuses.take(label ?? null);
    this.#core.record("census", abridge(census));
    if (options.compare === false) census.growth = null;
    this.#log(options, () => formatCensus(census, options.top ?? 15, options.topGrowth ?? 10));
    return census;
  }

  /** How live tensors have changed across the repeats of each section. */
  growth(): SectionGrowth[] {
    return this.#leaks.growth();
  }

  /** The sections under which tensors grow steadily. Empty when all is well. */
  leaks(): Leak[] {
    if (this.#final) return structuredClone(this.#final.leaks);
    return this.#leaks.find(() => this.summary());
  }

  /** Returns and logs allocated, reserved and peak GPU memory. */
  vramSnapshot(label: string, options: LogOptions = {}): VramSnapshot {
    check("the label of a snapshot", label, aText);
    checkOptions("vramSnapshot", options, logRules);
    const { hostBytes: _, ...levels } = readLevels(this.#core.sampling);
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
    this.#final ??= this.#core.stop(() => ({
      summary: this.summary(),
      sections: this.sections(),
      timeline: this.timeline(),
      leaks: this.leaks(),
      generations: this.generations(),
    }));
    return this.summary();
  }

  [Symbol.dispose](): void {
    this.stop();
  }

  #log(options: LogOptions, format: () => string | null): void {
    const message = options.log !== false && (this.#core.identity.rank === 0 || options.allRanks) ? format() : null;
    if (message) log(this.#core.logger, "info", message);
  }
}
