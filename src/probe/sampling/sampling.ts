// The sampler with its GPUs and the adapters' tensors: open a span, end it, get a reading and the conditions it was
// taken in.

import { basename } from "node:path";
import { ProfilingUnavailable } from "../../base/errors.js";
import { Listeners } from "../../base/listeners.js";
import { withEndedChildren } from "../../figures/ended-children.js";
import { doubt } from "../../figures/figure.js";
import { NO_FRAMEWORK, POOL_UNUSED } from "../../figures/gaps.js";
import { REASONS, UNWAITED } from "../../figures/grades.js";
import { type Reading, withPeaksOf } from "../../figures/reading.js";
import { type Conditions, type Summary, summarize } from "../../figures/summary.js";
import type { TensorWatch } from "../adapters/adapter-types.js";
import { frameworks } from "../adapters/frameworks.js";
import type { Fault, SamplerSettings } from "../addon/addon.js";
import { NO_PATH, WAIT } from "../addon/exchange.js";
import { native } from "../addon/load.js";
import { type Receiver, Sampler, type Wait } from "../addon/sampler.js";
import { describeFault } from "../devices/driver-faults.js";
import { GpuLink, type LinkOptions } from "../devices/gpu-link.js";

// Making a context stalls the driver for some hundred milliseconds, which is no hang. When a summary
// is asked for, though, readings that old are already a gap, and the user should hear why.
const HUNG_SECONDS = 1;
const STALLED_SECONDS = 0.35;

export type SamplingOptions = SamplerSettings & LinkOptions;

const describeAll = (faults: Partial<Record<string, Fault>>) =>
  Object.fromEntries(Object.entries(faults).map(([channel, fault]) => [channel, describeFault(fault as Fault)]));

export class Sampling {
  readonly sampler: Sampler;
  readonly tensors: TensorWatch;
  readonly link: GpuLink;
  /** As of the last edge. */
  conditions: Conditions;
  /** Told when `conditions` has been read anew. */
  readonly changed = new Listeners();
  stopped = false;
  /** Of the last `begin` or `end`: its time on the sampler's clock, and for how long the GPU kept it waiting. */
  edgeSeconds = Number.NaN;
  edgeWaitSeconds = Number.NaN;
  /** Undefined leaves it to where the framework computes. */
  sync: boolean | undefined;

  readonly #runSpan: number;
  #peakSpan: number | null = null;
  #childPeakAtReset = 0;
  #stateVersion = -1;
  #knowsFrameworkDevices = false;

