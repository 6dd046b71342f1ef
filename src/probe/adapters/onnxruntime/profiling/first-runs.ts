// Profiles the first runs of a job's own session. The runtime's profiler starts only as a model loads, and cannot restart.
import { after } from "../../../../base/clock.js";
import { messageOf } from "../../../../base/errors.js";
import { isOnGpu, providersOf } from "../providers.js";
import type { NativeSession, ObserveSession, OnnxRun, SessionObserver, SessionOptions } from "../session.js";
import { readModelFile } from "./model-file.js";
import { isOwnProfile, ProfileFile } from "./profile-file.js";
import type { FirstRunsListener, LaunchTrace, ModelFile, StartLaunchTrace } from "./profile-types.js";

/** The runtime keeps 2.6 KB for each run of a node until the profile ends. */
const MAX_NODE_RUNS = 100_000;
/** How often a loop repeats is unknown, but a profiled node takes 15 µs or more. */
const MAX_LOOPING_MS = 1500;
/** A server is mostly ended by a signal, which leaves no time to end a profile. */
const IDLE_MS = 2000;

class Capture implements SessionObserver {
  #file: ProfileFile | null = null;
  #modelFile: ModelFile | null = null;
  /** Why it is not profiled, which is told only if it loads. */
  #refusal: string | null = null;
  #trace: LaunchTrace | null = null;
  #runs = 0;
  #runningMs = 0;
  #cancelIdle = () => {};

  /** `native` is weak, so that a session that the job drops is freed as it would be. It writes its profile then. */
  constructor(
    private readonly model: { name: string; label: string; accelerator: string | null },
    private source: string | Uint8Array | null,
    private readonly native: WeakRef<NativeSession>,
    private readonly count: number,
    private readonly listener: FirstRunsListener,
    private readonly startTrace: StartLaunchTrace,
    private readonly onUnused: () => void,
  ) {}

  changeOptions(options: SessionOptions): SessionOptions {
    try {
      // The model is read first, since the runtime prints an error if it was to profile one that does not load.
      this.#modelFile = readModelFile(this.source as string | Uint8Array);
      this.#file = new ProfileFile();
    } catch (error) {
      this.#refusal = messageOf(error);
    }
    this.source = null;
    // The binding also reads options that are inherited, which a spread would lose.
    return this.#file ? Object.setPrototypeOf({ ...options, ...this.#file.options }, options) : options;
  }

  optionsRefused(error: unknown): void {
    this.#refusal = `it loads only with no profiling. ${messageOf(error)}`;
    this.#close();
  }

  afterLoad(isLoaded: boolean): void {
    if (!isLoaded) {
      this.#close();
      this.onUnused();
    } else if (this.#refusal !== null) {
      this.listener.failed(this.model.label, this.#refusal);
    } else {
      this.#orFail(() => this.#file?.open());
    }
  }

  beforeRun(): void {
    this.#cancelIdle();
    if (this.#file && this.#runs === 0) {
      this.listener.begun(this.model.label);
      this.#trace = this.model.accelerator ? this.startTrace() : null;
    }
    this.#trace?.beforeRun();
  }

  afterRun({ startMs, endMs }: OnnxRun): void {
    if (!this.#file || !this.#modelFile) return;
    this.#trace?.afterRun();
    const { nodeCount, hasLoops } = this.#modelFile;
    if (++this.#runs === 1) return;
    this.#runningMs += endMs - startMs;
    const isFull = (this.#runs + 1) * nodeCount > MAX_NODE_RUNS || (hasLoops && this.#runningMs > MAX_LOOPING_MS);
    if (isFull || this.#runs > this.count) this.finish();
    else this.#cancelIdle = after(IDLE_MS, () => this.finish());
  }

  beforeDispose(): void {
    if (this.#file && this.#runs === 0) this.onUnused();
    this.finish();
  }

  finish(): void {
    const [file, modelFile, { accelerator, name, label }] = [this.#file, this.#modelFile, this.model];
    this.#orFail(() => {
      if (!file || !modelFile || this.#runs === 0) return;
      this.native.deref()?.endProfiling();
      const all = modelFile.runsIn(file.read(), this.#trace?.finish() ?? null);
      const isWarm = all.length > 1;
      const { params, paramsReason } = modelFile;
      this.listener.profiled(
        { name, label },
        { params, paramsReason, accelerator, runs: all.slice(Number(isWarm)), isWarm },
      );
    });
    this.#close();
  }

  #orFail(step: () => unknown): void {
    try {
      step();
    } catch (error) {
      this.#close();
      this.listener.failed(this.model.label, messageOf(error));
    }
  }

  #close(): void {
    this.#cancelIdle();
    this.#file?.close();
    this.#trace?.finish();
    this.#file = this.#modelFile = this.#trace = null;
  }
}

/** Takes the first session of each model and provider. `finish` hands over what is still being profiled. */
export function firstRuns(
  count: number,
  listener: FirstRunsListener,
  startTrace: StartLaunchTrace,
): { observe: ObserveSession; finish(): void } {
  const captures = new Map<string, Capture>();
  // Made apart from `observe`, so that it keeps no session alive.
  const forget = (label: string) => () => void captures.delete(label);
  const observe: ObserveSession = ({ name, source, options, native, isLoading }) => {
    const accelerator = providersOf(options ?? {}).find(isOnGpu) ?? null;
    const label = accelerator ? `${name} on ${accelerator}` : name;
    if (captures.has(label) || (options && isOwnProfile(options))) return undefined;
    if (!isLoading || !native || options?.enableProfiling) {
      listener.failed(
        label,
        isLoading
          ? "the job sets enableProfiling, and keeps that profile."
          : "it had loaded before tensorglass attached.",
      );
      return undefined;
    }
    const capture = new Capture(
      { name, label, accelerator },
      source,
      new WeakRef(native),
      count,
      listener,
      startTrace,
      forget(label),
    );
    captures.set(label, capture);
    return capture;
  };
  return { observe, finish: () => captures.forEach((capture) => void capture.finish()) };
}
