// Requests by route, and the energy that the GPUs took while any was open.

import { nowMs } from "../../base/clock.js";
import { Listeners } from "../../base/listeners.js";
import { CallTotals } from "../../figures/call-totals.js";
import type { RecordedServing } from "../../format/records.js";
import type { Core } from "../core.js";
import type { NoteCall } from "../recording/recording.js";
import { BusyTime } from "./busy-time.js";
import type { HttpRequest } from "./http-requests.js";

export class RequestTotals {
  readonly all = new CallTotals();
  readonly routes = new Map<string, CallTotals>();
  readonly busy: BusyTime;
  readonly routeAdded = new Listeners<[route: string, totals: CallTotals]>();
  /** The time before Node read a request: of all, and by route. */
  readonly #allWaits = new CallTotals();
  readonly #waits = new Map<string, CallTotals>();
  readonly #calls = new Map<string, NoteCall | undefined>();

  constructor(
    private readonly core: Core,
    private readonly changed: () => void,
  ) {
    this.busy = new BusyTime(core);
  }

  add(request: HttpRequest): void {
    const startMs = nowMs();
    this.busy.open(startMs);
    request.whenEnded((isFailed) => {
      const endMs = nowMs();
      this.all.add(startMs, endMs, isFailed);
      this.busy.addItems(1);
      const route = request.route.name;
      this.#totalsOf(route).add(startMs, endMs, isFailed);
      this.#calls.get(route)?.(startMs, endMs, request.unreadMs, isFailed);
      this.#addWait(route, request.unreadMs, startMs);
      this.busy.close(endMs);
      this.changed();
    });
  }

  /** Null until a request has ended. */
  read(): RecordedServing["requests"] {
    const all = this.all.figures();
    if (!all) return null;
    const routes = [...this.routes].flatMap(([route, totals]) => {
      const figures = totals.figures();
      return figures ? { route, ...figures, waits: this.#waits.get(route)?.figures() ?? null } : [];
    });
    return { ...all, waits: this.#allWaits.figures(), joulesEach: this.busy.joulesEach(), routes };
  }

  #addWait(route: string, unreadMs: number | null, startMs: number): void {
    if (unreadMs === null) return;
    const ofRoute = this.#waits.get(route) ?? new CallTotals();
    this.#waits.set(route, ofRoute);
    for (const waits of [this.#allWaits, ofRoute]) waits.add(startMs - unreadMs, startMs);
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
