// Thins the processes to what a page can hold. Around each moment that matters it keeps the rows as they were recorded.
import type { Where } from "../../reader/checks/locate.js";
import type { ProcessModel } from "../../reader/model/process-model.js";
import { CHART_ROWS } from "../../reader/model/process-totals.js";
import { keptRowsOf, type RowsOf, rereadRows, rowsBetween } from "../../reader/model/range.js";
import type { RunModel } from "../../reader/model/run-model.js";
import { thin } from "../../reader/model/series.js";
import { frontOf } from "../../reader/model/whole-server.js";
import { type Detail, type Moment, type PageData, type Rows, STEPS, type View } from "./browser/data.js";
import { describeLeftOut, ProcessCharts } from "./charts.js";
import { encodeRows, encodeSteps } from "./columns.js";
import { flameGraphsOf } from "./flame-data.js";
import { momentsOf } from "./key-moments.js";
import { streamLanesOf } from "./stream-lanes.js";

const OFFLINE = { rows: CHART_ROWS, bytes: 2_200_000, detailBytes: 1_500_000 };
// A served page fetches what it needs of detail, and is sent anew every second.
const SERVED = { rows: 512, bytes: 1_000_000, detailBytes: 0 };
const MIN_ROWS = 16;
const [MOMENT_ROWS, SURROUNDING_ROWS, FETCHED_ROWS] = [256, 512, 2048];
const OPERATIONS_A_ROW = 8;
const MIN_FLAME_SHARE = 0.002;

/** Has the model keep the rows of all that the findings name. */
function chartsOf(model: RunModel, named: Where[]): ProcessCharts[] {
  const names = named.flatMap(({ section, metric }) => [section ?? [], metric ?? []].flat());
  const isWanted = ({ label, totals }: ProcessModel) =>
    totals.isCharted || named.some(({ process }) => process === label);
  model.chart(model.processes.filter(isWanted).map((process) => ({ process, names })));
  const front = frontOf(model.processes);
  const placeOf = (process: ProcessModel) => (process.isLauncher ? (process === front ? -1 : 1) : 0);
  return model.processes
    .filter(({ totals }) => totals.isCharted)
    .sort((a, b) => placeOf(a) - placeOf(b))
    .map(
      (process) => new ProcessCharts(process, named, process === front && front.isLauncher ? model.ranks : [process]),
    );
}

function encodeAll({ sources, steps }: ProcessCharts, rowsOf: RowsOf, limit: number): Record<string, Rows> {
  const all = [...sources].map(([key, { charted, columns }]) => [
    key,
    encodeRows(thin(rowsOf(charted), limit), columns),
  ]);
  return { ...Object.fromEntries(all), [STEPS]: encodeSteps(steps, rowsOf, limit) };
}

function viewOf(charts: ProcessCharts, moments: Moment[], uncharted: string[], limit: number): View {
  const { process } = charts;
  const streams = streamLanesOf(process, OPERATIONS_A_ROW * Math.max(limit, SERVED.rows));
  return {
    label: process.label,
    isRank: !process.isLauncher,
    isRunning: process.state === "running",
    end: process.end,
    gaps: charts.gaps,
    leftOut: [...uncharted, ...charts.leftOut, ...streams.leftOut],
    charts: charts.charts,
    lanes: [...charts.lanes, ...streams.lanes],
    rows: { ...encodeAll(charts, keptRowsOf(process), limit), ...streams.rows },
    details: [],
    moments,
    flames: flameGraphsOf(process, charts.named, Math.max(MIN_FLAME_SHARE, 2 / limit)),
  };
}

/** With only those rows that are finer than what `view` has there. */
function detailOf(
  charts: ProcessCharts,
  view: View | null,
  wanted: Pick<Detail, "from" | "to">,
  limit: number,
): Detail {
  const { process, steps } = charts;
  const [from, to] = [wanted.from, wanted.to];
  const kept: RowsOf = (charted) => rowsBetween(keptRowsOf(process)(charted), from, to);
  const rows = encodeAll(charts, rereadRows(process, from, to, limit) ?? kept, limit);
  const counted = steps.countableFrom(from) < from && rereadRows(process, steps.countableFrom(from), to, CHART_ROWS);
  if (counted) rows[STEPS] = encodeSteps(steps, counted, CHART_ROWS);
  const isFiner = ([key, { start }]: [string, Rows]) => {
    const coarse = view?.rows[key];
    const within = coarse?.start.filter((each, at) => each <= to && each + (coarse.seconds[at] as number) >= from);
    return start.length > (within?.length ?? 0);
  };
  return { from, to, rows: Object.fromEntries(Object.entries(rows).filter(isFiner)) };
}

/** A merged sample has its spike's value for all its length, so those beside a moment are replaced whole. */
function mergedSamplesAround({ rows: { samples } }: View, { from, to }: Moment): Pick<Detail, "from" | "to"> {
  const starts = samples?.start ?? [];
  const [first, last] = [starts.findLastIndex((start) => start <= from), starts.findLastIndex((start) => start <= to)];
  return { from: Math.min(from, starts[Math.max(0, first - 1)] ?? from), to: Math.max(to, starts[last + 2] ?? to) };
}

/** Each process gets its first moment before any gets its second, and all moments come before their surroundings. */
function addDetails(all: { charts: ProcessCharts; view: View; moments: Moment[] }[], bytes: number): void {
  const turns = all
    .filter(({ view }) => Object.values(view.rows).some(({ count }) => count))
    .flatMap((each) => each.moments.map((moment, place) => ({ ...each, moment, place })))
    .sort((a, b) => a.place - b.place);
  let left = bytes;
  for (const limit of [MOMENT_ROWS, SURROUNDING_ROWS]) {
    const done: { view: View; from: number; to: number }[] = [];
    for (const { charts, view, moment } of turns) {
      const { from, to } = limit === MOMENT_ROWS ? moment : mergedSamplesAround(view, moment);
      if (left <= 0 || done.some((each) => each.view === view && each.from <= from && each.to >= to)) continue;
      const detail = detailOf(charts, view, { from, to }, limit);
      done.push({ view, from, to });
      left -= JSON.stringify(detail).length;
      if (left > 0) view.details.push(detail);
    }
  }
}

/** `named` is where the run's findings are. Ranks come before launchers, unless a launcher has the requests of several. */
export function pageDataOf(model: RunModel, named: Where[], isServed = false): PageData {
  const budget = isServed ? SERVED : OFFLINE;
  const charted = chartsOf(model, named).map((charts) => ({ charts, moments: momentsOf(charts, named) }));
  const others = model.ranks.filter(({ totals }) => !totals.isCharted).map(({ label }) => label);
  const uncharted = describeLeftOut("rank", others);
  for (let limit = budget.rows; ; limit /= 2) {
    const all = charted.map((each) => ({ ...each, view: viewOf(each.charts, each.moments, uncharted, limit) }));
    const views = all.map(({ view }) => view);
    if (limit > MIN_ROWS && JSON.stringify(views).length > budget.bytes) continue;
    addDetails(all, budget.detailBytes);
    return { seconds: model.seconds, views };
  }
}

/** For a served page that has been zoomed. Null where no process has that label. */
export function fetchedDetailOf(
  model: RunModel,
  named: Where[],
  label: string,
  from: number,
  to: number,
): Detail | null {
  const charts = chartsOf(model, named).find(({ process }) => process.label === label);
  return charts ? detailOf(charts, null, { from, to }, FETCHED_ROWS) : null;
}
