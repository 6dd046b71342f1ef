// The sampler as the rest of the profiler uses it: open a window, close it, get a reading.

import type { TensorWatch } from "../adapters/framework.js";
import { framework } from "../adapters/index.js";
import { type NativeSampler, native, type SamplerSettings } from "../addon/addon.js";
import { createPlainSampler } from "../addon/plain-sampler.js";
import {
  EXCHANGE_LENGTH,
  NO_PATH,
  PATH,
  READING,
  READING_LENGTH,
  type Reading,
  STATE_VERSION,
  SYNC,
  WINDOW,
  withPeaksOf,
} from "../addon/reading.js";
import { ProfilingUnavailable } from "../base/errors.js";
import type { Warn } from "../base/logger.js";
import type { DeviceRequest } from "../devices/choose-devices.js";
import { GpuLink } from "../devices/gpu-link.js";
import { type Conditions, type Summary, summarize } from "./summary.js";

// Making a context stalls the driver for some hundred milliseconds, which is no hang. When a summary
// is asked for, though, readings that old are already a gap, and the user should hear why.
const HUNG_SECONDS = 1;
const STALLED_SECONDS = 0.35;

export interface MeterOptions extends SamplerSettings {
  request: DeviceRequest;
  required: boolean;
  sync: boolean | undefined;
  warn: Warn | undefined;
}

export class Meter {
  readonly sampler: NativeSampler;
  readonly tensors: TensorWatch;
  readonly exchange = new Float64Array(EXCHANGE_LENGTH);
  /** As of the last edge. */
  conditions: Conditions;
  /** Called when the sampler's state has changed. */
  readonly listeners = new Set<() => void>();

  readonly #link: GpuLink;
  readonly #sync: boolean | undefined;
  #stateVersion = -1;
  #stopped = false;
  #runWindow = 0;
  #peakWindow: number | null = null;
  #blank: number[] = [];

  constructor(options: MeterOptions) {
    this.#sync = options.sync;
    this.exchange.fill(Number.NaN, 0, 2);
    this.sampler = native().addon?.createSampler(options, this.exchange) ?? createPlainSampler(this.exchange);
    this.#link = new GpuLink(this.sampler, options.request, options.required, options.warn);
    this.tensors = framework.watchTensors(this.exchange);
    this.conditions = this.#readConditions(HUNG_SECONDS);
    const { gpuError } = this.conditions;
    if (gpuError && options.required) {
      this.stop();
      throw new ProfilingUnavailable(gpuError);
    }
    if (gpuError) this.#link.report(gpuError);
  }

  /** Whether a section edge waits for the GPU. */
  get syncs(): boolean {
    return this.#sync ?? this.tensors.onGpu;
  }

  /** Opens the window of the whole run, which owns the samples taken while the profiler was starting. */
  beginRun(): void {
    this.sampler.beginRun();
    this.#runWindow = this.exchange[WINDOW] as number;
  }

  summarizeRun(): Summary {
    this.sampler.readHost();
    const run = this.peek(this.#runWindow, false);
    const reading = this.#peakWindow === null ? run : withPeaksOf(run, this.peek(this.#peakWindow, false));
    return summarize(null, reading, this.inspect());
  }

  resetPeaks(): void {
    if (this.#peakWindow !== null) this.end(this.#peakWindow, NO_PATH, false);
    this.#peakWindow = this.begin(NO_PATH, false);
  }

  begin(path: number, sync: boolean): number {
    this.exchange[PATH] = path;
    this.exchange[SYNC] = sync ? 1 : 0;
    this.sampler.begin();
    const window = this.exchange[WINDOW] as number;
    this.#noteChanges();
    return window;
  }

  end(window: number, path: number, sync: boolean): Reading {
    const { exchange } = this;
    exchange[WINDOW] = window;
    exchange[PATH] = path;
    exchange[SYNC] = sync ? 1 : 0;
    this.sampler.end();
    return this.#takeReading();
  }

  peek(window: number, sync: boolean): Reading {
    this.exchange[WINDOW] = window;
    this.exchange[SYNC] = sync ? 1 : 0;
    this.sampler.peek();
    return this.#takeReading();
  }

  /** False where the profiler does not sync, has no GPU, or could not wait for it. */
  waitForDevice(): boolean {
    return this.syncs && this.conditions.devices.length > 0 && this.peek(this.#runWindow, true)[2] === 0;
  }

  /** Brings `conditions` up to date, for a summary of the whole run. */
  inspect(): Conditions {
    this.#update(STALLED_SECONDS);
    this.#stateVersion = -1; // a stall that passes leaves no trace in the version
    return this.conditions;
  }

  get stopped(): boolean {
    return this.#stopped;
  }

  stop(): void {
    this.#stopped = true;
    this.#link.close();
    this.sampler.stop();
    this.tensors.release();
  }

  #takeReading(): Reading {
    const { exchange } = this;
    const length = exchange[READING_LENGTH] as number;
    // Copying an array of doubles is quicker than making one that starts out as integers.
    if (this.#blank.length !== length) this.#blank = Array.from({ length }, () => Number.NaN);
    const reading = this.#blank.slice();
    for (let i = 0; i < length; i++) reading[i] = exchange[READING + i] as number;
    this.#noteChanges();
    return reading;
  }

  #noteChanges(): void {
    const { conditions, tensors } = this;
    const version = this.exchange[STATE_VERSION] as number;
    const same = tensors.caveat === conditions.tensorCaveat && tensors.onGpu === conditions.tensorsOnGpu;
    if (same && version === this.#stateVersion) return;
    this.#stateVersion = version;
    this.#update(HUNG_SECONDS);
  }

  #update(hungSeconds: number): void {
    this.#link.poll();
    this.conditions = this.#readConditions(hungSeconds);
    for (const listener of this.listeners) listener();
    if (this.conditions.gpuError) this.#link.report(this.conditions.gpuError);
  }

  #readConditions(hungSeconds: number): Conditions {
    const { faults, lost } = this.sampler.state();
    return {
      devices: this.#link.devices,
      gpuError: this.#link.error(lost, hungSeconds),
      samplerError: native().error,
      faults,
      tensorCaveat: this.tensors.caveat,
      tensorsOnGpu: this.tensors.onGpu,
    };
  }
}
