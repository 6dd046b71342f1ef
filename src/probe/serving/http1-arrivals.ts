// The requests of node:http and node:https servers, from Node's diagnostics channel.
import type { IncomingMessage, Server, ServerResponse } from "node:http";
import { intercept } from "../../base/intercept.js";
import { shielded } from "../adapters/shielded.js";
import { native } from "../addon/load.js";
import { type Announce, type Answer, cutOff, type Enter, outcomeOfStatus, REQUESTS } from "./arrival.js";

interface Message {
  request: IncomingMessage;
  response: ServerResponse;
  server: Server;
}

/** By connection: what ends each request whose answer waits for an earlier one. */
const pipelined = new WeakMap<object, Set<() => void>>();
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

/** The server may have destroyed the answer with such an error of another connection, as a proxy does. */
function hasClientLeft({ request: { socket }, response }: Message): boolean {
  const { code } = (socket.errored ?? {}) as NodeJS.ErrnoException;
  return !response.errored && (socket.readableEnded || code === "ECONNRESET" || code === "EPIPE");
}

function whenEnded(message: Message, end: (answer: Answer) => void): void {
  const { request, response } = message;
  const endEarly = () => end(cutOff(response.headersSent ? response.statusCode : null, hasClientLeft(message)));
  response
    .on("finish", () => end({ outcome: outcomeOfStatus(response.statusCode), status: response.statusCode }))
    .on("close", () => shielded(REQUESTS, endEarly));
  // While the connection sends an earlier answer, this one is not told if it closes.
  const { socket } = request;
  if (!(socket as { _httpMessage?: unknown })._httpMessage) return;
  const waiting = pipelined.get(socket) ?? new Set();
  if (!pipelined.has(socket)) socket.once("close", () => waiting.forEach((each) => void shielded(REQUESTS, each)));
  pipelined.set(socket, waiting.add(endEarly));
  response.once("socket", () => waiting.delete(endEarly));
}

function unreadMsOf({ socket }: IncomingMessage): number | null {
  const descriptor = (socket as { _handle?: { fd?: number } })._handle?.fd;
  return typeof descriptor === "number" ? (native().addon?.msSinceData(descriptor) ?? null) : null;
}

function take(message: Message, announce: Announce): void {
  const { request, server } = message;
  const { method = "", url: target = "" } = request;
  const enter = announce({
    scheme: "encrypted" in request.socket ? "https" : "http",
    method,
    target,
    body: request,
    answer: message.response,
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
