// The report's tables and headline figures, described once for the terminal and the page.

import type { CardReport, ProcessReport, Report } from "../analysis/report.js";
import type { SectionFigures } from "../analysis/section-stats.js";
import {
  formatBytes,
  formatCount,
  formatJoules,
  formatLarge,
  formatPercent,
  formatSeconds,
  formatWatts,
} from "../base/units.js";
import { type Figure, mapFigure, measured, unavailable } from "../figures/figure.js";
import { figureColumns, treeLabels } from "../figures/section-totals.js";
import { formatSite } from "../stacks/call-site.js";

export type ReportColumn<Row> =
  | { title: string; text(row: Row): string }
  | { title: string; figure(row: Row): Figure; format(value: number): string };

export interface ReportTable<Row = unknown> {
  title: string;
  rows: Row[];
  columns: ReportColumn<Row>[];
}

const table = <Row>(title: string, rows: Row[], columns: (ReportColumn<Row> | false)[]): ReportTable =>
  ({ title, rows, columns: columns.filter((column) => column !== false) }) as ReportTable;

const known = (value: number | null, whyNot = ""): Figure => (value === null ? unavailable(whyNot) : measured(value));

export function describeState({ state, exit }: Pick<Report, "state" | "exit">): string {
  if (exit?.signal) return `killed by ${exit.signal}`;
  if (exit?.code) return `failed with exit code ${exit.code}`;
  return { finished: "finished", running: "still running", killed: "cut short" }[state];
}

export function headline({
  totals,
  durationSeconds,
}: Report): { title: string; figure: Figure; format(value: number): string }[] {
  return [
    { title: "Duration", figure: measured(durationSeconds), format: formatSeconds },
    { title: "CPU", figure: totals.cpuMeanPercent, format: formatPercent },
    { title: "Host memory", figure: totals.hostMemoryPeakBytes, format: formatBytes },
    { title: "Tensors", figure: totals.tensorPeakBytes, format: formatBytes },
    { title: "GPU utilization", figure: totals.utilizationMeanPercent, format: formatPercent },
    { title: "GPU memory", figure: totals.cardMemoryPeakBytes, format: formatBytes },
    { title: "Energy", figure: totals.energyJoules, format: formatJoules },
  ];
}

type Of<Row> = Row & { process: string };

function gather<Row>(processes: ProcessReport[], rowsOf: (process: ProcessReport) => Row[]) {
  const rows = processes.flatMap((process) =>
    rowsOf(process).map((row): Of<Row> => ({ ...row, process: process.label })),
  );
  const several = new Set(rows.map((row) => row.process)).size > 1;
  return [rows, several && { title: "Process", text: (row: Of<Row>) => row.process }] as const;
}

export function sectionTable(processes: ProcessReport[]): ReportTable {
  const [rows, process] = gather(processes, ({ sections }) => sections);
  const labels = treeLabels(rows);
  const time = (title: string, key: "meanSeconds" | "p50Seconds" | "p95Seconds") => ({
    title,
    figure: (row: SectionFigures) => mapFigure(row.totalSeconds, () => row[key] as number),
    format: formatSeconds,
  });
  // A column of nothing but n/a says less than the headline's reason does.
  const optional = (title: string, figure: (row: SectionFigures) => Figure, format: (value: number) => string) =>
    rows.some((row) => figure(row).value !== null) && { title, figure, format };
  return table("Sections", rows, [
    process,
    { title: "Section", text: (row) => `${labels.get(row)}${row.unfinished > 0 ? " (unfinished)" : ""}` },
    { title: "Count", figure: (row) => measured(row.count), format: formatCount },
    { title: "Total", figure: (row) => row.totalSeconds, format: formatSeconds },
    time("Mean", "meanSeconds"),
    time("p50", "p50Seconds"),
    time("p95", "p95Seconds"),
    ...figureColumns().map(({ title, figure, format }) => optional(title, figure, format)),
  ]);
}

export function opTable(processes: ProcessReport[], by: "kernel" | "layer"): ReportTable {
  const [rows, process] = gather(processes, ({ ops }) =>
    ops.filter(({ kernel }) => (kernel === null) === (by === "layer")),
  );
  return table(by === "kernel" ? "Ops" : "Layers", rows.some((row) => row[by] !== null) ? rows : [], [
    process,
    { title: by === "kernel" ? "Kernel" : "Layer", text: (row) => row[by] ?? "(no layer)" },
    { title: "Pass", text: (row) => row.phase },
    { title: "Section", text: (row) => row.section },
    { title: "Clock", text: (row) => row.timing },
    { title: "Calls", figure: (row) => measured(row.calls), format: formatCount },
    { title: "Time", figure: (row) => measured(row.seconds), format: formatSeconds },
    { title: "FLOPs", figure: (row) => known(row.flops, "The kernel has no formula."), format: formatLarge },
    { title: "Output", figure: (row) => measured(row.outputBytes), format: formatBytes },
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

export const rankTable = (processes: ProcessReport[]) =>
  table("Ranks", processes, [
    { title: "Process", text: (row) => row.label },
    { title: "Machine", text: (row) => row.host },
    {
      title: "Backend",
      text: ({ framework }) => (framework?.backend ? `${framework.backend}, ${framework.onGpu ? "GPU" : "CPU"}` : ""),
    },
    { title: "State", text: ({ state }) => describeState({ state, exit: null }) },
    { title: "Duration", figure: (row) => measured(row.durationSeconds), format: formatSeconds },
    { title: "CPU", figure: (row) => row.cpuMeanPercent, format: formatPercent },
    { title: "Host memory", figure: (row) => row.hostMemoryPeakBytes, format: formatBytes },
    { title: "Tensors", figure: (row) => row.tensorPeakBytes, format: formatBytes },
  ]);

export const cardTable = (gpus: CardReport[]) =>
  table("GPUs", gpus, [
    { title: "GPU", text: (row) => `${row.name} (${row.uuid.slice(0, 12)})` },
    { title: "Util", figure: (row) => row.utilizationMeanPercent, format: formatPercent },
    { title: "Card", figure: (row) => row.memoryUsedPeakBytes, format: formatBytes },
    { title: "Alloc", figure: (row) => row.allocatedPeakBytes, format: formatBytes },
    { title: "Power", figure: (row) => row.powerMeanWatts, format: formatWatts },
    { title: "Heat", figure: (row) => row.temperaturePeakCelsius, format: (celsius) => `${celsius} °C` },
    { title: "Energy", figure: (row) => row.energyJoules, format: formatJoules },
  ]);

/** On one line, with quotes where a word has spaces. */
export const commandOf = ({ command }: Report) =>
  command.map((word) => (/\s/.test(word) ? `'${word.trim().replace(/\s+/g, " ")}'` : word)).join(" ");
