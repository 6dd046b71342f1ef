// The report as one file that needs no network. Text and tables are complete without its script.
import { join } from "node:path";
import { clip } from "../../base/terminal.js";
import { formatSeconds, formatUtc, percent } from "../../base/units.js";
import type { LocatedFinding } from "../../reader/checks/locate.js";
import type { RunModel } from "../../reader/model/run-model.js";
import type { Report } from "../../reader/report.js";
import {
  commandOf,
  describeMemory,
  describeSampled,
  describeState,
  describeWhen,
  headline,
  isStateGood,
  verdictOf,
} from "../sentences.js";
import { shownBudgetOf } from "../shown-budget.js";
import { hotspotTable, leakTable, transferTable } from "../tables/code-tables.js";
import { gpuTimeTable, kernelTable } from "../tables/kernel-tables.js";
import { opTable, parameterTable } from "../tables/op-tables.js";
import { cardTable, configTable, rankTable } from "../tables/run-tables.js";
import { sectionTable } from "../tables/section-table.js";
import { servingTables } from "../tables/serving-tables.js";
import { hashOf, type PageData } from "./browser/data.js";
import { renderFigure, renderNotes, renderTable } from "./html-tables.js";
import { type Content, type Html, html, renderFrame, renderTimeline, savePage } from "./markup.js";
import { pageDataOf } from "./page-data.js";

const MAX_PARTS = 10;

function renderFinding({ cost, title, evidence, advice, where }: LocatedFinding): Html {
  const weight = cost >= 0.5 ? "high" : cost >= 0.15 ? "medium" : "low";
  const { process: view, startSeconds, endSeconds, shownIn: show } = where;
  const time = startSeconds === endSeconds ? { at: startSeconds } : { from: startSeconds, to: endSeconds };
  return html`<li class="card finding ${weight}"><h3>${title} <span class="badge">${weight} cost</span></h3>
<p>${evidence}</p><p class="where">${describeWhen(where)} <a href="${hashOf({ view, ...time, show })}">Show</a></p>
<p class="advice"><b>Try:</b> ${advice}</p></li>`;
}

function renderBudget(report: Report): Content {
  const budget = shownBudgetOf(report, MAX_PARTS);
  if (!budget) return null;
  const rows = budget.parts.map(
    ({ name, share, seconds }) =>
      html`<dt>${name}</dt><dd><meter value="${share.toFixed(3)}" aria-label="${name}"></meter> ${percent(share)} <small>${formatSeconds(seconds)}</small></dd>`,
  );
  return html`<section id="budget"><h2>${budget.title}</h2><dl class="card budget">${rows}</dl></section>`;
}

/** What a served page replaces as the run goes on, by the id of its element. */
export function partsOf(report: Report): Record<"heading" | "summary" | "sampled" | "tables", Content> {
  const { findings, processes, gpus, warnings } = report;
  const state = describeState(report);
  const tiles = headline(report);
  const hosts = [...new Set(processes.map(({ host }) => host))];
  const facts = [
    formatUtc(new Date(report.startedAt)),
    hosts.length === 1 ? hosts[0] : `${hosts.length} hosts`,
    gpus[0] && `${gpus.length > 1 ? `${gpus.length} × ` : ""}${gpus[0].name}, driver ${gpus[0].driverVersion}`,
  ].filter(Boolean);
  const tables = [
    ...servingTables(report),
    sectionTable(processes),
    gpuTimeTable(processes),
    kernelTable(processes, true),
    hotspotTable(processes),
    transferTable(processes),
    opTable(processes, "kernel"),
    opTable(processes, "layer"),
    parameterTable(processes),
    leakTable(processes),
    rankTable(processes),
    cardTable(gpus),
    configTable(report),
  ];

  const tone = isStateGood(report) ? "good" : "high";
  return {
    heading: html`<h1>${clip(commandOf(report), 300)}</h1>
<p class="facts"><span class="badge ${tone}">${state}</span> ${facts.join(" · ")}</p>`,
    summary: html`${warnings.map((warning) => html`<p class="card warning">${warning}</p>`)}
<section id="findings"><h2>Findings</h2>
${findings.length > 0 ? html`<ol>${findings.map(renderFinding)}</ol>` : html`<p class="card finding ${report.unseen.length === 0 && "good"}">${verdictOf(report)}</p>`}
${report.unseen.length > 0 && html`${findings.length > 0 && html`<h3>Not checked</h3>`}<ul id="not-checked">${report.unseen.map((reason) => html`<li>${reason}</li>`)}</ul>`}</section>
${renderBudget(report)}
<section id="totals"><h2>The run</h2><dl class="tiles">
${tiles.map(({ title, statistic, figure, format }) => html`<div class="card"><dt>${title}</dt><dd>${renderFigure(figure, format)} <small>${statistic}</small></dd></div>`)}</dl>
${renderNotes(tiles)}${processes.length <= 2 && processes.flatMap((each) => describeMemory(each) ?? []).map((text) => html`<p class="note">${text}</p>`)}</section>`,
    sampled: processes.length <= 2 && processes.map(describeSampled),
    tables: tables.map(renderTable),
  };
}

export const placesOf = ({ findings }: Report) => findings.map(({ where }) => where);

const HELP =
  "Memory lines are peaks; a band shows the extremes of merged values; a striped block is merged sections; a dashed line is an estimate.";

export function renderPage(
  model: RunModel,
  report: Report,
  data: PageData = pageDataOf(model, placesOf(report)),
): string {
  const { heading, summary, sampled, tables } = partsOf(report);
  const main = html`<p id="stopped" class="card warning" role="status" hidden></p><div id="summary">${summary}</div>
${renderTimeline("Timeline", HELP)}
<section id="flame" hidden><div class="toolbar"><h2>Flame graph</h2><select id="flame-section" aria-label="Section"></select>
<output id="flame-readout"></output></div><div id="flame-graph" class="card"></div>
<p class="note">Callers are above what they call, and a frame is as wide as its time. Your functions are orange, libraries blue, native
calls purple and sections green. Click a frame to widen it, and one above it to go back. <span id="sampled">${sampled}</span></p></section>
<div id="tables">${tables}</div>`;
  return renderFrame(clip(commandOf(report), 300), html`<div id="heading">${heading}</div>`, main, data);
}

/** Returns the path. */
export const writePage = (model: RunModel, report: Report, file = join(model.run.folder, "report.html")) =>
  savePage(renderPage(model, report), file);
