// Tells whether clients send messages that are no HTTP/1 requests: over WebSocket, plain TCP, or one long gRPC stream.
// It only looks at counters, since a listener for a connection's data would change how that flows.
import type { Server, Socket } from "node:net";
import type { Undo } from "../../base/listeners.js";

/** Node takes its HTTP parser off a connection that is upgraded. */
const speaksHttp = (socket: Socket) => Boolean((socket as { parser?: unknown }).parser);

export class MessageWatch {
  /** The bytes that each accepted connection had read at the last look. */
  readonly #bytesRead = new Map<Socket, number>();
  readonly #secureServers = new WeakSet<Server>();
  #isStopped = false;
  #hasClosedWithNews = false;
  #looks = 0;
  #looksWithNews = 0;

  start(): Undo {
    const channels = process.getBuiltinModule("node:diagnostics_channel");
    const accept = (message: unknown) => this.#accept((message as { socket: Socket }).socket);
    channels.subscribe("net.server.socket", accept);
    return () => {
      this.#isStopped = true;
      channels.unsubscribe("net.server.socket", accept);
    };
  }

  /** Of the looks so far, those before which a client had sent something. */
  get share(): number {
    return this.#looksWithNews / (this.#looks || 1);
  }

  /** Call it after a stretch of work. */
  look(): void {
    let hasNews = this.#hasClosedWithNews;
    this.#hasClosedWithNews = false;
    for (const [socket, bytes] of this.#bytesRead) {
      hasNews ||= socket.bytesRead > bytes && !speaksHttp(socket);
      this.#bytesRead.set(socket, socket.bytesRead);
    }
    if (hasNews) this.#looksWithNews++;
    this.#looks++;
  }

  /** A TLS server speaks over another socket than the one that it has accepted. */
  #accept(socket: Socket): void {
    const { server } = socket as { server?: Server };
    if (!server || !("setSecureContext" in server)) this.#follow(socket);
    else if (!this.#secureServers.has(server)) {
      this.#secureServers.add(server);
      server.on("secureConnection", (secure: Socket) => this.#follow(secure));
    }
  }

  #follow(socket: Socket): void {
    if (socket.destroyed || this.#isStopped) return;
    const isHttp = speaksHttp(socket);
    this.#bytesRead.set(socket, 0);
    socket.once("close", () => {
      this.#hasClosedWithNews ||= !isHttp && socket.bytesRead > (this.#bytesRead.get(socket) as number);
      this.#bytesRead.delete(socket);
    });
  }
}
