// Runs side by side, for a terminal.

import { printable } from "../../base/printable.js";
import { type Column, formatTable } from "../../figures/table.js";
import type { Change } from "../../reader/compare/compare.js";
import { comparisonsOf, type SideBySide, warningsOf } from "../../reader/compare/side-by-side.js";
import { experimentTables, formatChangeOf, formatChangePercent, SAME_SETTINGS } from "../tables/comparison-tables.js";
import { formatReportTable } from "./report-text.js";

const MAX_TEXT_ROWS = 60;

function formatComparison({ changes, onlyInA, onlyInB, run: nameOfB }: SideBySide["further"][number]): string {
  const side = (title: string, key: "a" | "b"): Column<Change> => ({
    title,
    figure: (row) => row[key],
    cell: (row) => formatChangeOf(row, key),
  });
  const isFirst = new Set(changes.filter((change, index) => change.section !== changes[index - 1]?.section));
  const table = formatTable(changes, [
    { title: "Section", left: true, cell: (row) => (isFirst.has(row) ? row.section : "") },
    { title: "Figure", left: true, cell: (row) => row.figure },
    side("A", "a"),
    side(nameOfB, "b"),
    {
      title: "Change",
      cell: ({ changePercent: percent }) => (percent === null ? "new" : formatChangePercent(percent)),
    },
    { title: "Noise", cell: ({ noisePercent }) => (noisePercent === null ? "?" : `±${noisePercent.toFixed(1)}%`) },
    { title: "Verdict", left: true, cell: (row) => row.verdict },
  ]);
  const only = (name: string, sections: string[]) =>
    sections.length > 0 ? [`Only in ${name}: ${sections.join(", ")}`] : [];
  const notes = [...only("A", onlyInA), ...only(nameOfB, onlyInB)];
  return [table, "?   too few repeats to tell noise from change", ...notes.map(printable)].join("\n");
}

export function formatSideBySide(all: SideBySide): string {
  const tables = experimentTables(all).filter(({ rows }) => rows.length > 0);
  return [
    [...all.runs.map(({ name, location }) => `${name}: ${location}`), ...warningsOf(all).map((each) => `Note: ${each}`)]
      .map(printable)
      .join("\n"),
    ...(all.settings.length === 0 ? [SAME_SETTINGS] : []),
    ...tables.map((each) => formatReportTable(each, MAX_TEXT_ROWS)),
    ...comparisonsOf(all).map(formatComparison),
  ].join("\n\n");
}
