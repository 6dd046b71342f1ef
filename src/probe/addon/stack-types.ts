// The types of the addon's part that samples stacks and traces the heap (native/v8).
import type { ScriptRules } from "../../base/sources/file-origins.js";

/** Stands for a run file that this copy of the addon writes. */
export type WriterHandle = { readonly brand: unique symbol };

/** The indexes of the array that a sink shares with the sampler's thread. */
export const PLACE_CELL = { place: 0, tickedAt: 1 } as const;

/** One reader's share of a thread's samples. */
export interface NativeSink {
  /** Places are section paths, numbered from 1 in the order in which they are added. 0 is outside any section. */
  addPlace(path: string): void;
  movePlace(from: number, to: number, sinceSeconds: number): void;
  setActive(isActive: boolean): void;
  /** For a sink that has no file: a `sampled` record of all since the last call. */
  take(): string;
  /** As JSON, an object with the `sites` that are new since the last call. */
  newSites(): string;
  close(): void;
}

export interface NativeStackSampler {
  createSink(cells: Float64Array, writer: WriterHandle | null): NativeSink;
  stop(): void;
}

export interface HeapTraceSettings {
  writer: WriterHandle | null;
  rules: ScriptRules;
  /** Whether V8's sampling heap profiler may run while memory grows. */
  samples: boolean;
  forcesCollections: boolean;
}

export interface StackAddon {
  /** For the calling thread. Null where V8 lacks a function, or the OS refuses a thread. `mayStretch` lets a long run be sampled less often. */
  createStackSampler(rules: ScriptRules, periodSeconds: number, mayStretch: boolean): NativeStackSampler | null;
  /** The job is about to start that profiler of V8's, which is left to it from now on. */
  yieldCpuProfiler(): void;
  yieldHeapProfiler(): void;
}
