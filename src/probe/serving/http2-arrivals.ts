// The requests of node:http2 servers, gRPC's among them. Node 20 has no channel for them, so a server is found by its connections.
import type { Http2Server, IncomingHttpHeaders, ServerHttp2Stream } from "node:http2";
import { intercept } from "../../base/intercept.js";
import { shielded } from "../adapters/shielded.js";
import { type Announce, type Answer, type Arrival, cutOff, outcomeOfStatus, REQUESTS } from "./arrival.js";

// What gRPC maps to an HTTP status of 500 or more: unknown, deadline exceeded, unimplemented, internal, unavailable, data loss.
const GRPC_SERVER_FAULTS = new Set([2, 4, 12, 13, 14, 15]);
const [GRPC_CANCELLED, GRPC_UNIMPLEMENTED] = [1, 12];
// HTTP/2's codes for resetting a stream. Node also gives the second to the streams of a connection that has closed.
const [NO_ERROR, CANCEL] = [0, 8];

const wrappedServers = new WeakSet<Http2Server>();

const grpcStatusOf = ({ sentHeaders, sentTrailers }: ServerHttp2Stream) =>
  sentTrailers?.["grpc-status"] ?? sentHeaders?.["grpc-status"];

function answerOf(stream: ServerHttp2Stream, wasResetByClient: boolean): Answer {
  const { sentHeaders, aborted, rstCode } = stream;
  const status = sentHeaders ? Number(sentHeaders[":status"]) : null;
  const grpcStatus = Number(grpcStatusOf(stream));
  if (GRPC_SERVER_FAULTS.has(grpcStatus)) return { outcome: "failed", status };
  if (grpcStatus === GRPC_CANCELLED) return cutOff(status, true);
  if (grpcStatus >= 0) return { outcome: grpcStatus === 0 ? "answered" : "rejected", status };
  if (status === null || aborted || rstCode !== NO_ERROR) return cutOff(status, rstCode === CANCEL || wasResetByClient);
  return { outcome: outcomeOfStatus(status), status };
}

function whenEnded(stream: ServerHttp2Stream, end: (answer: Answer) => void): void {
  let wasResetByClient = false;
  // A stream that the server ends early is destroyed by the time that it tells of it.
  stream.on("aborted", () => {
    wasResetByClient = !stream.destroyed && stream.rstCode === NO_ERROR;
  });
  stream.on("close", () => shielded(REQUESTS, () => end(answerOf(stream, wasResetByClient))));
}

function arrivalOf(stream: ServerHttp2Stream, headers: IncomingHttpHeaders): Arrival {
  const { ":method": method = "", ":path": target = "" } = headers;
  return {
    scheme: stream.session?.encrypted ? "https" : "http",
    // HTTP/2's parser lets any word through, and a client must not use up the names of routes.
    method: process.getBuiltinModule("node:http").METHODS.includes(method) ? method : "OTHER",
    target,
    body: stream,
    answer: stream,
    // The connection's last bytes may be another stream's.
    unreadMs: () => null,
    isNotFound: () =>
      Number(stream.sentHeaders?.[":status"]) === 404 || Number(grpcStatusOf(stream)) === GRPC_UNIMPLEMENTED,
    whenEnded: (end) => whenEnded(stream, end),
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
