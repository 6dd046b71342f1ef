// The report's tables of the job's own lines: hotspots, transfers and leaks.
import { formatShortSite, formatSite } from "../../base/sources/site.js";
import { formatBytes, formatCount, formatSeconds } from "../../base/units.js";
import { estimated, measured } from "../../figures/figure.js";
import type { ProcessReport } from "../../reader/process-report.js";
import { gather, type ReportTable, table } from "./report-table.js";

const SAMPLED = "From sampled stacks.";
const PARTLY_TRACED = "Only a sample of the short transfers had its line traced.";

export function hotspotTable(processes: ProcessReport[]): ReportTable {
  const [rows, process] = gather(processes, ({ hotspots }) => hotspots ?? []);
  const time = (title: string, key: "seconds" | "librarySeconds" | "nativeSeconds") => ({
    title,
    figure: (row: (typeof rows)[number]) => (row[key] > 0 ? estimated(row[key], SAMPLED) : null),
    format: formatSeconds,
  });
  return table(
    "Hotspots",
    rows.toSorted((a, b) => b.seconds - a.seconds),
    [
      process,
      { title: "Function", text: (row) => row.name },
      { title: "Line", text: formatShortSite },
      {
        title: "Section",
        text: ({ path, thread }) => [thread > 0 && `worker ${thread}`, path].filter(Boolean).join(": "),
      },
      time("Time", "seconds"),
      time("In libraries", "librarySeconds"),
      time("Native", "nativeSeconds"),
    ],
  );
}

export function transferTable(processes: ProcessReport[]): ReportTable {
  const [rows, process] = gather(processes, ({ transfers }) => transfers);
  const figureOf = (key: "calls" | "seconds" | "bytes") => (row: (typeof rows)[number]) =>
    row.untracedCalls ? estimated(row[key], PARTLY_TRACED) : measured(row[key]);
  return table("Transfers", rows, [
    process,
    { title: "Call", text: (row) => row.name },
    { title: "Line", text: ({ site }) => (site ? formatSite(site) : "in tfjs, or not traced") },
    { title: "Calls", figure: figureOf("calls"), format: formatCount },
    { title: "Time", figure: figureOf("seconds"), format: formatSeconds },
    { title: "Bytes", figure: figureOf("bytes"), format: formatBytes },
  ]);
}

export function leakTable(processes: ProcessReport[]): ReportTable {
  const [rows, process] = gather(processes, ({ leaks }) => leaks);
  return table("Leaks", rows, [
    process,
    { title: "Line", text: ({ sites: [site] }) => (site ? formatSite(site) : "not traced") },
    { title: "Section", text: (row) => row.path },
    { title: "Each repeat", figure: (row) => measured(row.bytesPerStep), format: formatBytes },
    {
      title: "Tensors",
      figure: (row) => measured(row.tensorsPerStep),
      format: (count) => String(Number(count.toPrecision(2))),
    },
    { title: "Grown", figure: (row) => measured(row.grownBytes), format: formatBytes },
    { title: "Repeats left", figure: (row) => row.stepsLeft, format: formatCount },
  ]);
}
