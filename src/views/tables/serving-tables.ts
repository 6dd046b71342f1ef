// The tables of requests and of models.

import { formatCount, formatJoules, formatRate, formatSeconds } from "../../base/units.js";
import type { CallFigures } from "../../figures/call-totals.js";
import { estimated, type Figure, measured, unavailable } from "../../figures/figure.js";
import type { Requests } from "../../reader/model/whole-server.js";
import type { Report } from "../../reader/report.js";
import { languageTables } from "./language-tables.js";
import { gather, inThread, type ReportColumn, type ReportTable, table } from "./report-table.js";

const MAX_INPUTS = 3;
const ALL_ROUTES = "(all)";

type Calls = CallFigures & { cancelled?: number | undefined };

function callColumns<Row>(title: string, callsOf: (row: Row) => Calls | null, rows: Row[]) {
  const column = (title: string, key: keyof Calls, format: (value: number) => string): ReportColumn<Row> => ({
    title,
    figure(row) {
      const value = callsOf(row)?.[key];
      return value === undefined ? null : value === null ? unavailable("One call has no rate.") : measured(value);
    },
    format,
  });
  return [
    column(title, "count", formatCount),
    rows.some((row) => callsOf(row)?.failed) && column("Failed", "failed", formatCount),
    rows.some((row) => callsOf(row)?.cancelled) && column("Cancelled", "cancelled", formatCount),
    column("A second", "perSecond", formatRate),
    column("p50", "p50Seconds", formatSeconds),
    column("p95", "p95Seconds", formatSeconds),
    column("p99", "p99Seconds", formatSeconds),
  ];
}

type RouteLine = Omit<Requests, "routes" | "joulesEach"> & { label: string; joulesEach?: Figure };

export const UNREAD =
  "The wait in the kernel until Node read the request, in ticks of 1 to 10 ms. It is not in p50, p95 and p99, and clients see both.";
const UNREAD_UNKNOWN =
  "The wait until Node read the request is known only for HTTP/1 over TCP. It is not in p50, p95 and p99, so clients may see more.";

const unreadColumn = (title: string, key: "p50Seconds" | "p99Seconds"): ReportColumn<RouteLine> => ({
  title,
  figure: ({ waits }) => (waits ? estimated(waits[key], UNREAD) : unavailable(UNREAD_UNKNOWN)),
  // The kernel counts whole milliseconds.
  format: (seconds) => formatSeconds(Math.round(1000 * seconds) / 1000),
});

const linesOf = ({ routes, ...all }: Requests, thread = 0): RouteLine[] => [
  { ...all, label: inThread(routes.length === 1 && routes[0] ? routes[0].route : ALL_ROUTES, thread) },
  ...(routes.length === 1 ? [] : routes)
    .toSorted((a, b) => b.count - a.count)
    .map((each) => ({ ...each, label: `  ${each.route}` })),
];

const firstByteColumn = (title: string, key: "p50Seconds" | "p99Seconds"): ReportColumn<RouteLine> => ({
  title,
  figure: ({ firstByte }) => (firstByte ? measured(firstByte[key]) : null),
  format: formatSeconds,
});

function requestTable({ requests, processes, gpus }: Report): ReportTable {
  const [rows, process] = requests
    ? [linesOf(requests), false as const]
    : gather(processes, (each) => each.requests.flatMap((ofThread) => linesOf(ofThread, ofThread.thread)));
  const hasStreams = rows.some(({ firstByte }) => firstByte);
  return table<RouteLine>("Requests", rows, [
    process as ReportColumn<RouteLine> | false,
    { title: "Route", text: (row) => row.label },
    ...callColumns<RouteLine>("Requests", (row) => row, rows),
    hasStreams && firstByteColumn("First byte p50", "p50Seconds"),
    hasStreams && firstByteColumn("First byte p99", "p99Seconds"),
    unreadColumn("Unread p50", "p50Seconds"),
    unreadColumn("Unread p99", "p99Seconds"),
    gpus.length > 0 && { title: "Energy each", figure: (row) => row.joulesEach ?? null, format: formatJoules },
  ]);
}

function modelTables({ models }: Report): ReportTable[] {
  const rows = models.toSorted((a, b) => (b.runs?.seconds ?? 0) - (a.runs?.seconds ?? 0));
  type Row = (typeof rows)[number];
  const model = { title: "Model", text: (row: Row) => inThread(row.name, row.thread) };
  const time = (title: string, secondsOf: (row: Row) => number | undefined, whyNot = "") => ({
    title,
    figure(row: Row) {
      const seconds = secondsOf(row);
      return seconds === undefined ? unavailable<number>(whyNot) : measured(seconds);
    },
    format: formatSeconds,
  });
  const unseenWait = "The runtime's JavaScript is part of a bundle, so the job's own call was not seen.";
  const ran = rows.filter(({ runs }) => runs);
  const inputs = ran.flatMap((row) => {
    const listed = row.inputs.slice(0, MAX_INPUTS);
    const others = listed.reduce((rest, { runs }) => rest - runs, row.runs?.count ?? 0);
    return [...listed, ...(others > 0 ? [{ shapes: "(others)", runs: others }] : [])].map((each) => ({ row, ...each }));
  });
  return [
    table("Models", rows, [
      model,
      { title: "Provider", text: (row) => row.providers?.join(", ") ?? "not seen" },
      ...callColumns<Row>("Runs", (row) => row.runs, rows),
    ]),
    table("Event loop", ran, [
      model,
      time("Blocks the loop", (row) => row.runs?.seconds),
      time("At a stretch", (row) => row.longestBlockSeconds),
      time("Queue p50", (row) => row.waits?.p50Seconds, unseenWait),
      time("Queue p99", (row) => row.waits?.p99Seconds, unseenWait),
    ]),
    table("Inputs", inputs, [
      { title: "Model", text: ({ row }) => model.text(row) },
      { title: "Inputs", text: ({ shapes }) => shapes },
      { title: "Runs", figure: ({ runs }) => measured(runs), format: formatCount },
    ]),
  ];
}

export const servingTables = (report: Report) => [
  requestTable(report),
  ...languageTables(report.generations, report.gpus.length > 0),
  ...modelTables(report),
];
