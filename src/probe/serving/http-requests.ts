// The requests that this thread's HTTP servers take.
import type { EventEmitter } from "node:events";
import { Listeners, type Undo } from "../../base/listeners.js";
import { shielded } from "../adapters/shielded.js";
import { type Arrival, type Enter, REQUESTS } from "./arrival.js";
import { watchHttp1 } from "./http1-arrivals.js";
import { watchHttp2 } from "./http2-arrivals.js";
import { RequestRoute } from "./request-route.js";

export interface HttpRequest {
  readonly route: Pick<RequestRoute, "name">;
  readonly unreadMs: number | null;
  /** It has failed if its status is 500 or more, or it was cut off before the whole answer was sent. */
  whenEnded(callback: (isFailed: boolean) => void): void;
  /** Has the server's handler, and the listeners of the request's body, called through `enter`. */
  handleInside(enter: Enter): void;
}

const arriving = new Listeners();
const requests = new Listeners<[HttpRequest]>();
let isSubscribed = false;

/** The body's events come from the connection, whose async context is not the request's. */
function wrapBody(body: EventEmitter, enter: Enter): void {
  // Express changes the request's prototype after this.
  const own = Object.hasOwn(body, "emit") ? body.emit : null;
  const value = function (this: EventEmitter, ...args: unknown[]) {
    return enter(() => (own ?? Object.getPrototypeOf(body).emit).apply(this, args));
  };
  Object.defineProperty(body, "emit", { value, writable: true, configurable: true });
}

function announce(arrival: Arrival): Enter | undefined {
  arriving.emit();
  if (requests.isEmpty) return undefined;
  let enterHandler: Enter | undefined;
  const route = new RequestRoute(arrival);
  requests.emit({
    route,
    unreadMs: arrival.unreadMs(),
    whenEnded(callback) {
      let isOver = false;
      arrival.whenEnded((isFailed) => {
        if (isOver) return;
        isOver = true;
        shielded(REQUESTS, () => route.settle());
        shielded(REQUESTS, () => callback(isFailed));
      });
    },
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
