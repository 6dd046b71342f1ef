// The requests of node:http and node:https servers, from Node's diagnostics channel.
import type { IncomingMessage, Server, ServerResponse } from "node:http";
import { intercept } from "../../base/intercept.js";
import { shielded } from "../adapters/shielded.js";
import { native } from "../addon/load.js";
import { type Announce, type Enter, REQUESTS } from "./arrival.js";

interface Message {
  request: IncomingMessage;
  response: ServerResponse;
  server: Server;
}

/** By connection: what ends each request whose answer waits for an earlier one. */
const pipelined = new WeakMap<object, Set<(isFailed: boolean) => void>>();
const wrappedServers = new WeakSet<Server>();
/** Node hands a request to its server straight after it has published it. */
let unhandled: { request: IncomingMessage; enter: Enter } | null = null;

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

function whenEnded({ request, response }: Message, end: (isFailed: boolean) => void): void {
  response.on("finish", () => end(response.statusCode >= 500)).on("close", () => end(true));
  // While the connection sends an earlier answer, this one is not told if it closes.
  const { socket } = request;
  if (!(socket as { _httpMessage?: unknown })._httpMessage) return;
  const waiting = pipelined.get(socket) ?? new Set();
  if (!pipelined.has(socket)) socket.once("close", () => waiting.forEach((each) => void each(true)));
  pipelined.set(socket, waiting.add(end));
  response.once("socket", () => waiting.delete(end));
}

function unreadMsOf({ socket }: IncomingMessage): number | null {
  const descriptor = (socket as { _handle?: { fd?: number } })._handle?.fd;
  return typeof descriptor === "number" ? (native().addon?.msSinceData(descriptor) ?? null) : null;
}

function take(message: Message, announce: Announce): void {
  const { request, server } = message;
  const { method = "", url: target = "" } = request;
  const enter = announce({
    method,
    target,
    body: request,
    unreadMs: () => unreadMsOf(request),
    isNotFound: () => message.response.statusCode === 404,
    whenEnded: (end) => whenEnded(message, end),
  });
  if (!enter) return;
  if (!wrappedServers.has(server)) wrapServer(server);
  unhandled = { request, enter };
}

export function watchHttp1(announce: Announce): void {
  process
    .getBuiltinModule("node:diagnostics_channel")
    .subscribe("http.server.request.start", (message) => shielded(REQUESTS, () => take(message as Message, announce)));
}