  constructor(options: SamplingOptions) {
    this.sync = options.sync;
    this.sampler = new Sampler(options);
    this.tensors = frameworks.watchTensors(this.sampler.tensorCells);
    this.link = new GpuLink(this.sampler, options, this.tensors.onGpu, () => this.#update(HUNG_SECONDS));
    this.link.replacing.add(() => this.sampler.settle());
    this.conditions = this.#readConditions(HUNG_SECONDS);
    const { gpuError } = this.conditions;
    if (gpuError && options.required) {
      this.stop();
      throw new ProfilingUnavailable(gpuError);
    }
    if (gpuError) this.link.report(gpuError);
    this.#noteFrameworkDevices();
    this.#runSpan = this.sampler.beginRun();
  }

  /** What a section edge waits for. The framework's own card is among it, even where another is watched. */
  get wait(): Wait {
    const { onGpu } = this.tensors;
    if (onGpu !== this.conditions.tensorsOnGpu) this.#update(HUNG_SECONDS);
    if (!(this.sync ?? onGpu)) return WAIT.none;
    return onGpu ? WAIT.watchedAndFirst : WAIT.watched;
  }

  summarizeRun(): Summary {
    this.sampler.readHost();
    const run = this.peek(this.#runSpan, WAIT.none);
    const reading = this.#peakSpan === null ? run : withPeaksOf(run, this.peek(this.#peakSpan, WAIT.none));
    const summary = summarize(null, reading, this.inspect());
    const { endedChildPeakBytes, hasHadSeveral } = this.sampler.processes();
    if (hasHadSeveral) summary.hostMemoryPeakBytes = doubt(summary.hostMemoryPeakBytes, REASONS.summed);
    if (endedChildPeakBytes > this.#childPeakAtReset)
      summary.hostMemoryPeakBytes = withEndedChildren(summary.hostMemoryPeakBytes, endedChildPeakBytes);
    return summary;
  }

  resetPeaks(): void {
    if (this.#peakSpan !== null) this.end(this.#peakSpan, NO_PATH, WAIT.none, null, null);
    this.#peakSpan = this.begin(NO_PATH, 0, WAIT.none);
    this.#childPeakAtReset = this.sampler.processes().endedChildPeakBytes;
  }

  begin(path: number, repeat: number, wait: Wait): number {
    this.#noteFrameworkDevices();
    const span = this.sampler.begin(path, repeat, wait);
    this.#afterEdge();
    return span;
  }

  /** As `Sampler.end`. */
  end<Tag>(span: number, path: number, wait: Wait, receiver: Receiver<Tag> | null, tag: Tag): void {
    this.#noteFrameworkDevices();
    this.sampler.end(span, path, wait, receiver, tag);
    this.#afterEdge();
  }

  peek(span: number, wait: Wait): Reading {
    // The GPUs may change in this step, and a reading must not be older than its conditions.
    this.link.update(this.tensors.onGpu);
    this.#noteFrameworkDevices();
    const reading = this.sampler.peek(span, wait);
    this.#noteChanges();
    return reading;
  }

  /** Has the peak sources read, without waiting for a GPU. */
  takeEdge(): void {
    this.peek(this.#runSpan, WAIT.none);
  }

  /** False where the profiler does not sync, has no GPU, or could not wait for it. */
  waitForDevice(): boolean {
    const { wait } = this;
    return wait !== WAIT.none && this.conditions.devices.length > 0 && !this.peek(this.#runSpan, wait).unwaited;
  }

  /** Brings `conditions` up to date, for a summary of the whole run. */
  inspect(): Conditions {
    this.#update(STALLED_SECONDS);
    this.#stateVersion = -1; // a stall that passes leaves no trace in the version
    return this.conditions;
  }

  stop(): void {
    this.stopped = true;
    this.link.close();
    this.sampler.stop();
    this.tensors.release();
  }

  #afterEdge(): void {
    // A listener to `changed` may take edges of its own.
    const { edgeSeconds, edgeWaitSeconds } = this.sampler;
    this.#noteChanges();
    this.edgeSeconds = edgeSeconds;
    this.edgeWaitSeconds = edgeWaitSeconds;
  }

  #warnOfCapture(): void {
    const library = this.sync && native().addon?.capturingLibrary();
    if (!library) return;
    this.link.warn(
      "capture",
      `The option sync has no effect, because ${basename(library)} captures CUDA graphs, which a wait would ruin. Durations are estimates. The option kernels gives GPU time without waiting.`,
    );
  }

  #noteFrameworkDevices(): void {
    if (this.#knowsFrameworkDevices || !this.tensors.hasTensorFlowDevices) return;
    this.#knowsFrameworkDevices = true;
    this.sampler.noteFrameworkDevices();
  }

  #noteChanges(): void {
    const { conditions, tensors } = this;
    if (this.sampler.edgeUnwaited === UNWAITED.failed) this.#warnOfCapture();
    const version = this.sampler.stateVersion;
    const same = tensors.caveat === conditions.tensorCaveat && tensors.onGpu === conditions.tensorsOnGpu;
    if (same && version === this.#stateVersion) return;
    this.#stateVersion = version;
    this.#update(HUNG_SECONDS);
  }

  #update(hungSeconds: number): void {
    if (this.stopped) return;
    this.link.update(this.tensors.onGpu);
    this.conditions = this.#readConditions(hungSeconds);
    this.changed.emit();
    if (this.conditions.gpuError) this.link.report(this.conditions.gpuError);
  }

  #readConditions(hungSeconds: number): Conditions {
    const { faults, lost } = this.sampler.state();
    const host: Record<string, string> = { ...describeAll(faults.host), tensors: NO_FRAMEWORK };
    const gpus = faults.gpus.map(describeAll);
    // For TensorFlow, an unused pool is the rule, and what is missing is its own allocator.
    if (this.tensors.onGpu && host.allocator)
      for (const gaps of gpus) if (gaps.allocated === POOL_UNUSED) gaps.allocated = host.allocator;
    return {
      devices: this.link.devices,
      gpuError: this.link.error(lost, hungSeconds),
      samplerError: native().error,
      gaps: { host, gpus },
      tensorCaveat: this.tensors.caveat,
      tensorsOnGpu: this.tensors.onGpu,
    };
  }
}
