// The addon's sampler with its arrays decoded. No position in them leaves this folder.

import {
  type ByChannel,
  gpuChannels,
  gpuFigures,
  hostChannels,
  hostFigures,
  type Reading,
} from "../../figures/reading.js";
import type { Fault, GpuTarget, JobProcesses, NativeSampler, NativeState, SamplerSettings } from "./addon.js";
import { EXCHANGE_LENGTH, NO_PATH, SLOT, WAIT } from "./exchange.js";
import { native } from "./load.js";
import { createPlainSampler } from "./plain-sampler.js";
import type { HeapTraceSettings } from "./stack-types.js";

export type Wait = keyof typeof WAIT;

export interface SamplerState {
  faults: ByChannel<Fault>;
  /** A channel that has no value now is left out. */
  values: ByChannel<number>;
  /** By GPU: why it was lost; and its energy since the sampler started. */
  lost: (Fault | null)[];
  joules: (number | null)[];
}

export interface SampledRow {
  /** On the sampler's clock. */
  start: number;
  seconds: number;
  values: ByChannel<number>;
}

function byChannel<T>(items: ArrayLike<T | null>): ByChannel<T> {
  const named = (channels: { name: string }[], first: number) => {
    const known: Record<string, T> = {};
    channels.forEach(({ name }, index) => {
      const item = items[first + index];
      if (item != null && !Number.isNaN(item)) known[name] = item;
    });
    return known;
  };
  const length = Math.max(0, items.length - hostChannels.length) / gpuChannels.length;
  return {
    host: named(hostChannels, 0),
    gpus: Array.from({ length }, (_, gpu) => named(gpuChannels, hostChannels.length + gpu * gpuChannels.length)),
  };
}

function decodeState({ faults, values, lost, joules }: NativeState): SamplerState {
  const known = joules.map((each) => (Number.isNaN(each) ? null : each));
  return { faults: byChannel(faults), values: byChannel(values), lost, joules: known };
}

/** The state of a sampler of any thread. Null once it has stopped. */
export function observeSampler(id: number): SamplerState | null {
  const state = native().addon?.observeSampler(id);
  return state ? decodeState(state) : null;
}

export class Sampler {
  readonly #exchange = new Float64Array(EXCHANGE_LENGTH).fill(Number.NaN, 0, SLOT.tensorPeak + 1);
  readonly #native: NativeSampler;
  #blank: number[] = [];

  /** The two cells that a `TensorWatch` keeps up to date. */
  readonly tensorCells = this.#exchange.subarray(SLOT.tensorBytes, SLOT.tensorPeak + 1);

  constructor(settings: SamplerSettings) {
    this.#native = native().addon?.createSampler(settings, this.#exchange) ?? createPlainSampler(this.#exchange);
  }

  get id(): number {
    return this.#native.id;
  }

  /** NaN with no framework. */
  get tensorBytes(): number {
    return this.#exchange[SLOT.tensorBytes] as number;
  }

  /** Changes when a fault does, as of the last edge. */
  get stateVersion(): number {
    return this.#exchange[SLOT.stateVersion] as number;
  }

  /** Opens a span that also owns the samples taken while the profiler was starting. Returns its id. */
  beginRun(): number {
    this.#native.beginRun();
    return this.#exchange[SLOT.span] as number;
  }

  begin(path: number | null, wait: Wait): number {
    const exchange = this.#exchange;
    exchange[SLOT.path] = path ?? NO_PATH;
    exchange[SLOT.wait] = WAIT[wait];
    this.#native.begin();
    return exchange[SLOT.span] as number;
  }

  /** Has an open span begin that much earlier. */
  backdate(span: number, seconds: number): void {
    this.#exchange[SLOT.span] = span;
    this.#exchange[SLOT.seconds] = seconds;
    this.#native.backdate();
  }

  /** With a `path`, the span is recorded as a section. */
  end(span: number, path: number | null, wait: Wait): Reading {
    const exchange = this.#exchange;
    exchange[SLOT.span] = span;
    exchange[SLOT.path] = path ?? NO_PATH;
    exchange[SLOT.wait] = WAIT[wait];
    this.#native.end();
    return this.#takeReading();
  }

  peek(span: number, wait: Wait): Reading {
    this.#exchange[SLOT.span] = span;
    this.#exchange[SLOT.wait] = WAIT[wait];
    this.#native.peek();
    return this.#takeReading();
  }

  state(): SamplerState {
    return decodeState(this.#native.state());
  }

  timeline(): SampledRow[] {
    return this.#native
      .timeline()
      .map((row) => ({ start: row[0] as number, seconds: row[1] as number, values: byChannel(row.subarray(2)) }));
  }

  processes(): JobProcesses {
    return this.#native.processes();
  }

  attach(targets: GpuTarget[]): void {
    this.#native.attach(targets);
  }

  /** Has the sources that can change at any instant read now, and waits for that within these limits. */
  refresh(fastSeconds: number, slowSeconds: number): void {
    this.#native.refresh(fastSeconds, slowSeconds);
  }

  /** Has the levels of this thread's heap kept in `cells`, for `decodeHeap`. */
  publishHeapTo(cells: Float64Array): void {
    this.#native.publishHeapTo(cells);
  }

  traceHeap(settings: HeapTraceSettings | null): void {
    this.#native.traceHeap(settings);
  }

  takeSurvivors(): string[] {
    return this.#native.takeSurvivors() ?? [];
  }

  readHeap(): void {
    this.#native.readHeap();
  }

  /** Reads this process's memory and CPU time on this thread. */
  readHost(): void {
    this.#native.readHeap();
    this.#native.readHost();
  }

  /** TensorFlow has made its devices, so its allocators can be read from the next edge on. */
  noteFrameworkDevices(): void {
    this.#native.noteFrameworkDevices();
  }

  flushRecords(): void {
    this.#native.flushRecords();
  }

  stop(): void {
    this.#native.stop();
  }

  #takeReading(): Reading {
    const exchange = this.#exchange;
    const count = exchange[SLOT.figureCount] as number;
    const length = 2 * count;
    // Copying an array of doubles is quicker than making one that starts out as integers.
    if (this.#blank.length !== length) this.#blank = Array.from({ length }, () => Number.NaN);
    const figures = this.#blank.slice();
    for (let i = 0; i < length; i++) figures[i] = exchange[SLOT.figures + i] as number;

    let uncounted: Reading["uncounted"] = null;
    if (!Number.isNaN(exchange[SLOT.uncountedSeconds])) {
      const first = SLOT.figures + length;
      uncounted = {
        seconds: exchange[SLOT.uncountedSeconds] as number,
        cpuPercent: exchange[SLOT.uncountedCpu] as number,
        joules: [...exchange.subarray(first, first + (count - hostFigures.length) / gpuFigures.length)],
      };
    }
    const seconds = exchange[SLOT.seconds] as number;
    return { seconds, unsynchronized: exchange[SLOT.unsynchronized] !== 0, figures, uncounted };
  }
}
