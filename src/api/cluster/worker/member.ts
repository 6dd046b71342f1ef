// One rank's side of the protocol, in the worker.
import { createHash } from "node:crypto";
import type { MessagePort } from "node:worker_threads";
import { messageOf } from "../../../base/errors.js";
import { redactUrls } from "../../../base/redact.js";
import type { MemberSettings, Reply, Request } from "../worker-messages.js";
import { NAMESPACE } from "./access.js";
import { type Greeting, Membership } from "./membership.js";
import { ReportCollector } from "./report-collector.js";
import { Rounds } from "./rounds.js";
import { ServerLink } from "./server-link.js";

const MAX_UNSENT_REPORTS = 16;
// A frozen server takes reports without confirming them, and each is held in memory until it does.
const MAX_UNCONFIRMED_REPORTS = 1024;

type Notice =
  | Greeting
  | { type: "closed"; keys: string; round: number }
  | { type: "report"; keys: string; key: string; rank: number; text: string };

export class Member {
  readonly #prefix: string;
  readonly #link!: ServerLink;
  readonly #membership!: Membership;
  readonly #rounds!: Rounds;
  readonly #collector: ReportCollector;
  readonly #joinTimer: NodeJS.Timeout;
  readonly #complaints = new Set<string>();
  #unsent: { key: string; text: string }[] = [];
  #unconfirmedReports = 0;
  #joining = true;
  #stopped = false;
  #warned = false;
  #lastCause = "no answer";

  constructor(
    private readonly settings: MemberSettings,
    private readonly port: MessagePort,
  ) {
    // The braces keep a job's keys in one slot of a sharded server.
    this.#prefix = `${NAMESPACE}:1:{${createHash("sha256").update(settings.runId).digest("base64url").slice(0, 22)}}`;
    this.#collector = new ReportCollector(settings, (key, texts) => this.#reply({ type: "reported", key, texts }));
    this.#joinTimer = setTimeout(() => {
      this.#rounds.giveUpWaiting();
      this.#warnOfOutage();
      this.#endJoining({ type: "joined" });
    }, settings.timeoutMs);
    const channelOf = (rank: number | "all") => `${this.#prefix}:${rank}`;
    try {
      this.#link = new ServerLink(settings, `${this.#prefix}:check`, [channelOf("all"), channelOf(settings.rank)], {
        up: () => this.#membership.begin().then(() => this.#resume()),
        down: (cause) => {
          this.#lastCause = cause;
          if (!this.#joining) this.#warnOfOutage();
        },
        fatal: (cause) => this.#refuse(`the server at ${redactUrls(settings.url)} cannot be used: ${cause}`),
        message: (text) => this.#receive(text),
      });
    } catch (error) {
      this.#endJoining({ type: "refused", message: `the URL cannot be used: ${redactUrls(messageOf(error))}.` });
      return;
    }
    this.#membership = new Membership(settings, this.#link, channelOf, {
      joined: (launch) => {
        this.#rounds.keys = `${this.#prefix}:${launch}`;
        this.#endJoining({ type: "joined" });
        this.#resume();
      },
      refused: (message) => this.#refuse(message),
      complaint: (message) => {
        if (!this.#complaints.has(message)) this.#reply({ type: "log", level: "error", message });
        this.#complaints.add(message);
      },
    });
    this.#rounds = new Rounds(settings, this.#link, channelOf("all"), {
      done: (round, texts) => this.#reply({ type: "gathered", round, texts }),
      unanswered: () => this.#warnOfOutage(),
      answered: () => this.#noteRecovery(),
    });
    port.on("message", (request: Request) => this.#serve(request)).on("close", () => this.#stop());
  }

  #serve(request: Request): void {
    if (request.type === "close") {
      this.#stop();
      this.#reply({ type: "closed" });
    } else if (request.type === "gather") {
      this.#rounds.add(request);
      if (this.#stopped) this.#rounds.stop();
    } else if (this.settings.rank === 0) {
      this.#collector.add(request.key, 0, request.text);
    } else {
      this.#unsent = [...this.#unsent.slice(1 - MAX_UNSENT_REPORTS), request];
      this.#sendReports();
    }
  }

  #sendReports(): void {
    const { keys } = this.#rounds;
    if (!keys || !this.#link.isUp) return;
    for (const { key, text } of this.#unsent.splice(0, MAX_UNCONFIRMED_REPORTS - this.#unconfirmedReports)) {
      const notice: Notice = { type: "report", keys, key, rank: this.settings.rank, text };
      this.#unconfirmedReports++;
      this.#link.publish(`${this.#prefix}:0`, notice).then(() => {
        this.#unconfirmedReports--;
        this.#reply({ type: "reported", key, texts: null });
        this.#sendReports();
      });
    }
  }

  #receive(text: string): void {
    let notice: Notice;
    try {
      notice = JSON.parse(text) ?? {};
    } catch {
      return; // Another program has published on this channel.
    }
    if (notice.type !== "closed" && notice.type !== "report") this.#membership.receive(notice);
    else if (notice.keys !== this.#rounds.keys) return;
    else if (notice.type === "closed") this.#rounds.closed(notice.round);
    else this.#collector.add(notice.key, notice.rank, notice.text);
  }

  #resume(): void {
    if (!this.#rounds.keys || !this.#link.isUp) return;
    this.#noteRecovery();
    this.#rounds.resume();
    this.#sendReports();
  }

  #noteRecovery(): void {
    if (this.#warned) this.#reply({ type: "log", level: "info", message: "Gathering across ranks has resumed." });
    this.#warned = false;
  }

  #warnOfOutage(): void {
    if (this.#warned || this.#stopped) return;
    this.#warned = true;
    const { url, runId, rank } = this.settings;
    const problem =
      this.#link.isUp && !this.#rounds.keys
        ? `Rank 0 of run "${runId}" has not taken rank ${rank} in. Check that it runs, that all ranks have the same runId, and that this is no restart of one rank alone.`
        : `The server at ${redactUrls(url)} does not answer (${this.#lastCause}).`;
    this.#reply({
      type: "log",
      level: "warn",
      message: `${problem} Training goes on; until that changes, the other ranks are missing.`,
    });
  }

  #refuse(message: string): void {
    if (this.#stopped) return;
    if (this.#joining) this.#endJoining({ type: "refused", message });
    else this.#reply({ type: "log", level: "error", message: `This rank goes on alone: ${message}` });
    this.#stop();
  }

  #endJoining(reply: Reply): void {
    clearTimeout(this.#joinTimer);
    if (this.#joining) this.#reply(reply);
    this.#joining = false;
  }

  #stop(): void {
    this.#stopped = true;
    clearTimeout(this.#joinTimer);
    this.#collector.finishAll();
    this.#rounds.stop();
    this.#membership.close();
    this.#link.close();
  }

  #reply(reply: Reply): void {
    this.port.postMessage(reply);
  }
}
