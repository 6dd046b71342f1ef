// The types of the addon (native/binding).
export { native } from "./load.js";

export interface Fault {
  call: string;
  code: number;
}

export interface Identified {
  uuid: string;
  name: string;
  totalBytes: number | null;
}

export interface MigInstance extends Identified {
  gpuInstance: number;
  computeInstance: number;
}

export interface Card extends Identified {
  index: number;
  pciBusId: string;
  fault: Fault | null;
  instances: MigInstance[];
}

export interface Inventory {
  driverVersion: string;
  nvmlLoadError: string;
  nvmlFault: Fault | null;
  cards: Card[];
  cudaLoadError: string;
  cudaFault: Fault | null;
  /** By CUDA ordinal, without the "GPU-" or "MIG-". */
  cudaUuids: string[];
}

export interface GpuTarget {
  card: number;
  instance: number | null;
  cudaOrdinal: number | null;
}

export interface SamplerSettings {
  intervalSeconds: number;
  syncTimeoutSeconds: number;
  descendantsOnly: boolean;
}

export interface NativeTotals {
  count: number;
  minSeconds: number;
  p50Seconds: number;
  p95Seconds: number;
  p99Seconds: number;
  maxSeconds: number;
  reading: number[];
}

export interface SamplerState {
  /** These two are by channel. */
  faults: (Fault | null)[];
  values: number[];
  lost: (Fault | null)[];
}

/** The four edges take their arguments from the exchange array, and answer in it. */
export interface NativeSampler {
  readonly id: number;
  beginRun(): void;
  begin(): void;
  end(): void;
  peek(): void;
  readHost(): void;
  /** Hands what has not been recorded yet to the appender that follows it. */
  flushJournal(): void;
  stop(): void;
  attach(targets: GpuTarget[]): void;
  refresh(fastSeconds: number, slowSeconds: number): void;
  totals(path: number): NativeTotals | null;
  /** Each row is its start, its length, then a value for each channel. */
  timeline(): Float64Array[];
  state(): SamplerState;
}

/** Each method returns the errno that ended the writing, or 0. */
export interface NativeAppender {
  append(data: string | Uint8Array): number;
  flush(timeoutSeconds: number): number;
  close(): number;
  /** Has a sampler's samples and sections written here, timed from `origin` on its clock. */
  follow(samplerId: number, origin: number): number;
}

export interface Addon {
  createAppender(file: number, delaySeconds: number): NativeAppender;
  /** From any thread. Null once the sampler has stopped. */
  observeSampler(
    id: number,
    paths: number,
  ): { values: number[]; joules: number[]; totals: (NativeTotals | null)[] } | null;
  /** Null while the drivers are still opening, `patienceSeconds` after the first call. */
  inventory(patienceSeconds: number): Inventory | null;
  pendingCall(): { call: string; seconds: number } | null;
  createSampler(settings: SamplerSettings, exchange: Float64Array): NativeSampler;
  /** Fills `out` as native/stats/reduce.h lays out Moments. False for a kind of array that it does not take. */
  reduce(values: ArrayBufferView, out: Float64Array): boolean;
  /** The sampler's clock, in seconds. */
  now(): number;
}
