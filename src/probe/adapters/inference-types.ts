// What a runtime that runs loaded models tells about them.
import type { Site } from "../../base/sources/site.js";

/** One loaded copy of a model. */
export interface ModelSession {
  /** The `name` of its adapter. */
  framework: string;
  model: string;
  /** Those that were asked for, best first. Null where its loading was not seen. */
  providers: string[] | null;
  /** The threads that were asked for, to work on one run. */
  threads?: number | undefined;
  /** The user's line that made it. */
  site: Site | null;
  /** False where it had loaded before the watch began. */
  isLoading: boolean;
  describeInputs(run: ModelRun): Inputs;
  /** Null for a session that leaves no output on the GPU. */
  gpuBuffersOf: ((run: ModelRun) => GpuBuffer[]) | null;
}

/** Of a run's first few inputs. */
export interface Inputs {
  /** Such as `x float32[1,3,48,192]`. */
  shapes: string;
  elements: number;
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

/** The copies of model files that a library is making in this thread's memory, for no use. */
export interface CopyWatch {
  heldBytes(): number;
  stop(): void;
}
