// Requests by route, and the energy that the GPUs took while any was open.

import { OTHER_OUTCOMES, type Outcome, RouteTotals } from "../../figures/route-totals.js";
import type { RecordedServing } from "../../format/records.js";
import type { Core } from "../core.js";
import type { NoteCall } from "../recording/recording.js";
import { BusyTime } from "./busy-time.js";
import type { EndedRequest, HttpRequest } from "./http-requests.js";

interface Route {
  totals: RouteTotals;
  /** What records a single request, or its first byte. */
  notes: Partial<Record<Outcome | "firstByte", NoteCall | undefined>>;
}

function addTo(totals: RouteTotals, { startMs, unreadMs }: HttpRequest, ended: EndedRequest): void {
  totals.calls.add(startMs, ended.endMs, ended.outcome === "failed");
  totals.addOutcome(ended.outcome, 1);
  if (unreadMs !== null) totals.waits.add(startMs - unreadMs, startMs);
  if (ended.firstByteMs !== null) totals.firstByte.add(startMs, ended.firstByteMs);
}

export class RequestTotals {
  readonly busy: BusyTime;
  readonly #all = new RouteTotals();
  readonly #routes = new Map<string, Route>();

  constructor(
    private readonly core: Core,
    private readonly changed: () => void,
  ) {
    this.busy = new BusyTime(core);
  }

  add(request: HttpRequest): void {
    this.busy.open(request.startMs);
    request.whenEnded((ended) => {
      const route = this.#routeNamed(request.route.name);
      addTo(this.#all, request, ended);
      addTo(route.totals, request, ended);
      this.#record(route, request, ended);
      this.busy.addItems(1);
      this.busy.close(ended.endMs);
      this.changed();
    });
  }

  /** Null until a request has ended. */
  read(): RecordedServing["requests"] {
    const all = this.#all.figures();
    if (!all) return null;
    const routes = [...this.#routes].flatMap(([route, { totals }]) => {
      const figures = totals.figures();
      return figures ? { route, ...figures } : [];
    });
    return { ...all, joulesEach: this.busy.joulesEach(), routes };
  }

  #record({ notes }: Route, { route, startMs, unreadMs }: HttpRequest, ended: EndedRequest): void {
    const [{ recording }, { name }, { outcome, endMs, firstByteMs }] = [this.core, route, ended];
    notes[outcome] ??= recording?.addCallee({
      kind: "request",
      name,
      outcome: OTHER_OUTCOMES.find((other) => other === outcome),
    });
    notes[outcome]?.(startMs, endMs, unreadMs, outcome === "failed");
    if (firstByteMs === null) return;
    notes.firstByte ??= recording?.addCallee({ kind: "firstByte", name });
    notes.firstByte?.(startMs, firstByteMs, null, false);
  }

  #routeNamed(name: string): Route {
    const known = this.#routes.get(name);
    if (known) return known;
    const route = { totals: new RouteTotals(), notes: {} };
    this.#routes.set(name, route);
    return route;
  }
}
