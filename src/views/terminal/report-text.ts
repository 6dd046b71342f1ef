// The report for a terminal, with or without its tables.

import { plural } from "../../base/units.js";
import { figureColumn, formatTable } from "../../figures/table.js";
import { START_UP } from "../../format/format.js";
import type { Report } from "../../reader/report.js";
import { describeMemory, describeSampled } from "../sentences.js";
import { hotspotTable } from "../tables/code-tables.js";
import { gpuTimeTable, kernelTable } from "../tables/kernel-tables.js";
import { opTable, parameterTable } from "../tables/op-tables.js";
import type { ReportTable } from "../tables/report-table.js";
import { cardTable, rankTable } from "../tables/run-tables.js";
import { sectionTable } from "../tables/section-table.js";
import { servingTables } from "../tables/serving-tables.js";
import { formatSummary, paragraphOf, type TextStyle } from "./summary-text.js";

const MAX_MODEL_ROWS = 16;
const MAX_ROWS = 40;
const MAX_HOTSPOTS = 5;
const MAX_OPS = 10;

function formatReportTable({ rows, columns }: ReportTable, limit = MAX_ROWS): string {
  const text = formatTable(
    rows.slice(0, limit),
    columns.map((column) =>
      "text" in column
        ? { title: column.title, left: true, cell: column.text }
        : figureColumn(column.title, column.figure, column.format),
    ),
  );
  return rows.length > limit ? `${text}\n… and ${plural(rows.length - limit, "more row")}` : text;
}

export function formatReport(report: Report, style: TextStyle, isFull = false): string {
  if (!isFull) return formatSummary(report, style, false);
  const paragraph = (text: string) => paragraphOf(text, style.width);
  const { processes, gpus } = report;
  const ranks = processes.filter(({ rank }) => rank !== null);
  // A cluster's primary has only its start-up.
  const withSections =
    ranks.find(({ sections }) => sections.some(({ path }) => path !== START_UP)) ??
    ranks.find(({ sections }) => sections.length > 0);
  const shown = [withSections ?? ranks.find(({ hotspots }) => hotspots)].filter((each) => each !== undefined);
  const [hotspots, sampled] = [hotspotTable(shown), shown.map(describeSampled)[0]];
  const withOps = ranks.filter((each) => each.ops.length > 0).slice(0, 1);
  const ops = (["kernel", "layer"] as const).map((by) => opTable(withOps, by));
  const withKernels = ranks.filter(({ kernels }) => kernels?.total.launches).slice(0, 1);
  const traced = [gpuTimeTable(withKernels), kernelTable(withKernels)];
  const blocks = [
    formatSummary(report, style, true),
    ...servingTables(report).map(
      (each, index) => each.rows.length > 0 && formatReportTable(each, index === 0 ? MAX_ROWS : MAX_MODEL_ROWS),
    ),
    gpus.length > 0 && formatReportTable(cardTable(gpus)),
    ranks.length > 1 && formatReportTable(rankTable(processes)),
    withSections &&
      `${ranks.length > 1 ? `Sections of ${withSections.label} (report --json has every rank's):\n` : ""}${formatReportTable(sectionTable([withSections]))}`,
    hotspots.rows.length > 0 && formatReportTable(hotspots, MAX_HOTSPOTS),
    [sampled, ranks[0] && describeMemory(shown[0] ?? ranks[0])]
      .flatMap((text) => (text ? paragraph(text) : []))
      .join("\n"),
    ...traced.map((each, index) => each.rows.length > 0 && formatReportTable(each, index === 0 ? MAX_ROWS : MAX_OPS)),
    ...[...ops, parameterTable(withOps)].map((each) => each.rows.length > 0 && formatReportTable(each, MAX_OPS)),
  ];
  return blocks.filter(Boolean).join("\n\n");
}
