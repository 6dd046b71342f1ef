// The requests and the model calls of one file, one by one or as sums. They are ahead of its last `serving` record where
// its process was killed or still runs.
import { plural } from "../../base/units.js";
import type { CallGroup } from "../../figures/call-totals.js";
import { doubt, unavailable } from "../../figures/figure.js";
import { COARSE, Histogram } from "../../figures/histogram.js";
import { RouteTotals, wasLeft } from "../../figures/route-totals.js";
import type { FieldsOf, RecordedModel, RecordedServing, RecordedTimes, RecordOf } from "../../format/records.js";
import { Traffic } from "./traffic.js";

const MAX_CALLEES = 2000;
const MAX_SPANS = 4096;
const [ROWS_OF_ALL, ROWS_OF_A_ROUTE] = [4096, 512];
const NOT_SUMMED = "The process had not yet added up the energy of its requests.";

type Model = Pick<FieldsOf<"callee">, "name" | "providers">;

export const keyOfModel = ({ name, providers }: Model) => `${name}\0${providers ?? null}`;

export class StoredRoute extends RouteTotals {
  readonly traffic: Traffic;

  constructor(rows: number) {
    super();
    this.traffic = new Traffic(rows);
  }
}

export interface StoredModelCalls extends Pick<RecordedModel, "name" | "framework" | "providers"> {
  load: RouteTotals;
  run: RouteTotals;
}

/** `totals` are all those that its calls count in. */
type Callee = FieldsOf<"callee"> & { totals: RouteTotals[]; traffic: Traffic[] };

function groupOf(times: RecordedTimes, start: number, end: number, failed: number): CallGroup {
  const histogram = new Histogram(COARSE);
  histogram.addBuckets(times);
  const spread = { ...times, counts: histogram.list() };
  return { startMs: 1000 * start, endMs: 1000 * end, failed, seconds: times.seconds, spread };
}

/** Null unless `totals` has more calls than `known`. */
const beyond = (totals: RouteTotals, known: { count: number } | null) =>
  totals.calls.count > (known?.count ?? 0) ? totals.figures() : null;

export class StoredCalls {
  readonly requests = new StoredRoute(ROWS_OF_ALL);
  readonly routes = new Map<string, StoredRoute>();
  /** By `keyOfModel`. */
  readonly models = new Map<string, StoredModelCalls>();
  /** For how long at least one request was open. It ends with the single calls, as the sampled stacks do. */
  servingSeconds = 0;
  readonly #callees = new Map<number, Callee>();
  /** The latest times in which some request was open, oldest first. */
  readonly #spans: { start: number; end: number }[] = [];

  /** `offsetSeconds` is where the file's clock begins on the run's. */
  constructor(private readonly offsetSeconds = 0) {}

  add(record: RecordOf<"callee" | "calls" | "callSums">): void {
    if (record.type === "calls") for (const row of record.rows) this.#addCall(row);
    else if (record.type === "callSums") this.#addSums(record);
    else if (this.#callees.size < MAX_CALLEES) this.#callees.set(record.id, this.#calleeOf(record));
  }

  /** `known` brought up to date. Undefined where there is nothing at all. */
  complete(known: RecordedServing | undefined): RecordedServing | undefined {
    const [requests, models] = [
      this.#completeRequests(known?.requests ?? null),
      this.#completeModels(known?.models ?? []),
    ];
    return known || requests || models.length > 0 ? { leaks: [], gap: null, ...known, requests, models } : undefined;
  }

  #calleeOf(callee: FieldsOf<"callee">): Callee {
    const { kind, name, framework = "", providers = null } = callee;
    if (kind === "load" || kind === "run") {
      const key = keyOfModel(callee);
      const model = this.models.get(key) ?? {
        name,
        framework,
        providers,
        load: new RouteTotals(),
        run: new RouteTotals(),
      };
      this.models.set(key, model);
      return { ...callee, totals: [model[kind]], traffic: [] };
    }
    const route = this.routes.get(name) ?? new StoredRoute(ROWS_OF_A_ROUTE);
    this.routes.set(name, route);
    const totals = [this.requests, route];
    return { ...callee, totals, traffic: kind === "request" ? totals.map(({ traffic }) => traffic) : [] };
  }

