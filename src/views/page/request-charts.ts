// The charts of a server's requests.
import { formatSeconds } from "../../base/units.js";
import type { ProcessModel } from "../../reader/model/process-model.js";
import { highestRow, Row } from "../../reader/model/series.js";
import { Traffic, TrafficRow } from "../../reader/model/traffic.js";
import { trafficByRouteOf, trafficOf } from "../../reader/model/whole-server.js";
import type { Chart, Line, Moment } from "./browser/data.js";
import { meanColumns, peakColumn, type Source } from "./columns.js";

const MAX_ROUTES = 6;
// Rows are made about a second long, and longer until they have this many requests on average. A short run still has `MIN_ROWS`.
const [ROW_SECONDS, ROW_REQUESTS, MIN_ROWS] = [0.5, 30, 32];
const MARGIN_ROWS = 12;

const [RATE, FAILED, LEFT, P50, P95, P99, UNREAD, MEAN] = [0, 1, 2, 3, 4, 5, 6, 7];

/** Where the page merges rows, a latency is the highest of them, so that no bad time is lost. */
const COLUMNS = {
  ...meanColumns("all", RATE),
  ...peakColumn("failed", FAILED),
  ...peakColumn("cancelled", LEFT),
  ...peakColumn("p50", P50),
  ...peakColumn("p95", P95),
  ...peakColumn("p99", P99),
  ...peakColumn("unread", UNREAD),
};

function toRow(row: TrafficRow): Row {
  const { start, end, count, failed, timed, unreadSeconds } = row;
  const [drawn, seconds] = [new Row(start, end), end - start];
  const times =
    timed > 0
      ? [...[0.5, 0.95, 0.99].map((share) => row.quantile(share) as number), unreadSeconds / timed, row.meanSeconds]
      : [];
  drawn.count = 1;
  [count / seconds, failed / seconds, Math.max(0, count - timed) / seconds, ...times].forEach((value, channel) => {
    drawn.include(channel, value, value, value, 1, drawn.start);
  });
  return drawn;
}

/** With a row of no requests for each pause. */
function rowsOf(fine: Traffic): Row[] {
  const { from, to } = fine;
  const count = fine.rows.reduce((sum, row) => sum + row.count, 0);
  const wanted = Math.max(ROW_SECONDS, (ROW_REQUESTS * (to - from)) / count);
  const { width, rows } = Traffic.merged([fine], Math.min((to - from) / MIN_ROWS / 2, wanted));
  const all = rows.flatMap((row, index) => {
    const pauseStart = rows[index - 1]?.end ?? row.start;
    const pause = Array.from(
      { length: Math.round((row.start - pauseStart) / width) },
      (_, at) => new TrafficRow(pauseStart + at * width, pauseStart + (at + 1) * width),
    );
    return [...pause, row];
  });
  if (all.length < 4) return all.map(toRow);
  // The first and the last row are only partly filled, and alone would show a false dip in the rate.
  const first = Object.assign(TrafficRow.of(all.slice(0, 2)), { start: from });
  const last = Object.assign(TrafficRow.of(all.slice(-2)), { end: to });
  return [first, ...all.slice(2, -2), last].map(toRow);
}

export class RequestCharts {
  readonly charts: Chart[] = [];
  readonly moments: Moment[] = [];
  readonly leftOutRoutes: string[] = [];

  /** It adds what they draw to `sources`. The routes in `named` are charted whatever their size. */
  constructor(
    servers: ProcessModel[],
    named: (string | null)[],
    private readonly sources: Map<string, Source>,
  ) {
    const rows = rowsOf(trafficOf(servers));
    if (rows.length < 2) return;
    sources.set("requests", { charted: { rows }, columns: COLUMNS });
    const highest = (channel: number) => rows.reduce((most, row) => Math.max(most, row.max(channel) ?? 0), 0);
    const line = (column: string, label = column): Line => ({ label, rows: "requests", column });
    const rates = [line("all"), line("failed"), ...(highest(LEFT) > 1e-9 ? [line("cancelled")] : [])];
    const unread = highest(UNREAD) > highest(P50) ? [{ ...line("unread", "unread, mean"), estimated: true }] : [];
    const times = [line("p50"), line("p95"), line("p99"), ...unread];
    this.charts.push(
      { id: "request-rate", title: "Requests a second", unit: "number", of: "samples", lines: rates },
      { id: "request-latency", title: "Latency", unit: "seconds", of: "samples", lines: times, whole: line("p99") },
    );
    this.#addRoutes(servers, named);
    this.#addMoment(rows, MEAN, (row) => `Slowest requests: mean ${formatSeconds(row.max(MEAN) as number)}`);
    this.#addMoment(rows, FAILED, () => "Most failures");
  }

  #addRoutes(servers: ProcessModel[], named: (string | null)[]): void {
    const routes = [...trafficByRouteOf(servers)]
      .map(([route, traffic]) => ({
        route,
        traffic,
        seconds: named.includes(route) ? Infinity : TrafficRow.of(traffic.rows).seconds,
      }))
      .sort((a, b) => b.seconds - a.seconds || 0);
    if (routes.length < 2) return;
    const lines = routes.slice(0, MAX_ROUTES).map(({ route, traffic }): Line => {
      const rows = `route ${route}`;
      this.sources.set(rows, { charted: { rows: rowsOf(traffic) }, columns: peakColumn("p95", P95) });
      return { label: route.slice(0, 200), rows, column: "p95" };
    });
    this.charts.push({ id: "route-latency", title: "p95 by route", unit: "seconds", of: "samples", lines });
    this.leftOutRoutes.push(...routes.slice(MAX_ROUTES).map(({ route }) => route));
  }

  #addMoment(rows: Row[], channel: number, labelOf: (row: Row) => string): void {
    const row = highestRow(rows, channel);
    if (!row?.max(channel)) return;
    const [first, last] = [rows[0], rows.at(-1)] as [Row, Row];
    const margin = MARGIN_ROWS * (row.end - row.start);
    const [from, to] = [Math.max(first.start, row.start - margin), Math.min(last.end, row.end + margin)];
    this.moments.push({ label: labelOf(row), from, to, at: (row.start + row.end) / 2 });
  }
}
