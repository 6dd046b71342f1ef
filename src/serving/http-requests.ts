// The requests that this thread's node:http and node:https servers take, through Node's diagnostics channel.
import type { IncomingMessage, Server, ServerResponse } from "node:http";
import { shielded } from "../adapters/faults.js";
import { intercept } from "../base/intercept.js";
import { Listeners, type Undo } from "../base/listeners.js";
import { RouteNames } from "./route-names.js";

const SUBJECT = "requests";

export interface HttpRequest {
  readonly route: string;
  /** It has failed if its status is 500 or more, or its connection closed before the whole answer was sent. */
  whenEnded(callback: (isFailed: boolean) => void): void;
  /** Has the server's handler, and the listeners of the request's body, called through `enter`. */
  handleInside(enter: <T>(body: () => T) => T): void;
}

interface Message {
  request: IncomingMessage;
  response: ServerResponse;
  server: Server;
}

type Enter = Parameters<HttpRequest["handleInside"]>[0];

const routes = new RouteNames();
const arriving = new Listeners();
const requests = new Listeners<[HttpRequest]>();
/** By connection: what ends each request whose answer waits for an earlier one. */
const pipelined = new WeakMap<object, Set<(isFailed: boolean) => void>>();
const wrappedServers = new WeakSet<Server>();
/** Node hands a request to its server straight after it has published it. */
let unhandled: { request: IncomingMessage; enter: Enter } | null = null;
let isSubscribed = false;

function wrapServer(server: Server): void {
  wrappedServers.add(server);
  intercept(
    server,
    "emit",
    (next) =>
      function (this: Server, ...args: [string, ...unknown[]]) {
        if (!unhandled || unhandled.request !== args[1]) return next.apply(this, args as never);
        const { enter } = unhandled;
        unhandled = null;
        return enter(() => next.apply(this, args as never));
      },
  );
}

/** The body's events come from the connection, whose async context is not the request's. */
function wrapRequest(request: IncomingMessage, enter: Enter): void {
  // Express changes the request's prototype after this.
  const own = Object.hasOwn(request, "emit") ? request.emit : null;
  const value = function (this: IncomingMessage, ...args: unknown[]) {
    return enter(() => (own ?? Object.getPrototypeOf(request).emit).apply(this, args));
  };
  Object.defineProperty(request, "emit", { value, writable: true, configurable: true });
}

function whenEnded({ request, response }: Message, callback: (isFailed: boolean) => void): void {
  let isOver = false;
  const end = (isFailed: boolean) => {
    if (isOver) return;
    isOver = true;
    shielded(SUBJECT, () => callback(isFailed));
  };
  response.on("finish", () => end(response.statusCode >= 500)).on("close", () => end(true));
  // While the connection sends an earlier answer, this one is not told if it closes.
  const { socket } = request;
  if (!(socket as { _httpMessage?: unknown })._httpMessage) return;
  const waiting = pipelined.get(socket) ?? new Set();
  if (!pipelined.has(socket)) socket.once("close", () => waiting.forEach((each) => void each(true)));
  pipelined.set(socket, waiting.add(end));
  response.once("socket", () => waiting.delete(end));
}

function announce(message: Message): void {
  const { request, server } = message;
  arriving.emit();
  if (requests.isEmpty) return;
  requests.emit({
    route: routes.nameOf(request.method ?? "", request.url ?? ""),
    whenEnded: (callback) => whenEnded(message, callback),
    handleInside(enter) {
      if (!wrappedServers.has(server)) wrapServer(server);
      wrapRequest(request, enter);
      unhandled = { request, enter };
    },
  });
}

function subscribe(): void {
  if (isSubscribed) return;
  isSubscribed = true;
  process
    .getBuiltinModule("node:diagnostics_channel")
    .subscribe("http.server.request.start", (message) => shielded(SUBJECT, () => announce(message as Message)));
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
