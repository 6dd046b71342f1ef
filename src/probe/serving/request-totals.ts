// Requests by route, and the energy that the GPUs took while any was open.

import { nowMs } from "../../base/clock.js";
import { Listeners } from "../../base/listeners.js";
import { CallTotals } from "../../figures/call-totals.js";
import { mapFigure } from "../../figures/figure.js";
import { figuresOf } from "../../figures/summary.js";
import { Totals } from "../../figures/totals.js";
import type { RecordedServing } from "../../format/records.js";
import type { Core } from "../core.js";
import type { NoteCall } from "../recording/recording.js";
import type { Lap } from "../sections/lap.js";
import type { HttpRequest } from "./http-requests.js";

// Under unbroken load, the energy so far is added up this often.
const LAP_MS = 1000;

export class RequestTotals {
  readonly all = new CallTotals();
  readonly routes = new Map<string, CallTotals>();
  /** Of the stretches in which a request was open. Requests overlap, so their own energies would count it many times. Its count is that of the requests that ended in them. */
  readonly busy = new Totals();
  readonly routeAdded = new Listeners<[route: string, totals: CallTotals]>();
  /** The time before Node read a request: of all, and by route. */
  readonly #allWaits = new CallTotals();
  readonly #waits = new Map<string, CallTotals>();
  readonly #calls = new Map<string, NoteCall | undefined>();
  #openCount = 0;
  #endedInLap = 0;
  #lap: Lap | null = null;
  #lapStartMs = 0;

  constructor(
    private readonly core: Core,
    private readonly changed: () => void,
  ) {}

  add(request: HttpRequest): void {
    const startMs = nowMs();
    if (this.#openCount++ === 0) this.#nextLap(startMs);
    request.whenEnded((isFailed) => {
      const endMs = nowMs();
      this.all.add(startMs, endMs, isFailed);
      this.#endedInLap++;
      const route = request.route.name;
      this.#totalsOf(route).add(startMs, endMs, isFailed);
      this.#calls.get(route)?.(startMs, endMs, request.unreadMs, isFailed);
      this.#addWait(route, request.unreadMs, startMs);
      if (--this.#openCount === 0 || endMs - this.#lapStartMs >= LAP_MS) this.#nextLap(endMs);
      this.changed();
    });
  }

  /** For the end of the run: all energy so far counts in the next `read`. */
  settle(): void {
    this.#nextLap(nowMs());
    this.core.sampling.sampler.settle(true);
  }

  /** Null until a request has ended. */
  read(): RecordedServing["requests"] {
    const all = this.all.figures();
    if (!all) return null;
    this.#nextLap(nowMs());
    // The energy of the last second waits for the driver's samples, so the requests of that second are left out too.
    if (this.busy.count === 0) this.core.sampling.sampler.settle();
    else this.core.sampling.sampler.collect();
    const { energyJoules } = figuresOf(this.busy.reading(), this.core.conditions).gpu;
    const routes = [...this.routes].flatMap(([route, totals]) => {
      const figures = totals.figures();
      return figures ? { route, ...figures, waits: this.#waits.get(route)?.figures() ?? null } : [];
    });
    const joulesEach = mapFigure(energyJoules, (joules) => joules / (this.busy.count || 1));
    return { ...all, waits: this.#allWaits.figures(), joulesEach, routes };
  }

  #addWait(route: string, unreadMs: number | null, startMs: number): void {
    if (unreadMs === null) return;
    const ofRoute = this.#waits.get(route) ?? new CallTotals();
    this.#waits.set(route, ofRoute);
    for (const waits of [this.#allWaits, ofRoute]) waits.add(startMs - unreadMs, startMs);
  }

  #nextLap(ms: number): void {
    const count = this.#endedInLap;
    this.#endedInLap = 0;
    this.#lap?.end((reading) => {
      const { seconds } = reading;
      this.busy.add(reading, { minSeconds: seconds, maxSeconds: seconds, counts: count > 0 ? [[seconds, count]] : [] });
    });
    this.#lap = this.#openCount > 0 && this.core.conditions.devices.length > 0 ? this.core.beginLap() : null;
    this.#lapStartMs = ms;
  }

  #totalsOf(route: string): CallTotals {
    const known = this.routes.get(route);
    if (known) return known;
    const totals = new CallTotals();
    this.routes.set(route, totals);
    this.#calls.set(route, this.core.recording?.addCallee({ kind: "request", name: route }));
    this.routeAdded.emit(route, totals);
    return totals;
  }
}
