// Attaches to onnxruntime-node's native binding, which every way of loading the package shares. It never imports it.

import { intercept } from "../../../base/intercept.js";
import { Listeners, type Undo } from "../../../base/listeners.js";
import { isPromiseLike } from "../../../base/settling.js";
import { onEachAddon } from "../addons.js";
import { nameOfModel } from "../model-names.js";
import { shielded } from "../shielded.js";
import { followCalls, runOf, siteOfCreation } from "./calls.js";
import { BINDING_FILE, KNOWN_VERSIONS, METHODS } from "./known-binding.js";
import { ObservedSession, SUBJECT, watchers } from "./observed-session.js";
import { noteLoaded } from "./providers.js";
import type { NativeSession, ObserveSession, OnnxRun, SessionOptions } from "./session.js";

export type {
  NativeSession,
  ObserveSession,
  OnnxRun,
  OnnxSession,
  SessionObserver,
  SessionOptions,
} from "./session.js";

interface Binding {
  InferenceSession: new () => NativeSession;
}

const attached = new WeakSet<object>();
const loading = new Listeners();
const state = { isLoaded: false, gap: null as string | null };
let isWaiting = false;

/** `gap` says why a binding that is loaded cannot be followed. */
export const bindingState: Readonly<typeof state> = state;

function noteUnknown(how: string): void {
  state.gap ??= `This version of onnxruntime-node is not profiled: ${how}. ${KNOWN_VERSIONS}`;
}

/** Null for arguments of a form that is not known. */
function sourceOf([first, offset, length, ...rest]: unknown[]): string | Uint8Array | null {
  if (typeof first === "string") return length === undefined ? first : null;
  const isBytes = typeof offset === "number" && typeof length === "number" && rest.length === 1;
  return isBytes ? new Uint8Array(first as ArrayBuffer, offset, length) : null;
}

/** Newer bindings give a promise, and older ones load before they return. */
function load(observed: ObservedSession, loadWith: (options: SessionOptions) => unknown): unknown {
  const own = observed.session.options as SessionOptions;
  const finish = (isLoaded: boolean) => {
    observed.session.isLoading = false;
    if (isLoaded) shielded(SUBJECT, () => noteLoaded(own));
    observed.tell((observer) => observer.afterLoad?.(isLoaded));
    if (typeof observed.session.source !== "string") observed.session.source = null;
  };
  const attempt = (options: SessionOptions): unknown => {
    const failed = (error: unknown) => {
      if (options === own) {
        finish(false);
        throw error;
      }
      observed.tell((observer) => observer.optionsRefused?.(error));
      return attempt(own);
    };
    const loaded = (value: unknown) => {
      finish(true);
      return value;
    };
    let result: unknown;
    try {
      result = loadWith(options);
    } catch (error) {
      return failed(error);
    }
    return isPromiseLike(result) ? result.then(loaded, failed) : loaded(result);
  };
  observed.update();
  return attempt(observed.changeOptions(own));
}

/** The prototype's methods are read-only, so each session gets its own. */
function follow(native: NativeSession): void {
  let observed: ObservedSession | undefined;
  intercept(native, "loadModel", (next) => (...args) => {
    observed = shielded(SUBJECT, () => {
      const source = sourceOf(args);
      if (source === null) return void noteUnknown("its loadModel takes other arguments");
      const options = args.at(-1) as SessionOptions;
      const site = siteOfCreation(args[0]);
      return new ObservedSession({ name: nameOfModel(source), source, options, native, site, isLoading: true });
    });
    if (!observed) return next.apply(native, args);
    return load(observed, (options) => next.apply(native, args.with(-1, options)));
  });
  intercept(native, "run", (next) => (...args) => {
    const run = observed && runOf(args[0] as OnnxRun["feeds"], args[1]);
    if (!observed || !run) return next.apply(native, args);
    let outputs: unknown = null;
    observed.beforeRun(run);
    try {
      outputs = next.apply(native, args);
      return outputs;
    } finally {
      const isLater = outputs instanceof Promise;
      if (isLater) noteUnknown("its runs do not end before they return");
      observed.afterRun(run, isLater ? null : outputs);
      if (isLater) observed = undefined;
    }
  });
  intercept(native, "dispose", (next) => () => {
    observed?.tell((observer) => observer.beforeDispose?.());
    observed = undefined;
    return next.call(native);
  });
}

function attach(file: string, binding: Binding, mayHaveSessions: boolean): void {
  if (attached.has(binding)) return;
  attached.add(binding);
  const Native = binding.InferenceSession;
  const missing = METHODS.find((name) => typeof Native?.prototype?.[name] !== "function");
  const construct = (target: typeof Native, args: unknown[]) => {
    const native = Reflect.construct(target, args);
    if (!state.gap) shielded(SUBJECT, () => follow(native));
    return native;
  };
  if (missing) noteUnknown(`its binding has no InferenceSession with ${missing}()`);
  else if (Reflect.set(binding, "InferenceSession", new Proxy(Native, { construct })))
    followCalls(file, mayHaveSessions);
  else noteUnknown("its binding cannot be wrapped");
  if (state.isLoaded) return;
  state.isLoaded = true;
  loading.emit();
}

/** The wrappers stay for the rest of the thread, so that a later profiler knows the sessions of the time between. */
function attachToAll(): void {
  if (isWaiting) return;
  isWaiting = true;
  onEachAddon(SUBJECT, BINDING_FILE, (file, binding, wasLoadedEarlier) =>
    attach(file, binding as Binding, wasLoadedEarlier),
  );
}

/** Calls back now, or as the job loads the binding. */
export function whenBindingLoads(callback: () => void): Undo {
  attachToAll();
  if (!state.isLoaded) return loading.add(callback);
  callback();
  return () => {};
}

/** It may be called before the binding is loaded, or after. What an outer observer does is not in an inner one's times. */
export function observeSessions(observe: ObserveSession, place: "outermost" | "innermost" = "outermost"): Undo {
  attachToAll();
  watchers.all = place === "innermost" ? [...watchers.all, observe] : [observe, ...watchers.all];
  return () => {
    watchers.all = watchers.all.filter((each) => each !== observe);
  };
}
