// What only the runtime's JavaScript sees: the job's own calls, a turn of the event loop before the native ones.
import { createRequire } from "node:module";
import { clearImmediate, setImmediate } from "node:timers";
import { nowMs } from "../../../base/clock.js";
import { intercept } from "../../../base/intercept.js";
import type { Site } from "../../../base/sources/site.js";
import { captureSite, rationedCapture } from "../../stacks/call-site.js";
import { nameByOutputs } from "../model-names.js";
import { shielded } from "../shielded.js";
import { ObservedSession, SUBJECT } from "./observed-session.js";
import type { OnnxRun, SessionOptions } from "./session.js";

const SITE_TIME_SHARE = 0.002;

interface Handler {
  outputNames: string[];
  run(feeds: OnnxRun["feeds"], fetches: object, ...rest: unknown[]): Promise<unknown>;
}

interface PublicSession {
  handler?: Handler;
  run(...args: unknown[]): unknown;
}

export interface PublicClass {
  prototype: PublicSession;
  create(source: unknown, ...rest: unknown[]): Promise<PublicSession>;
}

/** The calls of `create` that have not reached the binding yet, oldest first. */
const creations = new Set<{ source: unknown; site: Site | null }>();
/** Set on the object of fetches, which the runtime makes anew for each call and hands to the binding alone. */
const ASKED = Symbol("tensorglass run");
type Fetches = { [ASKED]?: OnnxRun | null };
const handlers = new WeakMap<Handler, ObservedSession | "native" | "nativeWithGpuOutputs">();
const wrapped = new WeakSet<object>();
const captureRunSite = rationedCapture(SITE_TIME_SHARE);

const newRun = (feeds: OnnxRun["feeds"], askedMs: number | null, site: Site | null): OnnxRun => ({
  feeds,
  askedMs,
  site,
  startMs: 0,
  endMs: 0,
  outputs: null,
});

/** Null for a run that is followed from outside the binding. */
export function runOf(feeds: OnnxRun["feeds"], fetches: object): OnnxRun | null {
  const asked = (fetches as Fetches | undefined)?.[ASKED];
  return asked === undefined ? newRun(feeds, null, null) : asked;
}

/** `source` is the path, or the `ArrayBuffer` that holds the model. */
export function siteOfCreation(source: unknown): Site | null {
  const creation = [...creations].find((each) => each.source === source);
  if (creation) creations.delete(creation);
  return creation ? creation.site : captureSite();
}

/** An older session's native half is out of reach. Its call is the next immediate after ours, and settles its promise. */
function runOlder(observed: ObservedSession, run: OnnxRun, start: () => Promise<unknown>): Promise<unknown> {
  const before = setImmediate(() => observed.beforeRun(run));
  const after = (outputs: unknown) => (run.startMs > 0 ? observed.afterRun(run, outputs) : clearImmediate(before));
  const result = start();
  result.then(after, () => after(null));
  return result;
}

function followHandlers(prototype: Handler): void {
  wrapped.add(prototype);
  intercept(
    prototype,
    "run",
    (next) =>
      function (this: Handler, feeds, fetches, ...rest) {
        const known = handlers.get(this);
        const site = known === "nativeWithGpuOutputs" ? shielded(SUBJECT, captureRunSite) : null;
        const run = newRun(feeds, nowMs(), site ?? null);
        const isOlder = typeof known === "object";
        (fetches as Fetches)[ASKED] = isOlder ? null : run;
        if (isOlder) return runOlder(known, run, () => next.call(this, feeds, fetches, ...rest));
        return next.call(this, feeds, fetches, ...rest);
      },
  );
}

/** `options` are null for a session whose making was not seen. */
function noteHandler({ handler }: PublicSession, options: SessionOptions | null): void {
  if (!handler || handlers.has(handler) || handler.constructor.name !== "OnnxruntimeSessionHandler") return;
  if (!wrapped.has(Object.getPrototypeOf(handler))) followHandlers(Object.getPrototypeOf(handler));
  if (options) {
    handlers.set(handler, options.preferredOutputLocation ? "nativeWithGpuOutputs" : "native");
    return;
  }
  const name = nameByOutputs(handler.outputNames);
  handlers.set(
    handler,
    new ObservedSession({ name, source: null, options: null, native: null, site: null, isLoading: false }),
  );
}

/** The copy of the public class that the binding's package has loaded. A bundle has its own, which is not found. */
export function publicClassOf(bindingFile: string): PublicClass | undefined {
  const require = createRequire(bindingFile);
  try {
    return require.cache[require.resolve("onnxruntime-common")]?.exports.InferenceSession;
  } catch {
    return undefined;
  }
}

/** `mayHaveSessions` says that the binding was loaded some time ago. */
export function followCalls(bindingFile: string, mayHaveSessions: boolean): void {
  const found = publicClassOf(bindingFile);
  if (typeof found?.create !== "function" || wrapped.has(found)) return;
  wrapped.add(found);
  intercept(
    found,
    "create",
    (next) =>
      function (this: PublicClass, source, ...rest) {
        const site = shielded(SUBJECT, captureSite) ?? null;
        const creation = { source: ArrayBuffer.isView(source) ? source.buffer : source, site };
        creations.add(creation);
        return next.call(this, source, ...rest).then(
          (session) => {
            creations.delete(creation);
            shielded(SUBJECT, () => noteHandler(session, Object(rest.at(-1))));
            return session;
          },
          (error) => {
            creations.delete(creation);
            throw error;
          },
        );
      },
  );
  if (!mayHaveSessions) return;
  intercept(
    found.prototype,
    "run",
    (next) =>
      function (this: PublicSession, ...args) {
        shielded(SUBJECT, () => noteHandler(this, null));
        return next.apply(this, args);
      },
  );
}
