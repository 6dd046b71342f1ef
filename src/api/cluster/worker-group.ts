// A group whose client lives in a worker, so that values go out and deadlines pass while training blocks this thread.
import type { MessagePort, Worker } from "node:worker_threads";
import { messageOf } from "../../base/errors.js";
import { stringifyExactly } from "../../base/exact-json.js";
import { type Logger, log } from "../../base/logger.js";
import { startWorker, threads } from "../../base/package-files.js";
import { printable } from "../../base/printable.js";
import {
  alone,
  type Gathered,
  type Group,
  gatheredFrom,
  type Reports,
  serializeValue,
  type WaitOptions,
} from "./group.js";
import type { Place } from "./topology.js";
import {
  clockMs,
  LINGER_MS,
  type MemberSettings,
  type NewMember,
  type Reply,
  type Request,
} from "./worker-messages.js";

// The worker keeps the deadlines. These cover a worker that is slow to start, or that has died.
const START_GRACE_MS = 10_000;
const GRACE_MS = 1000;
const POLL_EVERY_MS = 20;

let shared: { worker: Worker; groups: Set<WorkerGroup> } | null = null;

function startHost(): NonNullable<typeof shared> {
  const worker = startWorker("cluster-worker");
  const own = { worker, groups: new Set<WorkerGroup>() };
  worker.unref();
  worker.on("error", (error) => {
    if (shared === own) shared = null;
    for (const group of [...own.groups]) group.abandon(`its worker failed: ${messageOf(error)}.`);
  });
  shared = own;
  return own;
}

/** A job that ends without close() still gets the tables that were waiting for a missing rank. */
function finishReports(): void {
  for (const group of shared?.groups ?? []) if (group.awaitsReports) group.close();
}

export class WorkerGroup implements Group {
  readonly #host = shared ?? startHost();
  readonly #port: MessagePort;
  /** The callers that wait for a reply, by the round's number, or "join" or "close". */
  readonly #waiting = new Map<number | string, (reply: Reply | null) => void>();
  readonly #receivers = new Map<string, (texts: (string | null)[] | null) => void>();
  #rounds = 0;
  #reportStreams = 0;
  #linger: NodeJS.Timeout | undefined;
  #lastReportDone: (() => void) | undefined;
  #pollDueMs = 0;
  #closed = false;
  #closing: Promise<void> | undefined;

  constructor(
    readonly place: Place,
    private readonly settings: MemberSettings,
    private readonly logger: Logger | undefined,
  ) {
    const { port1, port2 } = new (threads().MessageChannel)();
    this.#port = port1.on("message", (reply: Reply) => this.#take(reply));
    port1.unref();
    if (this.#host.groups.size === 0) process.on("beforeExit", finishReports);
    this.#host.groups.add(this);
    this.#host.worker.postMessage({ settings, port: port2 } satisfies NewMember, [port2]);
  }

  get awaitsReports(): boolean {
    return this.#receivers.size > 0;
  }

  async join(): Promise<void> {
    const reply = await this.#await("join", this.settings.timeoutMs + START_GRACE_MS);
    if (reply?.type !== "refused") return;
    this.#release();
    throw new Error(`tensorglass: ${printable(reply.message)}`);
  }

  async gather<T>(value: T, { timeoutMs = this.settings.timeoutMs }: WaitOptions = {}): Promise<Gathered<T>> {
    const text = serializeValue(value);
    const round = this.#rounds++;
    this.#send({ type: "gather", round, text, deadline: clockMs() + timeoutMs });
    const reply = await this.#await(round, timeoutMs + GRACE_MS);
    return gatheredFrom(reply?.type === "gathered" ? reply.texts : alone(this.place, text));
  }

  openReports<T>(receive: (id: number, gathered: Gathered<T>) => void): Reports<T> {
    const stream = this.#reportStreams++;
    return {
      send: (id, value) => {
        if (this.#closed) return;
        const key = `${stream}:${id}`;
        this.#receivers.set(key, (texts) => texts && receive(id, gatheredFrom(texts)));
        // In a long outage the worker drops reports, and their receivers would stay for good.
        if (this.#receivers.size > 2048) this.#receivers.delete(this.#receivers.keys().next().value as string);
        this.#send({ type: "report", key, text: stringifyExactly(value) });
        this.#linger = this.#linger?.refresh() ?? setTimeout(() => this.#stopLingering(), LINGER_MS);
      },
      poll: () => {
        const now = clockMs();
        if (now < this.#pollDueMs) return;
        this.#pollDueMs = now + POLL_EVERY_MS;
        this.#drain();
      },
    };
  }

  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  abandon(cause: string): void {
    log(this.logger, "error", `[tensorglass] This rank goes on alone: ${cause}`);
    this.#release();
  }

  async #close(): Promise<void> {
    if (this.#linger) {
      this.#linger.refresh();
      await new Promise<void>((resolve) => {
        this.#lastReportDone = resolve;
      });
    }
    this.#send({ type: "close" });
    await this.#await("close", GRACE_MS);
    this.#release();
  }

  #release(): void {
    this.#closed = true;
    this.#port.close();
    for (const settle of [...this.#waiting.values()]) settle(null);
    this.#stopLingering();
    const host = this.#host;
    if (!host.groups.delete(this) || host.groups.size > 0) return;
    if (shared === host) shared = null;
    process.off("beforeExit", finishReports);
    host.worker.terminate();
  }

  #stopLingering(): void {
    clearTimeout(this.#linger);
    this.#linger = undefined;
    this.#lastReportDone?.();
  }

  #send(request: Request): void {
    if (!this.#closed) this.#port.postMessage(request);
  }

  /** Waits for a reply, or gives null at the limit. Its timer also keeps the process alive meanwhile. */
  #await(key: number | string, limitMs: number): Promise<Reply | null> {
    if (this.#closed) return Promise.resolve(null);
    return new Promise((resolve) => {
      const timer = setTimeout(() => {
        // After a long block, the timer fires before the answer that has been waiting.
        this.#drain();
        this.#waiting.get(key)?.(null);
      }, limitMs);
      this.#waiting.set(key, (reply) => {
        clearTimeout(timer);
        this.#waiting.delete(key);
        resolve(reply);
      });
    });
  }

  #drain(): void {
    const { receiveMessageOnPort } = threads();
    for (let next = receiveMessageOnPort(this.#port); next; next = receiveMessageOnPort(this.#port))
      this.#take(next.message);
  }

  #take(reply: Reply): void {
    if (reply.type === "log") {
      log(this.logger, reply.level, `[tensorglass] ${printable(reply.message)}`);
    } else if (reply.type === "reported") {
      this.#receivers.get(reply.key)?.(reply.texts);
      this.#receivers.delete(reply.key);
      if (this.#receivers.size === 0) this.#stopLingering();
    } else {
      this.#waiting.get(reply.type === "gathered" ? reply.round : reply.type === "closed" ? "close" : "join")?.(reply);
    }
  }
}
