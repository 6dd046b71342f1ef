// What every feature builds on: begin a section, read levels, write a record, subscribe. One for each profiler.

import { Listeners, type Undo } from "../base/listeners.js";
import { type Logger, type Warn, warnOnce } from "../base/logger.js";
import { guessRank, type RankIdentity } from "../base/rank-identity.js";
import { type SectionTotals, sectionTotalsOf } from "../figures/section-totals.js";
import type { Conditions, Summary } from "../figures/summary.js";
import { addTracedPeaks } from "../figures/traced-allocations.js";
import { RUN_DIR_VARIABLE } from "../format/format.js";
import type { FieldsOf, RecordedPlace, RecordType, Status } from "../format/records.js";
import { DEFAULT_INTERVAL_MS, runSettings } from "../format/run-settings.js";
import type { Settings, TensorWatch } from "./adapters/adapter-types.js";
import type { CoreOptions, Role } from "./core-options.js";
import { recordKernels } from "./kernels/kernel-records.js";
import { KernelSampler } from "./kernels/kernel-sampler.js";
import { type KernelSource, KernelWatch } from "./kernels/kernel-watch.js";
import { sendRanges } from "./kernels/nvtx-ranges.js";
import { writeConfig } from "./recording/config-records.js";
import type { Recording } from "./recording/recording.js";
import { findRunTarget, startRecording } from "./recording/start-recording.js";
import { Sampling } from "./sampling/sampling.js";
import { Lap } from "./sections/lap.js";
import { Nesting } from "./sections/nesting.js";
import type { OpenSections } from "./sections/open-sections.js";
import { type Path, Paths } from "./sections/paths.js";
import { Sections } from "./sections/sections.js";
import type { Span } from "./sections/span.js";
import { CodeWatch } from "./stacks/code-watch.js";

// Records of allocations come at once, unless they share a buffer with work that is still running.
const PEAKS_DRAIN_SECONDS = 0.1;

export interface CoreEvents {
  /** A new section path. */
  path: [path: Path];
  /** A section has ended. */
  section: [span: Span];
  metrics: [values: Record<string, number>, phase: string];
  /** The GPUs or their faults may have changed. */
  conditions: [];
  /** A status is about to be recorded, and a feature may add to it. */
  status: [status: Status, run: Summary];
  /** The run's file is about to be closed, by `stop` or because the process ends. */
  closing: [];
  /** `stop` has been called. */
  stopping: [];
}

interface Resources {
  sampling: Sampling;
  nesting: Nesting;
  open: OpenSections;
  code?: CodeWatch | null;
  kernels?: KernelSource | null;
  stopRanges?: Undo | undefined;
}

function release({ sampling, nesting, open, code, kernels, stopRanges }: Resources): void {
  stopRanges?.();
  kernels?.stop(false);
  code?.stop();
  nesting.stop();
  open.leaveThread();
  sampling.stop();
}

// A profiler that is dropped without being stopped must still let go of its threads and of the framework. One that
// records is still of use, and goes on until the process ends.
const abandoned = new FinalizationRegistry(release);

export class Core {
  readonly role: Role["kind"];
  /** It records in a folder that the job chose. */
  readonly hasOwnFolder: boolean;
  readonly identity: RankIdentity;
  readonly logger: Logger | undefined;
  readonly warn: Warn;
  readonly sampling: Sampling;
  readonly sections: Sections;
  /** Null where nothing is recorded. */
  readonly recording: Recording | null;
  /** Null without the option `stacks`. */
  readonly code: CodeWatch | null;
  /** Null without the option `kernels`. */
  readonly kernels: KernelSource | null;
  readonly #resources: Resources;
  readonly #nesting = new Nesting();
  readonly #paths: Paths;
  readonly #events: { [Name in keyof CoreEvents]: Listeners<CoreEvents[Name]> };

