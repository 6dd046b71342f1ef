// Runs side by side, as a page with their curves laid over one another.

import type { ComparedRun } from "../../reader/compare/compare.js";
import { metricsOf } from "../../reader/compare/experiments.js";
import { type SideBySide, warningsOf } from "../../reader/compare/side-by-side.js";
import { type MetricStats, STEP } from "../../reader/model/metric-stats.js";
import type { RunModel } from "../../reader/model/run-model.js";
import { Row } from "../../reader/model/series.js";
import type { Chart, View } from "./browser/data.js";
import { describeLeftOut, isHealthDetail, METRIC_COLUMNS } from "./charts.js";
import { encodeRows } from "./columns.js";
import { renderRunTable, shortNameOf } from "./comparison-table.js";
import { html, renderFrame, renderTimeline } from "./markup.js";

const MAX_CHARTS = 12;
const MAX_POINTS = 30_000;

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
    const lines = runs.map((named, run) => {
      const thinned = ofRuns[run]?.series.thinned(limit) ?? [];
      const placed = isOfSteps ? thinned.flatMap(byStep) : thinned;
      const own = placed.reduce((latest, row) => Math.max(latest, row.end), 0);
      end = Math.max(end, own);
      rows[`${index} ${run}`] = encodeRows(placed, METRIC_COLUMNS);
      return {
        label: `${named.name}: ${shortNameOf(named)}`,
        rows: `${index} ${run}`,
        column: "value",
        end: own,
      };
    });
    return { id: `metric ${index}`, title: titleOf(ofRuns), unit: "number", of: "metrics", lines };
  });
  const leftOut = describeLeftOut("metric", metrics.slice(MAX_CHARTS).map(titleOf));
  const nothing = { gaps: [], lanes: [], details: [], moments: [], flames: [], isRank: false, isRunning: false };
  return { ...nothing, label: isOfSteps ? "by step" : "by time", isOfSteps, end, leftOut, charts, rows };
}

export function renderComparison(compared: ComparedRun[], all: SideBySide): string {
  const [models, reports] = [compared.map(({ model }) => model), compared.map(({ report }) => report)];
  const [ofSteps, ofTime] = [viewOf(models, all, true), viewOf(models, all, false)];
  const title = `${all.runs.length} runs side by side`;
  const heading = html`<h1>${title}</h1>${all.runs.map(({ name, location }) => html`<p class="facts"><b>${name}</b> ${location}</p>`)}`;
  const main = html`${warningsOf(all).map((warning) => html`<p class="card warning">${warning}</p>`)}
${renderRunTable(all, reports)}
<div${ofTime.charts.length === 0 && html` hidden`}>${renderTimeline("Curves", "Click a run's name to hide it. A band shows the extremes of merged values.")}</div>`;
  return renderFrame([title], heading, main, {
    seconds: ofTime.end,
    views: ofSteps.end > 0 ? [ofSteps, ofTime] : [ofTime],
  });
}
