// What a profiler follows with no change to the job: its models, and the requests that it serves.

import { after, nowMs } from "../../base/clock.js";
import type { Undo } from "../../base/listeners.js";
import { threads } from "../../base/package-files.js";
import { runCountOf } from "../../format/format.js";
import type { RecordedModel, RecordedServing } from "../../format/records.js";
import type { CopyWatch, ModelSession, SessionListener } from "../adapters/inference-types.js";
import { inferenceGap, watchFileCopies, watchSessions } from "../adapters/sessions.js";
import type { Core } from "../core.js";
import { whileAlive } from "../while-alive.js";
import { MessageWatch } from "./client-messages.js";
import { type HttpRequest, watchRequests } from "./http-requests.js";
import { sectionsOf } from "./model-sections.js";
import { ModelTotals } from "./model-totals.js";
import { RequestTotals } from "./request-totals.js";
import { Unreleased } from "./unreleased.js";

// The record is written ever less often. A server that ends by a signal leaves its later calls one by one.
const [MIN_PERIOD_MS, PERIOD_SHARE, MAX_PERIOD_MS] = [200, 0.01, 60_000];
const MAX_MODELS = 256;
// A worker is often terminated as soon as it has answered, so its first loads and runs are written at once.
const PROMPT_WRITES_OF_WORKER = 64;

const watches = new WeakMap<Core, ServingWatch>();

/** The listeners are made outside the class, so that they hold its profiler only weakly. */
const sectionListener = (held: WeakRef<Core>) => (session: ModelSession) => sectionsOf(held, session);
const requestListener = (held: WeakRef<RequestTotals>) => (request: HttpRequest) => held.deref()?.add(request);

export class ServingWatch {
  readonly #models = new Map<string, ModelTotals>();
  readonly #unreleased = new Unreleased();
  readonly #messages = new MessageWatch();
  readonly #startMs = nowMs();
  #copyWatches: CopyWatch[] = [];
  #fileCopies: RecordedServing["fileCopies"];
  #requests: RequestTotals | null = null;
  #cancelWrite: Undo | null = null;
  #isGapRecorded = false;
  #promptWritesLeft = threads().isMainThread ? 0 : PROMPT_WRITES_OF_WORKER;

  constructor(private readonly core: Core) {
    watches.set(core, this);
    if (core.runFolder !== null) {
      this.followRequests();
      core.on("stopping", this.#messages.start());
      this.#copyWatches = watchFileCopies();
      for (const { stop } of this.#copyWatches) core.on("stopping", stop);
      core.on(
        "stopping",
        watchSessions((session) => this.#totalsOf(session)),
      );
      core.on("status", () => !this.#isGapRecorded && inferenceGap() && this.#write());
      core.on("closing", () => {
        this.#requests?.busy.settle();
        this.#write();
      });
    }
    // Last, so that its sections are the closest around each call.
    whileAlive(core, watchSessions(sectionListener(new WeakRef(core))));
  }

  /** Only a profiler that records, or that serves metrics, has a use for requests. */
  followRequests(): RequestTotals {
    if (this.#requests) return this.#requests;
    this.#requests = new RequestTotals(this.core, () => this.#noteChange());
    whileAlive(this.core, watchRequests(requestListener(new WeakRef(this.#requests))));
    return this.#requests;
  }

  #totalsOf(session: ModelSession): SessionListener | undefined {
    const key = `${session.model}\0${session.providers}`;
    const hasRoom = this.#models.size < MAX_MODELS;
    const totals = this.#models.get(key) ?? new ModelTotals(session, hasRoom ? this.core.recording : null);
    if (hasRoom) this.#models.set(key, totals);
    const startMs = nowMs();
    let countRelease: Undo | undefined;
    return {
      afterLoad: (isLoaded) => {
        totals.addLoad(startMs, nowMs(), !isLoaded, session.site);
        if (isLoaded) countRelease = this.#unreleased.add("session", session, null);
        this.#noteChange();
      },
      afterRun: (run) => {
        if (run.outputs !== null || !inferenceGap()) {
          totals.addRun(run, session.describeInputs(run));
          for (const { bytes, whenFreed } of session.gpuBuffersOf?.(run) ?? [])
            whenFreed(this.#unreleased.add("gpuBuffer", { ...session, site: run.site }, bytes));
          this.#unreleased.noteWork();
        }
        this.#noteChange();
      },
      beforeDispose: () => {
        countRelease?.();
        this.#noteChange();
      },
    };
  }

  #noteChange(): void {
    if (this.core.runFolder === null) return;
    if (this.#promptWritesLeft > 0) {
      this.#promptWritesLeft--;
      this.#recordTotals();
    }
    if (this.#cancelWrite) return;
    const periodMs = Math.min(Math.max(PERIOD_SHARE * (nowMs() - this.#startMs), MIN_PERIOD_MS), MAX_PERIOD_MS);
    this.#cancelWrite = after(periodMs, () => this.#write());
  }

  #readFileCopies(models: RecordedModel[]): RecordedServing["fileCopies"] {
    const bytes = this.#copyWatches.reduce((sum, watch) => sum + watch.heldBytes(), 0);
    if (bytes > 0)
      this.#fileCopies = { bytes: Math.max(bytes, this.#fileCopies?.bytes ?? 0), runs: runCountOf(models) };
    return this.#fileCopies;
  }

  #write(): void {
    if (this.#cancelWrite && this.#models.size > 0) this.#messages.look();
    this.#cancelWrite?.();
    this.#cancelWrite = null;
    this.#recordTotals();
  }

  #recordTotals(): void {
    const models = [...this.#models.values()].map((totals) => totals.read());
    const [requests, gap] = [this.#requests?.read() ?? null, inferenceGap()];
    this.#isGapRecorded = gap !== null;
    const messageShare = Number(this.#messages.share.toFixed(3)) || undefined;
    if (models.length === 0 && !requests && !gap) return;
    const [leaks, fileCopies] = [this.#unreleased.leaks(), this.#readFileCopies(models)];
    this.core.record("serving", { models, requests, leaks, gap, messageShare, fileCopies });
  }
}

export const servingOf = (core: Core) => watches.get(core) as ServingWatch;
