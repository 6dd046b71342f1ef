// Lets the processes of a cluster serve one port of metrics. The first to claim a socket that is named after the port leads:
// it serves, and asks the others for their counts. When it ends, another takes over where it left off.
import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { unixSeconds } from "../../base/clock.js";
import { parseExactly, stringifyExactly } from "../../base/exact-json.js";
import type { Counts } from "../../figures/live/counts.js";
import { type Entries, type Member, MemberCounts } from "./member-counts.js";

const ANSWER_MS = 500;
// The others have this long to join a new leader, whose counters would fall without them.
const JOINING_MS = 300;
const RETRY_MS = 50;

/** What a next leader has to add to the counts of the living. */
interface Legacy {
  unixSeconds: number;
  entries: Entries;
}

/** From a leader, `legacy` comes with each question. From another, it comes once, as it joins. */
interface Message {
  legacy?: Legacy | undefined;
  member?: Member;
}

export interface Endpoint {
  /** Rejects where the port is taken. */
  serve(read: () => Promise<Counts>): Promise<unknown>;
  read(isLeader: boolean): Member;
}

const send = (socket: Socket, message: Message) => socket.write(`${stringifyExactly(message)}\n`);

/** Resolves once the socket has closed. */
function listenTo(socket: Socket, take: (message: Message) => void): Promise<void> {
  const ignore = () => {};
  createInterface({ input: socket.on("error", ignore) })
    .on("error", ignore)
    .on("line", (line) => {
      try {
        take(parseExactly(line) as Message);
      } catch {
        socket.destroy();
      }
    });
  return new Promise((resolve) => socket.once("close", resolve));
}

class Leader {
  isServing = false;
  readonly #counts = new MemberCounts();
  readonly #followers = new Set<Socket>();
  /** What waits for the answer of each that has been asked. */
  readonly #asked = new Map<Socket, { promise: Promise<void>; resolve(): void }>();
  #inherited: Legacy | undefined;
  readonly #sinceUnixSeconds = unixSeconds();

  constructor(
    private readonly endpoint: Endpoint,
    legacy: Legacy | undefined,
  ) {
    this.#inherit(legacy);
  }

  async follow(socket: Socket): Promise<void> {
    this.#followers.add(socket);
    if (this.isServing) void this.#ask(socket);
    await listenTo(socket, ({ legacy, member }) => {
      this.#inherit(legacy);
      if (!member) return;
      this.#counts.update(socket, member);
      this.#settle(socket);
    });
    this.#followers.delete(socket);
    this.#settle(socket);
    this.#counts.retire(socket);
    if (this.isServing) await this.read();
  }

  async read(): Promise<Counts> {
    this.#counts.update(this, this.endpoint.read(true));
    await Promise.race([Promise.all([...this.#followers].map((each) => this.#ask(each))), sleep(ANSWER_MS)]);
    return this.#counts.all();
  }

  dismiss(): void {
    for (const socket of this.#followers) socket.destroy();
  }

  /** A process that is stopped is asked only once, and its last counts stand. */
  #ask(socket: Socket): Promise<void> {
    let asked = this.#asked.get(socket);
    if (!asked) {
      let resolve = () => {};
      const promise = new Promise<void>((settle) => {
        resolve = settle;
      });
      asked = { promise, resolve };
      this.#asked.set(socket, asked);
      send(socket, { legacy: { unixSeconds: unixSeconds(), entries: this.#counts.legacyOf(this) } });
    }
    return asked.promise;
  }

  #settle(socket: Socket): void {
    this.#asked.get(socket)?.resolve();
    this.#asked.delete(socket);
  }

  #inherit(legacy: Legacy | undefined): void {
    const isOfEarlierLeader = legacy && legacy.unixSeconds < this.#sinceUnixSeconds;
    if (!isOfEarlierLeader || legacy.unixSeconds <= (this.#inherited?.unixSeconds ?? 0)) return;
    this.#inherited = legacy;
    this.#counts.inherit(legacy.entries);
  }
}

/** False where another process leads. With no `name`, it leads alone. */
async function lead(name: string | null, endpoint: Endpoint, legacy: Legacy | undefined): Promise<boolean> {
  const leader = new Leader(endpoint, legacy);
  const claim = createServer((socket) => void leader.follow(socket));
  try {
    if (name) await once(claim.listen({ path: name, exclusive: true }), "listening");
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EADDRINUSE") return false;
    throw error;
  }
  try {
    if (legacy) await sleep(JOINING_MS);
    await endpoint.serve(() => leader.read());
  } catch (error) {
    claim.close();
    leader.dismiss();
    throw error;
  }
  leader.isServing = true;
  await leader.read();
  return true;
}

/** Resolves once the port is served, by this process or by another, and goes on from there. */
export function sharePort(name: string | null, endpoint: Endpoint): Promise<void> {
  return new Promise((resolve, reject) => {
    let legacy: Legacy | undefined;
    const join = async () => {
      try {
        if (await lead(name, endpoint, legacy)) return resolve();
      } catch (error) {
        // A leader that is ending may still hold the port.
        if (!legacy) return reject(error);
      }
      const socket = connect(name as string);
      send(socket, { legacy });
      await listenTo(socket, (message) => {
        ({ legacy } = message);
        send(socket, { member: endpoint.read(false) });
        resolve();
      });
      setTimeout(join, RETRY_MS);
    };
    void join();
  });
}
