// All ended sections of each path, as data and as a table.

import { formatBytes, formatCount, formatJoules, formatPercent, formatSeconds } from "../base/units.js";
import { type Figure, mapFigure } from "../figures/figure.js";
import { type Column, figureColumn, formatTable } from "../figures/table.js";
import type { Meter } from "./meter.js";
import type { Path } from "./paths.js";
import { type Summary, summarize } from "./summary.js";

/** The figures are those of the sections taken as one: summed, averaged over time, or the highest. */
export interface SectionTotals extends Omit<Summary, "kind" | "path" | "durationSeconds"> {
  kind: "sectionTotals";
  path: string;
  name: string;
  /** 0 at the top level. */
  depth: number;
  count: number;
  totalSeconds: Summary["durationSeconds"];
  meanSeconds: number;
  minSeconds: number;
  /** The quantiles are within 0.8%. */
  p50Seconds: number;
  p95Seconds: number;
  p99Seconds: number;
  maxSeconds: number;
}

export function readTotals(meter: Meter, paths: Path[]): SectionTotals[] {
  return paths.flatMap(({ id, text, name, depth }) => {
    const totals = meter.sampler.totals(id);
    if (!totals) return [];
    const { reading, ...durations } = totals;
    const { durationSeconds, ...summary } = summarize(text, reading, meter.conditions);
    const mean = durationSeconds.value / totals.count;
    return {
      ...summary,
      ...durations,
      kind: "sectionTotals",
      path: text,
      name,
      depth,
      totalSeconds: durationSeconds,
      meanSeconds: mean,
    };
  });
}

/** Indented under its parent, or by its whole path where the parent has no row because it is still open. */
export function treeLabels(rows: readonly { path: string; name: string; depth: number }[]): Map<object, string> {
  const indents = new Map<string, number>();
  return new Map(
    rows.map((row) => {
      const parentIndent = row.depth > 0 ? indents.get(row.path.slice(0, -row.name.length - 1)) : undefined;
      const indent = parentIndent === undefined ? 0 : parentIndent + 2;
      indents.set(row.path, indent);
      return [row, indent > 0 ? " ".repeat(indent) + row.name : row.path];
    }),
  );
}

export function formatSectionTable(rows: SectionTotals[]): string {
  if (rows.length === 0) return "No section has ended yet.";
  const labels = treeLabels(rows);
  const time = (title: string, key: "meanSeconds" | "p50Seconds" | "p95Seconds" | "p99Seconds") =>
    figureColumn<SectionTotals>(title, (row) => mapFigure(row.totalSeconds, () => row[key]), formatSeconds);
  const bytes = (title: string, figure: (row: SectionTotals) => Figure) => figureColumn(title, figure, formatBytes);
  const hasAllocator = rows.some((row) => row.gpu.allocatedPeakBytes.value !== null);
  const columns: Column<SectionTotals>[] = [
    { title: "Section", left: true, cell: (row) => labels.get(row) as string },
    { title: "Count", cell: (row) => formatCount(row.count) },
    figureColumn("Total", (row) => row.totalSeconds, formatSeconds),
    time("Mean", "meanSeconds"),
    time("p50", "p50Seconds"),
    time("p95", "p95Seconds"),
    time("p99", "p99Seconds"),
    bytes("Tensors", (row) => row.tensorPeakBytes),
    bytes("Host", (row) => row.hostMemoryPeakBytes),
    ...(hasAllocator ? [bytes("Alloc", (row) => row.gpu.allocatedPeakBytes)] : []),
    bytes("Card", (row) => row.gpu.memoryUsedPeakBytes),
    figureColumn("Util", (row) => row.gpu.utilizationMeanPercent, formatPercent),
    figureColumn("Energy", (row) => row.gpu.energyJoules, formatJoules),
  ];
  return formatTable(rows, columns);
}
