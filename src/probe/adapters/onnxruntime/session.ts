// A session of ONNX Runtime as its observers see it.
import type { Site } from "../../../base/sources/site.js";

export type SessionOptions = Readonly<Record<string, unknown>>;

/** The binding's own session. */
export interface NativeSession {
  loadModel(...sourceAndOptions: unknown[]): unknown;
  run(feeds: object, fetches: object, options: object): unknown;
  /** Writes the runtime's profile, and gives the name of its file. */
  endProfiling(): string;
  dispose(): void;
}

export interface OnnxSession {
  /** The model's name, which its other sessions have too. */
  readonly name: string;
  /** The model's path or bytes. Bytes are let go once it has loaded. Null too for a session older than the watch. */
  readonly source: string | Uint8Array | null;
  /** As the job gave them. Null for a session older than the watch. */
  readonly options: SessionOptions | null;
  /** Null for a session older than the watch. */
  readonly native: NativeSession | null;
  /** The user's line that made it. */
  readonly site: Site | null;
  /** False where it had loaded before the observer came. */
  readonly isLoading: boolean;
}

/** One native call. Times are `nowMs()`, which is the clock of `process.hrtime`. */
export interface OnnxRun {
  readonly feeds: Readonly<Record<string, unknown>>;
  /** When the job called `run`. Null where a bundler has hidden the runtime's JavaScript. */
  readonly askedMs: number | null;
  /** The user's line that called `run`. Only for a session that leaves outputs on the GPU, and not for every run. */
  readonly site: Site | null;
  /** The last three are set for `afterRun`. */
  startMs: number;
  endMs: number;
  /** Null where the call threw. */
  outputs: Readonly<Record<string, unknown>> | null;
}

/** Follows one session. A fault in a method never reaches the job. It must not be kept past the session's life. */
export interface SessionObserver {
  /** Gives the options to load the model with. It must copy those that it gets, and not change them. */
  changeOptions?(options: SessionOptions): SessionOptions;
  /** The model did not load with changed options, and is loaded again with the job's own. */
  optionsRefused?(error: unknown): void;
  afterLoad?(isLoaded: boolean): void;
  beforeRun?(run: OnnxRun): void;
  afterRun?(run: OnnxRun): void;
  beforeDispose?(): void;
}

/** It is called just before a model loads. For a session that is older, it is called before its next run. */
export type ObserveSession = (session: OnnxSession) => SessionObserver | undefined;
