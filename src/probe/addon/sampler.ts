// The addon's sampler with its arrays decoded. No position in them leaves this folder.

import { type ByChannel, gpuChannels, hostChannels, type Reading } from "../../figures/reading.js";
import type { Fault, GpuTarget, JobProcesses, NativeSampler, NativeState, SamplerSettings } from "./addon.js";
import { EXCHANGE_LENGTH, READING_CELL, SLOT, type WAIT } from "./exchange.js";
import { native } from "./load.js";
import { createPlainSampler } from "./plain-sampler.js";
import type { HeapTraceSettings } from "./stack-types.js";

export type Wait = (typeof WAIT)[keyof typeof WAIT];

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

/** Is given the reading of a span that has ended, with what came along with it. */
export type Receiver<Tag> = (reading: Reading, tag: Tag) => void;

// Readings are fetched this many at a time, as far as another thread has worked them out.
const BATCH = 128;
const MAX_AWAITED = 32 * BATCH;

export class Sampler {
  readonly #exchange = new Float64Array(EXCHANGE_LENGTH).fill(Number.NaN, 0, SLOT.tensorPeak + 1);
  readonly #native: NativeSampler;
  #blank: number[] = [];
  /** Pairs of a receiver and its tag, in the order in which their spans ended. */
  #awaited: unknown[] = [];
  #endsUntilBatch = BATCH;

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

  /** Of the last edge, on the sampler's clock. */
  get edgeSeconds(): number {
    return this.#exchange[SLOT.time] as number;
  }

  /** Of the last edge, as a value of `UNWAITED`. */
  get edgeUnwaited(): number {
    return this.#exchange[SLOT.unwaited] as number;
  }

  /** For how long the GPU kept the last edge waiting. */
  get edgeWaitSeconds(): number {
    return this.#exchange[SLOT.seconds] as number;
  }

  /** Opens a span that also owns the samples taken while the profiler was starting. Returns its id. */
  beginRun(): number {
    this.#native.beginRun();
    return this.#exchange[SLOT.span] as number;
  }

  begin(path: number, repeat: number, wait: Wait): number {
    const exchange = this.#exchange;
    exchange[SLOT.path] = path;
    exchange[SLOT.argument] = repeat;
    exchange[SLOT.wait] = wait;
    this.#native.begin();
    return exchange[SLOT.span] as number;
  }

  /** Has an open span begin that much earlier. */
  backdate(span: number, seconds: number): void {
    this.#exchange[SLOT.span] = span;
    this.#exchange[SLOT.seconds] = seconds;
    this.#native.backdate();
  }

  /** With a `path`, the span is recorded as a section. `receiver` gets its reading at the next `settle`, or sooner. */
  end<Tag>(span: number, path: number, wait: Wait, receiver: Receiver<Tag> | null, tag: Tag): void {
    const exchange = this.#exchange;
    if (receiver) this.#awaited.push(receiver, tag);
    exchange[SLOT.span] = span;
    exchange[SLOT.path] = path;
    exchange[SLOT.argument] = receiver ? 1 : 0;
    exchange[SLOT.wait] = wait;
    this.#native.end();
    // After the edge, so that the batch's time is not this span's.
    if (!receiver || --this.#endsUntilBatch > 0) return;
    this.#endsUntilBatch = BATCH;
    this.#takeReadings(this.#awaited.length >= 2 * MAX_AWAITED);
  }

  /** Gives receivers the readings that are final. On a GPU, those of the last second wait for the driver's samples. */
  collect(): void {
    if (this.#awaited.length > 0) this.#takeReadings(true);
  }

  /** Gives every receiver its reading now, after a read of the driver's samples. One that `isLast` always has its own. */
  settle(isLast = false): void {
    this.#exchange[SLOT.argument] = isLast ? 1 : 0;
    this.#native.releaseHeld();
    this.collect();
  }

  /** The figures so far of the span that ended at `edgeSeconds`. Null where its receiver has the final ones instead. */
  peekEnded(edgeSeconds: number): Reading | null {
    this.#exchange[SLOT.time] = edgeSeconds;
    this.#exchange[SLOT.readingCount] = 0;
    this.#native.peekEnded();
    if (this.#exchange[SLOT.readingCount] === 1) return this.#readingAt(SLOT.readings);
    this.#takeReadings(false);
    return null;
  }

  peek(span: number, wait: Wait): Reading {
    this.#exchange[SLOT.span] = span;
    this.#exchange[SLOT.wait] = wait;
    this.#native.peek();
    return this.#readingAt(SLOT.readings);
  }

  /** For the run's `calls` record. `start` is on the sampler's clock, and `waitSeconds` NaN where it is not known. */
  noteCall(callee: number, start: number, seconds: number, waitSeconds: number, isFailed: boolean): void {
    const exchange = this.#exchange;
    exchange[SLOT.path] = callee;
    exchange[SLOT.time] = start;
    exchange[SLOT.seconds] = seconds;
    exchange[SLOT.wait] = waitSeconds;
    exchange[SLOT.argument] = isFailed ? 1 : 0;
    this.#native.noteCall();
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
    this.collect();
  }

  stop(): void {
    this.collect();
    this.#native.stop();
  }

  /** A receiver must not call the sampler, whose array holds the other readings. */
  #takeReadings(takesAll: boolean): void {
    const exchange = this.#exchange;
    const awaited = this.#awaited;
    let next = 0;
    exchange[SLOT.argument] = takesAll ? 1 : 0;
    do {
      exchange[SLOT.readingCount] = 0;
      this.#native.takeReadings();
      for (let left = exchange[SLOT.readingCount] as number, at: number = SLOT.readings; left > 0; left--) {
        const reading = this.#readingAt(at);
        at += READING_CELL.figures + reading.figures.length + (exchange[at + READING_CELL.uncountedCount] as number);
        (awaited[next++] as Receiver<unknown>)(reading, awaited[next++]);
      }
    } while (next < awaited.length && exchange[SLOT.readingCount] !== 0);
    if (next > 0) this.#awaited = awaited.slice(next);
  }

  #readingAt(at: number): Reading {
    const exchange = this.#exchange;
    const first = at + READING_CELL.figures;
    const length = 2 * (exchange[at + READING_CELL.figureCount] as number);
    // Copying an array of doubles is quicker than making one that starts out as integers.
    if (this.#blank.length !== length) this.#blank = Array.from({ length }, () => Number.NaN);
    const figures = this.#blank.slice();
    for (let i = 0; i < length; i++) figures[i] = exchange[first + i] as number;

    let uncounted: Reading["uncounted"] = null;
    const uncountedCount = exchange[at + READING_CELL.uncountedCount] as number;
    if (uncountedCount > 0) {
      const [seconds = 0, cpuPercent = 0, ...joules] = exchange.subarray(
        first + length,
        first + length + uncountedCount,
      );
      uncounted = { seconds, cpuPercent, joules };
    }
    const unwaited = exchange[at + READING_CELL.unwaited] as number;
    return { seconds: exchange[at + READING_CELL.seconds] as number, unwaited, figures, uncounted };
  }
}
