// The types of the addon (native/binding).
import type { Fault } from "./fault.js";
import type { KernelAddon } from "./kernel-types.js";
import type { HeapTraceSettings, StackAddon, WriterHandle } from "./stack-types.js";

export type { Fault };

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
  /** Until it is, the next two are empty. */
  isCudaOpen: boolean;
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
  /** As the user gave it. */
  sync: boolean | undefined;
  descendantsOnly: boolean;
  /** It takes the cards' readings from `tensorglass run`, for as long as that gives them. */
  followsLauncher: boolean;
  /** The JS heap of the calling thread. */
  watchesHeap: boolean;
  /** In the channel `hostMemory`, at the price of walking page tables now and then. */
  countsSharedPagesOnce: boolean;
}

export interface NativeState {
  /** By channel, as is `values`, where NaN stands for none. */
  faults: (Fault | null)[];
  values: number[];
  /** By GPU, as is `joules`, the energy since the sampler started. */
  lost: (Fault | null)[];
  joules: number[];
}

export interface JobProcesses {
  /** The latest 256, also those that have ended. */
  descendants: number[];
  /** The processes on the watched GPUs that are not the job's, with the time for which each was listed. */
  others: { uuid: string; pid: number; peakBytes: number; seconds: number }[];
  /** Whether the job has had more than one process, however briefly. */
  hasHadSeveral: boolean;
  /** The most that any one descendant held which has ended since the sampler began; 0 where that cannot be told. */
  endedChildPeakBytes: number;
}

/** The first nine take their arguments from the exchange array, and answer in it. */
export interface NativeSampler {
  readonly id: number;
  beginRun(): void;
  begin(): void;
  backdate(): void;
  end(): void;
  peek(): void;
  peekEnded(): void;
  releaseHeld(): void;
  noteCall(): void;
  /** Gives the next readings of ended spans that were wanted. With an argument of 1, it first works out what is noted. */
  takeReadings(): void;
  readHost(): void;
  readHeap(): void;
  /** Keeps these cells, as `HEAP_CELL` lays them out, up to date from now on. */
  publishHeapTo(cells: Float64Array): void;
  /** Has this thread's collections recorded from now on, or with null no longer. */
  traceHeap(settings: HeapTraceSettings | null): void;
  /** The `survivors` records since the last call. Null once stopped. */
  takeSurvivors(): string[] | null;
  noteFrameworkDevices(): void;
  /** Hands what has not been recorded yet to the appender that follows it. */
  flushRecords(): void;
  stop(): void;
  /** Replaces the GPUs that were attached before. */
  attach(targets: GpuTarget[]): void;
  refresh(fastSeconds: number, slowSeconds: number): void;
  /** Each row is its start, its length, then a value for each channel. */
  timeline(): Float64Array[];
  state(): NativeState;
  processes(): JobProcesses;
}

/** A method that writes returns the errno that ended the writing, or 0. */
export interface NativeAppender {
  append(data: string | Uint8Array): number;
  flush(timeoutSeconds: number): number;
  close(): number;
  /** Maps `file` as the last state, before `follow`. Null on a file system where that is not safe. */
  keepState(file: number, origin: number, names: string[]): ArrayBuffer | null;
  /** Has a sampler's samples and sections written here, timed from `origin` on its clock. */
  follow(samplerId: number, origin: number): number;
  /** From now on no section is written, and samples are merged into one, which is written only while not `holdsSample`. */
  summarize(holdsSample: boolean): number;
  /** The bytes appended so far. */
  size(): number;
  /** As of the last write. */
  isDeleted(): boolean;
  /** For the addon's other parts to write here too, after `follow`. */
  writer(): WriterHandle | null;
}

export interface Addon extends KernelAddon, StackAddon {
  /** Gives a function that tells whether the collector has left `object`. */
  watchLife(object: object): () => boolean;
  /** Since data last came in on a TCP socket, in the kernel's ticks of 1 to 10 ms. Null for any other descriptor. */
  msSinceData(socket: number): number | null;
  createAppender(file: number, delaySeconds: number): NativeAppender;
  /** Grows a file to that size, and gives it as memory that is safe to write. Null on a file system where that cannot be had. */
  mapFile(file: number, bytes: number): ArrayBuffer | null;
  /** From any thread. Null once the sampler has stopped. */
  observeSampler(id: number): NativeState | null;
  /** Takes the calling thread's CPU time out of the job's. */
  countAsProfilerThread(): void;
  /** Null while NVML is still opening, `patienceSeconds` after the first call. */
  inventory(patienceSeconds: number, waitsForCuda: boolean): Inventory | null;
  pendingCall(): { call: string; seconds: number } | null;
  /** The file of a library that captures CUDA graphs, as of the last wait for the GPU. Empty where there is none. */
  capturingLibrary(): string;
  /** The files of the libraries that use CUDA beside TensorFlow. Null while they are being looked for. */
  cudaLibraries(): string[] | null;
  createSampler(settings: SamplerSettings, exchange: Float64Array): NativeSampler;
  /** Fills `out` as native/stats/reduce.h lays out Moments. False for a kind of array that it does not take. */
  reduce(values: ArrayBufferView, out: Float64Array): boolean;
  /** The sampler's clock, in seconds. */
  now(): number;
}
