// The requests and the model calls of one file, one by one. They are ahead of its last `serving` record where its
// process was killed or still runs, and behind it only past the size limit.
import { plural } from "../../base/units.js";
import { type CallFigures, CallTotals } from "../../figures/call-totals.js";
import { doubt, unavailable } from "../../figures/figure.js";
import type { FieldsOf, RecordedModel, RecordedServing, RecordOf } from "../../format/records.js";

const MAX_CALLEES = 2000;
const MAX_SPANS = 4096;
const NOT_SUMMED = "The process had not yet added up the energy of its requests.";

class CallsAndWaits {
  readonly calls = new CallTotals();
  readonly waits = new CallTotals();

  add([, start, seconds, waitSeconds, failed]: FieldsOf<"calls">["rows"][number]): void {
    this.calls.add(1000 * start, 1000 * (start + seconds), failed > 0);
    if (waitSeconds !== null) this.waits.add(1000 * (start - waitSeconds), 1000 * start);
  }

  /** Null unless these are more than `known`. */
  beyond(known: { count: number } | null | undefined): (CallFigures & { waits: CallFigures | null }) | null {
    const figures = this.calls.figures();
    return figures && figures.count > (known?.count ?? 0) ? { ...figures, waits: this.waits.figures() } : null;
  }
}

export class StoredCalls {
  readonly #callees = new Map<number, FieldsOf<"callee"> & { totals: CallsAndWaits }>();
  readonly #requests = new CallsAndWaits();
  /** The latest times in which some request was open, oldest first. */
  readonly #spans: { start: number; end: number }[] = [];
  /** For how long at least one request was open. */
  servingSeconds = 0;

  add(record: RecordOf<"callee" | "calls">): void {
    if (record.type === "callee") {
      if (this.#callees.size < MAX_CALLEES) this.#callees.set(record.id, { ...record, totals: new CallsAndWaits() });
      return;
    }
    for (const row of record.rows) {
      const callee = this.#callees.get(row[0]);
      callee?.totals.add(row);
      if (callee?.kind !== "request") continue;
      this.#requests.add(row);
      this.#cover(row[1], row[1] + row[2]);
    }
  }

  /** `known` brought up to date. Undefined where there is nothing at all. */
  complete(known: RecordedServing | undefined): RecordedServing | undefined {
    const [requests, models] = [
      this.#completeRequests(known?.requests ?? null),
      this.#completeModels(known?.models ?? []),
    ];
    return known || requests || models.length > 0 ? { leaks: [], gap: null, ...known, requests, models } : undefined;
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
    const all = this.#requests.beyond(known);
    if (!all) return known;
    const routes = [...this.#callees.values()].flatMap(({ kind, name, totals }) => {
      const figures = kind === "request" && totals.beyond(null);
      return figures ? { route: name, ...figures } : [];
    });
    const earlier = known && `Of the first ${plural(known.count, "request")}.`;
    return { ...all, joulesEach: known ? doubt(known.joulesEach, earlier) : unavailable(NOT_SUMMED), routes };
  }

  #completeModels(known: RecordedModel[]): RecordedModel[] {
    const keyOf = ({ name, providers }: Pick<FieldsOf<"callee">, "name" | "providers">) => `${name}\0${providers}`;
    const models = new Map(known.map((model) => [keyOf(model), model]));
    for (const { kind, name, framework = "", providers = null, totals } of this.#callees.values()) {
      const blank = {
        name,
        framework,
        providers,
        loads: null,
        runs: null,
        waits: null,
        longestBlockSeconds: 0,
        inputs: [],
      };
      const model = models.get(keyOf(blank)) ?? blank;
      const later = kind !== "request" && totals.beyond(kind === "load" ? model.loads : model.runs);
      if (!later) continue;
      const { waits, ...figures } = later;
      const longestBlockSeconds = Math.max(model.longestBlockSeconds, figures.maxSeconds);
      models.set(keyOf(model), {
        ...model,
        ...(kind === "load" ? { loads: figures } : { runs: figures, waits, longestBlockSeconds }),
      });
    }
    return [...models.values()];
  }
}