  #addCall([id, t, seconds, waitSeconds, failed]: FieldsOf<"calls">["rows"][number]): void {
    const callee = this.#callees.get(id);
    if (!callee) return;
    const [start, end] = [t + this.offsetSeconds, t + this.offsetSeconds + seconds];
    for (const totals of callee.totals) {
      totals[callee.kind === "firstByte" ? "firstByte" : "calls"].add(1000 * start, 1000 * end, failed > 0);
      totals.addOutcome(callee.outcome, 1);
      if (waitSeconds !== null) totals.waits.add(1000 * (start - waitSeconds), 1000 * start);
    }
    for (const traffic of callee.traffic)
      traffic.addOne(end, wasLeft(callee.outcome) ? null : seconds, waitSeconds ?? 0, failed);
    if (callee.kind === "request") this.#cover(start, end);
  }

  #addSums({ t, overSeconds, rows }: RecordOf<"callSums">): void {
    const [start, end] = [t + this.offsetSeconds - overSeconds, t + this.offsetSeconds];
    for (const { callee: id, failed, times, waits } of rows) {
      const callee = this.#callees.get(id);
      if (!callee) continue;
      const count = times.counts.reduce((sum, each) => sum + each, 0);
      const [group, waited] = [groupOf(times, start, end, failed), waits && groupOf(waits, start, end, 0)];
      for (const totals of callee.totals) {
        totals[callee.kind === "firstByte" ? "firstByte" : "calls"].addGroup(group);
        totals.addOutcome(callee.outcome, count);
        if (waited) totals.waits.addGroup(waited);
      }
      const timed = wasLeft(callee.outcome)
        ? { timed: 0, seconds: 0, unreadSeconds: 0, times: { first: 0, counts: [] } }
        : { timed: count, seconds: times.seconds, unreadSeconds: waits?.seconds ?? 0, times };
      for (const traffic of callee.traffic) traffic.addMany(start, end, { count, failed, ...timed });
    }
  }

  /** Requests come in the order in which they end. */
  #cover(start: number, end: number): void {
    const span = { start, end };
    for (let last = this.#spans.at(-1); last && last.end >= span.start; last = this.#spans.at(-1)) {
      this.#spans.pop();
      this.servingSeconds -= last.end - last.start;
      [span.start, span.end] = [Math.min(span.start, last.start), Math.max(span.end, last.end)];
    }
    this.servingSeconds += span.end - span.start;
    // Older spans become one that is as long as they were together, which a very long request may still cover.
    if (this.#spans.push(span) < MAX_SPANS) return;
    const older = this.#spans.splice(0, MAX_SPANS / 2);
    const from = (older[0] as typeof span).start;
    this.#spans.unshift({ start: from, end: older.reduce((sum, each) => sum + each.end - each.start, from) });
  }

  #completeRequests(known: RecordedServing["requests"]): RecordedServing["requests"] {
    const all = beyond(this.requests, known);
    if (!all) return known;
    const routes = [...this.routes].flatMap(([route, totals]) => {
      const figures = totals.figures();
      return figures ? { route, ...figures } : [];
    });
    const earlier = known && `Of the first ${plural(known.count, "request")}.`;
    return { ...all, joulesEach: known ? doubt(known.joulesEach, earlier) : unavailable(NOT_SUMMED), routes };
  }

  #completeModels(known: RecordedModel[]): RecordedModel[] {
    const models = new Map(known.map((model) => [keyOfModel(model), model]));
    for (const [key, { load, run, ...named }] of this.models) {
      const blank = { ...named, loads: null, runs: null, waits: null, longestBlockSeconds: 0, inputs: [] };
      const model: RecordedModel = { ...(models.get(key) ?? blank) };
      if (beyond(load, model.loads)) model.loads = load.calls.figures();
      if (beyond(run, model.runs)) {
        [model.runs, model.waits] = [run.calls.figures(), run.waits.figures()];
        model.longestBlockSeconds = Math.max(model.longestBlockSeconds, model.runs?.maxSeconds ?? 0);
      }
      if (models.has(key) || model.loads || model.runs) models.set(key, model);
    }
    return [...models.values()];
  }
}
