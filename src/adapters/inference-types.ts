// What a runtime that runs loaded models tells about them.
import type { Site } from "../stacks/call-site.js";

/** One loaded copy of a model. */
export interface ModelSession {
  /** The `name` of its adapter. */
  framework: string;
  model: string;
  /** Those that were asked for, best first. Null where its loading was not seen. */
  providers: string[] | null;
  /** The user's line that made it. */
  site: Site | null;
  /** False where it had loaded before the watch began. */
  isLoading: boolean;
  /** Such as `x float32[1,3,48,192]`. */
  describeInputs(run: ModelRun): string;
  /** Null for a session that leaves no output on the GPU. */
  gpuBuffersOf: ((run: ModelRun) => GpuBuffer[]) | null;
}

/** An output that stays on the GPU until the job disposes of it. */
export interface GpuBuffer {
  bytes: number;
  whenFreed(callback: () => void): void;
}

/** One call that held up the thread. Times are `nowMs()`. */
export interface ModelRun {
  /** When the job asked for it. Null where that is not known. */
  askedMs: number | null;
  startMs: number;
  endMs: number;
  feeds: object;
  /** Null where it threw. */
  outputs: object | null;
  /** The user's line that asked for it. Only for some of the runs that leave buffers on the GPU. */
  site: Site | null;
}

export interface SessionListener {
  afterLoad?(isLoaded: boolean): void;
  beforeRun?(): void;
  afterRun?(run: ModelRun): void;
  beforeDispose?(): void;
}

/** It is called just before a model loads; for one that is loaded already, before its next run. */
export type ListenToSession = (session: ModelSession) => SessionListener | undefined;
