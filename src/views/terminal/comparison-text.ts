// Runs side by side, for a terminal.

import { printable } from "../../base/printable.js";
import { formatComparison } from "../../reader/compare/compare.js";
import { comparisonsOf, type SideBySide, warningsOf } from "../../reader/compare/side-by-side.js";
import { experimentTables, SAME_SETTINGS } from "../tables/comparison-tables.js";
import { formatReportTable } from "./report-text.js";

const MAX_TEXT_ROWS = 60;

export function formatSideBySide(all: SideBySide): string {
  const tables = experimentTables(all).filter(({ rows }) => rows.length > 0);
  return [
    [...all.runs.map(({ name, location }) => `${name}: ${location}`), ...warningsOf(all).map((each) => `Note: ${each}`)]
      .map(printable)
      .join("\n"),
    ...(all.settings.length === 0 ? [SAME_SETTINGS] : []),
    ...tables.map((each) => formatReportTable(each, MAX_TEXT_ROWS)),
    ...comparisonsOf(all).map((each) => formatComparison({ ...each, warnings: [] }, each.run)),
  ].join("\n\n");
}
