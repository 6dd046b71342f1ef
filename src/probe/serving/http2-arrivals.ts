// The requests of node:http2 servers, gRPC's among them. Node 20 has no channel for them, so a server is found by its connections.
import type { Http2Server, IncomingHttpHeaders, ServerHttp2Stream } from "node:http2";
import { intercept } from "../../base/intercept.js";
import { shielded } from "../adapters/shielded.js";
import { type Announce, type Arrival, REQUESTS } from "./arrival.js";

// What gRPC maps to an HTTP status of 500 or more: unknown, deadline exceeded, unimplemented, internal, unavailable, data loss.
const GRPC_SERVER_FAULTS = new Set([2, 4, 12, 13, 14, 15]);
const GRPC_UNIMPLEMENTED = 12;

const wrappedServers = new WeakSet<Http2Server>();

const grpcStatusOf = ({ sentHeaders, sentTrailers }: ServerHttp2Stream) =>
  sentTrailers?.["grpc-status"] ?? sentHeaders?.["grpc-status"];

function hasFailed(stream: ServerHttp2Stream): boolean {
  const { sentHeaders, aborted, rstCode } = stream;
  const grpcStatus = grpcStatusOf(stream);
  if (grpcStatus !== undefined) return GRPC_SERVER_FAULTS.has(Number(grpcStatus));
  return !sentHeaders || aborted || rstCode !== 0 || Number(sentHeaders[":status"]) >= 500;
}

function arrivalOf(stream: ServerHttp2Stream, headers: IncomingHttpHeaders): Arrival {
  const { ":method": method = "", ":path": target = "" } = headers;
  return {
    // HTTP/2's parser lets any word through, and a client must not use up the names of routes.
    method: process.getBuiltinModule("node:http").METHODS.includes(method) ? method : "OTHER",
    target,
    body: stream,
    // The connection's last bytes may be another stream's.
    unreadMs: () => null,
    isNotFound: () =>
      Number(stream.sentHeaders?.[":status"]) === 404 || Number(grpcStatusOf(stream)) === GRPC_UNIMPLEMENTED,
    whenEnded: (end) => stream.on("close", () => shielded(REQUESTS, () => end(hasFailed(stream)))),
  };
}

function wrapServer(server: Http2Server, announce: Announce): void {
  wrappedServers.add(server);
  intercept(
    server,
    "emit",
    (next) =>
      function (this: Http2Server, ...args: [string, ...unknown[]]) {
        const [name, stream, headers] = args as [string, ServerHttp2Stream, IncomingHttpHeaders];
        const enter = name === "stream" ? shielded(REQUESTS, () => announce(arrivalOf(stream, headers))) : undefined;
        return enter ? enter(() => next.apply(this, args as never)) : next.apply(this, args as never);
      },
  );
}

export function watchHttp2(announce: Announce): void {
  process.getBuiltinModule("node:diagnostics_channel").subscribe("net.server.socket", (message) => {
    // Node does not export the classes of its HTTP/2 servers, and only they have this method.
    const { server } = (message as { socket: { server?: Http2Server } }).socket;
    if (typeof server?.updateSettings === "function" && !wrappedServers.has(server))
      shielded(REQUESTS, () => wrapServer(server, announce));
  });
}
