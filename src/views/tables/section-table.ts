// The report's table of sections, with the remainders that make its rows add up.
import { formatCount, formatSeconds } from "../../base/units.js";
import { type Figure, mapFigure, measured } from "../../figures/figure.js";
import { figureColumns, treeLabels } from "../../figures/section-totals.js";
import type { ProcessReport, SectionRow } from "../../reader/process-report.js";
import { gather, type ReportTable, table } from "./report-table.js";

const REMAINDER = "(remainder)";

interface SectionLine {
  label: string;
  path: string;
  total: Figure;
  /** Null for a remainder. */
  section: SectionRow | null;
}

/** After the last section inside each, and after the last of all, comes the remainder that makes them add up. */
function linesOf({ sections, remainderSeconds }: ProcessReport): SectionLine[] {
  const labels = treeLabels(sections);
  const lines: SectionLine[] = [];
  const open: SectionRow[] = [];
  // A route's name has slashes, so "GET /a/b" begins as if it were inside "GET /a".
  const isInside = (path: string, depth: number, outer: SectionRow) =>
    depth > outer.depth && path.startsWith(`${outer.path}/`);
  const closeUpTo = (path: string, depth = 0) => {
    for (let last = open.at(-1); last && !isInside(path, depth, last); last = open.at(-1)) {
      const indent = /^ */.exec(labels.get(open.pop() as SectionRow) as string);
      lines.push({
        label: `${indent}  ${REMAINDER}`,
        path: `${last.path}/${REMAINDER}`,
        total: last.remainderSeconds as Figure,
        section: null,
      });
    }
  };
  for (const section of sections) {
    const { totalSeconds, unfinished, unfinishedSeconds, count } = section;
    closeUpTo(section.path, section.depth);
    const total =
      count > 0 ? mapFigure(totalSeconds, (seconds) => seconds + unfinishedSeconds) : measured(unfinishedSeconds);
    const mark = unfinished > 0 ? " (unfinished)" : "";
    lines.push({ label: `${labels.get(section)}${mark}`, path: section.path + mark, total, section });
    if (section.remainderSeconds) open.push(section);
  }
  closeUpTo("");
  return lines.length > 0
    ? [...lines, { label: REMAINDER, path: REMAINDER, total: remainderSeconds, section: null }]
    : [];
}

export function sectionTable(processes: ProcessReport[]): ReportTable {
  const [rows, process] = gather(processes, linesOf);
  const ofSection = (title: string, figure: (row: SectionRow) => Figure, format: (value: number) => string) => ({
    title,
    figure: ({ section }: SectionLine) => section && figure(section),
    format,
  });
  const time = (title: string, key: "meanSeconds" | "p50Seconds" | "p95Seconds") =>
    ofSection(title, (row) => mapFigure(row.totalSeconds, () => row[key] as number), formatSeconds);
  // A column of nothing but n/a says less than the headline's reason does.
  const optional = figureColumns(processes.flatMap(({ sections }) => sections)).filter(({ figure }) =>
    rows.some(({ section }) => section && figure(section).value !== null),
  );
  return table("Sections", rows, [
    process,
    { title: "Section", text: (row) => row.label, sortedText: (row) => row.path },
    ofSection("Count", (row) => measured(row.count), formatCount),
    { title: "Total", figure: (row) => row.total, format: formatSeconds },
    time("Mean", "meanSeconds"),
    time("p50", "p50Seconds"),
    time("p95", "p95Seconds"),
    ...optional.map(({ title, figure, format }) => ofSection(title, figure, format)),
  ]);
}