  constructor(options: CoreOptions, role: Role = { kind: "job" }) {
    const { CUDA_VISIBLE_DEVICES, CUDA_DEVICE_ORDER } = process.env;
    const intervalSeconds = (options.intervalMs ?? DEFAULT_INTERVAL_MS) / 1000;
    const target = findRunTarget(options.runDir, role.kind === "launcher" ? role.command : undefined);
    const isAutomatic = role.kind === "automatic";
    const warn = warnOnce(options.logger);
    this.role = role.kind;
    this.hasOwnFolder = target?.shared === false;
    this.warn = warn;
    this.logger = options.logger;
    this.identity = guessRank(options);

    const sampling = new Sampling({
      intervalSeconds,
      syncTimeoutSeconds: (options.syncTimeoutMs ?? 900) / 1000,
      descendantsOnly: role.kind === "launcher",
      followsLauncher: isAutomatic,
      watchesHeap: role.kind !== "launcher",
      countsSharedPagesOnce: target !== null,
      request: {
        device: options.device,
        localRank: this.identity.localRank,
        env: { CUDA_VISIBLE_DEVICES, CUDA_DEVICE_ORDER },
      },
      required: options.required ?? false,
      sync: options.sync,
      warn: options.logger && warn,
      warnsOfNoGpu: role.kind === "job",
    });
    const paths = new Paths(warn);
    const parts = { sampling, paths, nesting: this.#nesting };
    this.sampling = sampling;
    this.#paths = paths;
    sampling.link.replacing.add(paths.forgetGpus.bind(paths));
    this.sections = new Sections(sampling, paths, this.#nesting, warn, isAutomatic);

    try {
      const settings = { ...options, intervalSeconds, isAutomatic, warn };
      this.recording = target && startRecording(target, { ...parts, sections: this.sections }, this.identity, settings);
    } catch (error) {
      release({ ...parts, open: this.sections.open });
      throw error;
    }
    const { recording } = this;
    const isUnderRun = role.kind !== "launcher" && options.runDir !== false && Boolean(process.env[RUN_DIR_VARIABLE]);
    const hasStacks = options.stacks ?? (isUnderRun && runSettings().stacks !== false);
    this.code = hasStacks ? new CodeWatch(this.sections.open, recording, isAutomatic) : null;
    const ofRun = isUnderRun && runSettings().kernels;
    // One sampler follows the sections of all the thread's profilers.
    const tracing = options.kernels ?? (ofRun === "sample" && !isAutomatic ? false : ofRun);
    const owner = isAutomatic ? undefined : this.sections.open;
    if (tracing === "sample") this.kernels = new KernelSampler(owner, sampling.waitForDevice.bind(sampling));
    else this.kernels = tracing ? new KernelWatch(owner, recording !== null) : null;
    if (this.kernels?.startError) warn("kernels", `Kernels are not traced. ${this.kernels.startError}`);
    else if (tracing === true) sampling.sync ??= false;
    if (this.kernels && recording) recordKernels(this.kernels, recording);
    const stopRanges = options.nvtx ? sendRanges(this.sections.open) : undefined;
    this.#resources = {
      sampling,
      nesting: this.#nesting,
      open: this.sections.open,
      code: this.code,
      kernels: this.kernels,
      stopRanges,
    };
    if (!recording) abandoned.register(this, this.#resources, this);

    this.#events = {
      path: paths.added,
      section: this.sections.ended,
      metrics: new Listeners(),
      conditions: sampling.changed,
      status: recording?.writingStatus ?? new Listeners(),
      closing: recording?.closing ?? new Listeners(),
      stopping: new Listeners(),
    };
  }

  on<Name extends keyof CoreEvents>(event: Name, listener: (...args: CoreEvents[Name]) => void): Undo {
    return this.#events[event].add(listener);
  }

  /** As of the last section edge. */
  get conditions(): Conditions {
    return this.sampling.conditions;
  }

  get tensors(): TensorWatch {
    return this.sampling.tensors;
  }

  /** Of the live tensors; NaN with no framework. Unlike `readLevels`, it costs nothing. */
  get tensorBytes(): number {
    return this.sampling.sampler.tensorBytes;
  }

  /** Null where nothing is recorded. */
  get runFolder(): string | null {
    return this.recording?.folder ?? null;
  }

  /** Whether `publishMetrics` reaches anyone. */
  get takesMetrics(): boolean {
    return this.recording !== null || !this.#events.metrics.isEmpty;
  }

  /** The section and step of the code that runs now, for a record. */
  get place(): RecordedPlace {
    return this.recording?.whereabouts.now() ?? { path: null, relation: "in" };
  }

  /** Each before those inside it. */
  paths(): Path[] {
    return this.#paths.list();
  }

  totals(): SectionTotals[] {
    this.sampling.sampler.settle();
    const conditions = this.sampling.inspect();
    const all = this.paths().flatMap(({ text, name, depth, totals }) =>
      totals.count > 0 ? sectionTotalsOf({ path: text, name, depth }, totals, conditions) : [],
    );
    this.addTracedPeaks(all);
    return all;
  }

  /** Fills in the allocated memory that only a trace can give. */
  addTracedPeaks(all: (Summary | SectionTotals)[]): void {
    if (!this.kernels || all.every(({ gpu }) => gpu.allocatedPeakBytes.value !== null)) return;
    this.kernels.drainNow(PEAKS_DRAIN_SECONDS);
    const data = this.kernels.read();
    for (const figures of all) addTracedPeaks(figures, data);
  }

  beginLap(): Lap {
    return new Lap(this.sampling);
  }

  /** False where the profiler does not sync, has no GPU, or could not wait for it. */
  waitForDevice(): boolean {
    return !this.sampling.stopped && this.sampling.waitForDevice();
  }

  /** Does nothing where nothing is recorded. */
  record<T extends RecordType>(type: T, fields: FieldsOf<T>): void {
    this.recording?.write(type, fields);
  }

  /** Settings that were found, as against given. `suffix` tells a second model's from the first's. */
  recordSettings(settings: Settings, suffix: string): void {
    const named = Object.entries(settings).map(([name, value]) => [name + suffix, value]);
    if (this.recording) writeConfig(this.recording, Object.fromEntries(named), true);
  }

  publishMetrics(values: Record<string, number>, phase: string, step: number | undefined): void {
    this.recording?.writeMetrics(values, phase, step);
    this.#events.metrics.emit(values, phase);
  }

  /** Ends the open sections, lets `readLast` take the final figures, and lets go of everything. */
  stop<T>(readLast: () => T): T {
    this.#events.stopping.emit();
    this.waitForDevice();
    this.sections.stop();
    this.sampling.sampler.settle(true);
    this.kernels?.stop();
    const last = readLast();
    this.recording?.close();
    release(this.#resources);
    abandoned.unregister(this);
    return last;
  }
}
