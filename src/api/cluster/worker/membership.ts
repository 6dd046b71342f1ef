// Who belongs to this launch. A live rank 0 hands out a random id for it, once to each rank, so nothing that
// an earlier launch left on the server is ever read.
import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { MemberSettings } from "../worker-messages.js";
import type { ServerLink } from "./server-link.js";

const PONG_WAIT_MS = 1000;
const HELLO_EVERY_MS = 1000;

export type Greeting =
  | { type: "ping" | "pong"; token: string }
  | { type: "hello"; token: string; rank: number; worldSize: number }
  | { type: "welcome"; token: string; launch: string; worldSize: number }
  | { type: "rootIsUp" };

export interface MembershipEvents {
  joined(launch: string): void;
  refused(message: string): void;
  /** Another process tried to join and was refused; this rank carries on. */
  complaint(message: string): void;
}

export class Membership {
  launch: string | null = null;
  readonly #token = randomUUID();
  readonly #tokensByRank = new Map<number, string>();
  #isUnique = false;
  #refused = false;
  #retry: NodeJS.Timeout | undefined;

  constructor(
    private readonly settings: MemberSettings,
    private readonly link: ServerLink,
    private readonly channelOf: (rank: number | "all") => string,
    private readonly events: MembershipEvents,
  ) {}

  /** Checks that no other process has this rank, then asks to join. It is called whenever the link comes up. */
  async begin(): Promise<void> {
    const { rank } = this.settings;
    if (!this.#isUnique) {
      // A second listener may be the connection of a machine that has died, so it must answer.
      const listeners = await this.#tell(rank, { type: "ping", token: this.#token });
      if (listeners === undefined) return;
      if (listeners > 1) await sleep(PONG_WAIT_MS);
      if (this.#refused) return;
      this.#isUnique = true;
    }
    if (rank !== 0) return this.#sayHello();
    if (!this.launch) this.#join(randomUUID());
    await this.#tell("all", { type: "rootIsUp" });
  }

  receive(message: Greeting): void {
    const { rank, worldSize, runId } = this.settings;
    const isOwn = "token" in message && message.token === this.#token;
    if (message.type === "rootIsUp") {
      this.#sayHello();
    } else if (message.type === "ping" && !isOwn) {
      this.#tell(rank, { type: "pong", token: message.token });
      if (this.#isUnique)
        this.events.complaint(`Another process tried to join run "${runId}" as rank ${rank}, and was refused.`);
    } else if (message.type === "pong" && isOwn) {
      this.#refuse(
        `another process is already rank ${rank} of run "${runId}". Give each process its own rank, and each job its own runId.`,
      );
    } else if (message.type === "hello") {
      this.#welcome(message);
    } else if (message.type === "welcome" && isOwn && !this.launch) {
      if (message.worldSize === worldSize) this.#join(message.launch);
      else this.#refuse(disagreement(rank, worldSize, message.worldSize));
    }
  }

  close(): void {
    this.#refused = true;
    clearTimeout(this.#retry);
  }

  #sayHello(): void {
    const { rank, worldSize } = this.settings;
    clearTimeout(this.#retry);
    if (this.launch || this.#refused || !this.#isUnique) return;
    this.#tell(0, { type: "hello", token: this.#token, rank, worldSize });
    this.#retry = setTimeout(() => this.#sayHello(), HELLO_EVERY_MS);
  }

  #welcome({ token, rank, worldSize }: Extract<Greeting, { type: "hello" }>): void {
    const own = this.settings.worldSize;
    // A rank that comes a second time is of the next launch, and must wait for that one's rank 0.
    if (!this.launch || (this.#tokensByRank.get(rank) ?? token) !== token) return;
    if (worldSize === own) this.#tokensByRank.set(rank, token);
    else this.events.complaint(`A process was refused: ${disagreement(rank, worldSize, own)}`);
    this.#tell(rank, { type: "welcome", token, launch: this.launch, worldSize: own });
  }

  #join(launch: string): void {
    this.launch = launch;
    clearTimeout(this.#retry);
    this.events.joined(launch);
  }

  #refuse(message: string): void {
    this.close();
    this.events.refused(message);
  }

  #tell(to: number | "all", message: Greeting) {
    return this.link.publish(this.channelOf(to), message);
  }
}

function disagreement(rank: number, size: number, rootSize: number): string {
  return `rank ${rank} has a world size of ${size}, and rank 0 one of ${rootSize}. Give every rank the same.`;
}
