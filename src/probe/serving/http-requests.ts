// The requests that this thread's HTTP servers take.
import type { EventEmitter } from "node:events";
import type { Writable } from "node:stream";
import { nowMs } from "../../base/clock.js";
import { Listeners, type Undo } from "../../base/listeners.js";
import { shielded } from "../adapters/shielded.js";
import { type Answer, type Arrival, type Enter, REQUESTS } from "./arrival.js";
import { watchHttp1 } from "./http1-arrivals.js";
import { watchHttp2 } from "./http2-arrivals.js";
import { RequestRoute } from "./request-route.js";

/** Its times are by `nowMs`. */
export interface EndedRequest extends Answer {
  endMs: number;
  /** When the first piece of the answer was written. Null unless it was written in pieces, as a stream is. */
  firstByteMs: number | null;
}

export interface HttpRequest extends Pick<Arrival, "scheme" | "method"> {
  readonly route: Pick<RequestRoute, "name">;
  readonly startMs: number;
  readonly unreadMs: number | null;
  whenEnded(callback: (ended: EndedRequest) => void): void;
  /** Has the server's handler, and the listeners of the request's body, called through `enter`. */
  handleInside(enter: Enter): void;
}

type Method = (...args: unknown[]) => unknown;

const arriving = new Listeners();
const requests = new Listeners<[HttpRequest]>();
let isSubscribed = false;

/** For one request or answer alone. Express changes their prototypes after this, so the method is looked up at each call. */
function wrapMethod(target: object, key: string, around: (call: () => unknown) => unknown): void {
  const own = Object.hasOwn(target, key) ? (Reflect.get(target, key) as Method) : null;
  const value = function (this: object, ...args: unknown[]) {
    return around(() => (own ?? Object.getPrototypeOf(target)[key]).apply(this, args));
  };
  Object.defineProperty(target, key, { value, writable: true, configurable: true });
}

/** The body's events come from the connection, whose async context is not the request's. */
const wrapBody = (body: EventEmitter, enter: Enter) => wrapMethod(body, "emit", enter);

/** An answer that is written and ended in one go leaves as one piece, and is no stream. */
function whenStreamBegins(answer: Writable, callback: (ms: number) => void): void {
  let hasBegun = false;
  wrapMethod(answer, "write", (write) => {
    if (!hasBegun) {
      hasBegun = true;
      const ms = nowMs();
      void Promise.resolve().then(() => answer.writableEnded || callback(ms));
    }
    return write();
  });
}

function announce(arrival: Arrival): Enter | undefined {
  arriving.emit();
  if (requests.isEmpty) return undefined;
  let enterHandler: Enter | undefined;
  let firstByteMs: number | null = null;
  const route = new RequestRoute(arrival);
  const callbacks: ((ended: EndedRequest) => void)[] = [];
  whenStreamBegins(arrival.answer, (ms) => {
    firstByteMs = ms;
  });
  arrival.whenEnded(({ outcome, status }) => {
    if (callbacks.length === 0) return;
    const ended = { outcome, status, endMs: nowMs(), firstByteMs };
    shielded(REQUESTS, () => route.settle());
    for (const callback of callbacks.splice(0)) shielded(REQUESTS, () => callback(ended));
  });
  requests.emit({
    scheme: arrival.scheme,
    method: arrival.method,
    route,
    unreadMs: arrival.unreadMs(),
    startMs: nowMs(),
    whenEnded: (callback) => void callbacks.push(callback),
    handleInside(enter) {
      wrapBody(arrival.body, enter);
      enterHandler = enter;
    },
  });
  return enterHandler;
}

function subscribe(): void {
  if (isSubscribed) return;
  isSubscribed = true;
  watchHttp1(announce);
  watchHttp2(announce);
}

export function watchRequests(listener: (request: HttpRequest) => void): Undo {
  subscribe();
  return requests.add(listener);
}

/** Calls back once, early enough for a watch that it begins to get that request. */
export function beforeFirstRequest(callback: () => void): void {
  subscribe();
  const stopWaiting = arriving.add(() => {
    stopWaiting();
    callback();
  });
}
