// All ended sections of each path, as data and as a table.
import { formatCount, formatSeconds } from "../base/units.js";
import { UNITS } from "./definitions.js";
import { type Figure, type KnownFigure, mapFigure } from "./figure.js";
import { type FigureEntry, gpuFigures, hostFigures } from "./reading.js";
import { type Conditions, durationOf, figuresOf, type GpuInfo, type SpanFigures } from "./summary.js";
import { type Column, figureColumn, formatTable } from "./table.js";
import type { Durations, Totals } from "./totals.js";

/** The figures are those of the sections taken as one: summed, averaged over time, or the highest. */
export interface SectionTotals<Device = GpuInfo> extends SpanFigures<Device>, Durations {
  kind: "sectionTotals";
  path: string;
  name: string;
  /** 0 at the top level. */
  depth: number;
  count: number;
  totalSeconds: KnownFigure;
  meanSeconds: number;
}

export function sectionTotalsOf<Device extends { mig: boolean }>(
  place: Pick<SectionTotals, "path" | "name" | "depth">,
  totals: Totals,
  conditions: Conditions<Device>,
): SectionTotals<Device> {
  const reading = totals.reading();
  return {
    kind: "sectionTotals",
    ...place,
    count: totals.count,
    totalSeconds: durationOf(reading),
    meanSeconds: totals.seconds / totals.count,
    ...totals.durations(),
    ...figuresOf(reading, conditions),
  };
}

/** The figures that the catalogue gives a column, in their order. On a GPU, the allocator's would repeat the card's. */
export function figureColumns(rows: Pick<SpanFigures<unknown>, "allocatorPeakBytes" | "gpu">[]) {
  const repeats = rows.every((row) => row.allocatorPeakBytes.value === row.gpu.allocatedPeakBytes.value);
  const columnsOf = (entries: FigureEntry[], scopeOf: (row: { gpu: object }) => object) =>
    entries.flatMap(({ name, unit, column }) => {
      if (!column || (name === "allocatorPeakBytes" && repeats)) return [];
      const figure = (row: { gpu: object }): Figure => Reflect.get(scopeOf(row), name);
      const [position, title, presence] = column;
      return { position, title, figure, format: UNITS[unit].format, isOptional: presence === "optional" };
    });
  const all = [...columnsOf(hostFigures, (row) => row), ...columnsOf(gpuFigures, (row) => row.gpu)];
  return all.sort((a, b) => a.position - b.position);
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
  const columns: Column<SectionTotals>[] = [
    { title: "Section", left: true, cell: (row) => labels.get(row) as string },
    { title: "Count", cell: (row) => formatCount(row.count) },
    figureColumn("Total", (row) => row.totalSeconds, formatSeconds),
    time("Mean", "meanSeconds"),
    time("p50", "p50Seconds"),
    time("p95", "p95Seconds"),
    time("p99", "p99Seconds"),
    ...figureColumns(rows)
      .filter(({ isOptional, figure }) => !isOptional || rows.some((row) => figure(row).value !== null))
      .map(({ title, figure, format }) => figureColumn<SectionTotals>(title, figure, format)),
  ];
  return formatTable(rows, columns);
}
