// Runs side by side, for a terminal and as a page with their curves laid over one another.
import {
  type Change,
  type Comparison,
  compareRuns,
  formatChangeOf,
  formatChangePercent,
  formatComparison,
} from "../analysis/compare.js";
import { type Experiments, experimentRows, experimentsOf, letterOf, metricsOf } from "../analysis/experiments.js";
import { type MetricStats, STEP } from "../analysis/metric-stats.js";
import type { RunModel } from "../analysis/run-model.js";
import { Row } from "../analysis/series.js";
import { printable } from "../base/terminal.js";
import { measured } from "../figures/figure.js";
import { describeLeftOut, isHealthDetail, METRIC_COLUMNS } from "./charts.js";
import { encodeRows } from "./columns.js";
import { renderTable } from "./html-tables.js";
import { html, renderFrame, renderTimeline } from "./markup.js";
import type { Chart, View } from "./page/data.js";
import { type ReportTable, table } from "./tables.js";
import { formatReportTable } from "./text.js";

const MAX_CHARTS = 12;
const MAX_POINTS = 30_000;
const MAX_TEXT_ROWS = 60;

/** The keys of `Comparison` are of B against A. `further` has the same of each later run against A. */
export interface SideBySide extends Comparison, Experiments {
  runs: { name: string; location: string }[];
  further: (Comparison & { run: string })[];
}

export function sideBySideOf(models: RunModel[], locations: string[]): SideBySide {
  const [baseline, second, ...later] = models as [RunModel, RunModel, ...RunModel[]];
  return {
    ...compareRuns(baseline, second),
    runs: locations.map((location, run) => ({ name: letterOf(run), location })),
    ...experimentsOf(models),
    further: later.map((model, index) => ({
      run: letterOf(index + 2),
      ...compareRuns(baseline, model, letterOf(index + 2)),
    })),
  };
}

export const comparisonsOf = (all: SideBySide): SideBySide["further"] => [{ ...all, run: "B" }, ...all.further];

function experimentTables(all: SideBySide): ReportTable[] {
  const { settings, metrics } = experimentRows(all);
  const tableOf = (title: string, heading: string, rows: typeof settings) =>
    table(title, rows, [
      { title: heading, text: ({ label }) => label },
      ...all.runs.map(({ name }, run) => ({
        title: name,
        text: ({ cells }: (typeof rows)[number]) => cells[run] as string,
      })),
    ]);
  return [tableOf("Settings that differ", "Setting", settings), tableOf("Metrics", "Metric", metrics)];
}

const SAME_SETTINGS = "The recorded settings are the same. The option config records yours.";

const warningsOf = (all: SideBySide) => [...new Set(comparisonsOf(all).flatMap(({ warnings }) => warnings))];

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

function byStep(row: Row): Row[] {
  const [first, last] = [row.min(STEP), row.max(STEP)];
  return first === null || last === null
    ? []
    : [Object.assign(new Row(first, last), { count: row.count, cells: row.cells })];
}

function viewOf(models: RunModel[], { runs }: SideBySide, isOfSteps: boolean): View {
  const nameOf = (ofRuns: (MetricStats | undefined)[]) => ofRuns.find(Boolean) as MetricStats;
  const rank = ({ name }: MetricStats) => (name === "loss" ? 0 : isHealthDetail(name) ? 2 : 1);
  const metrics = metricsOf(models).sort((a, b) => rank(nameOf(a)) - rank(nameOf(b)));
  const shown = metrics.slice(0, MAX_CHARTS);
  const limit = Math.ceil(MAX_POINTS / (shown.length * models.length));
  const titleOf = (ofRuns: (typeof metrics)[number]) =>
    `${nameOf(ofRuns).name.slice(0, 200)} (${nameOf(ofRuns).phase})`;
  const rows: View["rows"] = {};
  let end = 0;
  const charts = shown.map((ofRuns, index): Chart => {
    const lines = runs.map(({ name, location }, run) => {
      const thinned = ofRuns[run]?.series.thinned(limit) ?? [];
      const placed = isOfSteps ? thinned.flatMap(byStep) : thinned;
      const own = placed.reduce((latest, row) => Math.max(latest, row.end), 0);
      end = Math.max(end, own);
      rows[`${index} ${run}`] = encodeRows(placed, METRIC_COLUMNS);
      return {
        label: `${name}: ${location.split("/").findLast(Boolean)}`,
        rows: `${index} ${run}`,
        column: "value",
        end: own,
      };
    });
    return { id: `metric ${index}`, title: titleOf(ofRuns), unit: "number", of: "metrics", lines };
  });
  const leftOut = describeLeftOut("metric", metrics.slice(MAX_CHARTS).map(titleOf));
  const gaps = charts.length === 0 ? [{ title: "Metrics", reason: "None of these runs has logged any." }] : [];
  const nothing = { lanes: [], details: [], moments: [], flames: [], isRank: false, isRunning: false };
  return { ...nothing, label: isOfSteps ? "by step" : "by time", isOfSteps, end, gaps, leftOut, charts, rows };
}

function changeTable({ run, changes }: SideBySide["further"][number]): ReportTable {
  const share = (title: string, key: "changePercent" | "noisePercent", format: (percent: number) => string) => ({
    title,
    figure: (change: Change) => (change[key] === null ? null : measured(change[key])),
    format,
  });
  return table(`${run} against A`, changes, [
    { title: "Section", text: ({ section }) => section },
    { title: "Figure", text: ({ figure }) => figure },
    { title: "A", text: (change) => formatChangeOf(change, "a") },
    { title: run, text: (change) => formatChangeOf(change, "b") },
    share("Change", "changePercent", formatChangePercent),
    share("Noise", "noisePercent", (percent) => `±${percent.toFixed(1)}%`),
    { title: "Verdict", text: ({ verdict }) => verdict },
  ]);
}

export function renderComparison(models: RunModel[], all: SideBySide): string {
  const [ofSteps, ofTime] = [viewOf(models, all, true), viewOf(models, all, false)];
  const title = `${all.runs.length} runs side by side`;
  const heading = html`<h1>${title}</h1>${all.runs.map(({ name, location }) => html`<p class="facts"><b>${name}</b> ${location}</p>`)}`;
  const main = html`${warningsOf(all).map((warning) => html`<p class="card warning">${warning}</p>`)}
${all.settings.length === 0 && html`<p class="note">${SAME_SETTINGS}</p>`}${experimentTables(all).map(renderTable)}
${renderTimeline("Curves", "Click a run's name to hide it. A band shows the extremes of merged values.")}${comparisonsOf(all).map(changeTable).map(renderTable)}`;
  return renderFrame(title, heading, main, {
    seconds: ofTime.end,
    views: ofSteps.end > 0 ? [ofSteps, ofTime] : [ofTime],
  });
}
