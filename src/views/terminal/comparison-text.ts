// Runs side by side, for a terminal.

import { printable } from "../../base/printable.js";
import { plural } from "../../base/units.js";
import { type Column, formatTable } from "../../figures/table.js";
import type { Change } from "../../reader/compare/compare.js";
import { type SideBySide, warningsOf } from "../../reader/compare/side-by-side.js";
import type { Report } from "../../reader/report.js";
import {
  describeUnmatched,
  formatChange,
  formatNoise,
  hasNoWinner,
  NO_WINNER,
  type RunCell,
  type RunRow,
  runRowsOf,
  SAME_SETTINGS,
} from "../tables/comparison-tables.js";

const MAX_TEXT_ROWS = 60;

function runColumn(title: string, run: number): Column<RunRow> {
  const cellOf = ({ cells }: RunRow) => cells[run] as RunCell;
  const cell = (row: RunRow) => cellOf(row).text + (cellOf(row).mark ? ` (${cellOf(row).mark})` : "");
  return { title, cell, figure: (row) => cellOf(row).figure ?? null };
}

function formatRows({ runs }: SideBySide, title: string, rows: RunRow[]): string | false {
  const table = formatTable(rows.slice(0, MAX_TEXT_ROWS), [
    { title, left: true, cell: ({ label }) => label },
    ...runs.map(({ name }, run) => ({ ...runColumn(name, run), left: true })),
  ]);
  const more = rows.length > MAX_TEXT_ROWS ? `\n… and ${plural(rows.length - MAX_TEXT_ROWS, "more row")}` : "";
  return rows.length > 0 && table + more;
}

/** Of more than two runs, the noise is left to the page and the JSON, so that the rows fit. */
function formatChanges(all: SideBySide, rows: RunRow[]): string {
  const isFirst = new Set(rows.filter(({ section }, index) => section !== rows[index - 1]?.section));
  const hasNoise = all.runs.length === 2;
  const ofRuns = all.runs.flatMap(({ name }, run) => {
    const ofChange = (title: string, format: (change: Change) => string): Column<RunRow> => ({
      title,
      left: title === "Verdict",
      cell: ({ cells }) => (cells[run]?.change ? format(cells[run].change) : ""),
    });
    const against = [
      ofChange("Change", formatChange),
      ...(hasNoise ? [ofChange("Noise", formatNoise)] : []),
      ofChange("Verdict", ({ verdict }) => verdict),
    ];
    return [runColumn(name, run), ...(run > 0 ? against : [])];
  });
  const table = formatTable(rows, [
    { title: "Section", left: true, cell: (row) => (isFirst.has(row) ? (row.section as string) : "") },
    { title: "Figure", left: true, cell: ({ label }) => label },
    ...ofRuns,
  ]);
  const notes = [...(hasNoise ? ["?   too few repeats to tell noise from change"] : []), ...describeUnmatched(all)];
  return [table, ...notes.map(printable)].join("\n");
}

export function formatSideBySide(all: SideBySide, reports: Report[]): string {
  const { outcome, settings, metrics, changes } = runRowsOf(all, reports);
  return [
    [...all.runs.map(({ name, location }) => `${name}: ${location}`), ...warningsOf(all).map((each) => `Note: ${each}`)]
      .map(printable)
      .join("\n"),
    formatRows(all, "Outcome", outcome) + (hasNoWinner(all) ? `\n${NO_WINNER}` : ""),
    formatRows(all, "Setting", settings) || SAME_SETTINGS,
    formatRows(all, "Metric", metrics),
    formatChanges(all, changes),
  ]
    .filter(Boolean)
    .join("\n\n");
}
