// The report as one file that needs no network. Text and tables are complete without its script.
import { basename, join } from "node:path";
import { printable } from "../../base/printable.js";
import { clip } from "../../base/terminal.js";
import { formatUtc, plural } from "../../base/units.js";
import type { Silences } from "../../reader/live-run.js";
import type { RunModel } from "../../reader/model/run-model.js";
import type { ProcessReport } from "../../reader/process-report.js";
import type { Report } from "../../reader/report.js";
import { commandOf, describeProcessState, describeSampled, describeState, isStateGood } from "../sentences.js";
import { hotspotTable, leakTable, transferTable } from "../tables/code-tables.js";
import { gpuTimeTable, kernelTable } from "../tables/kernel-tables.js";
import { opTable, parameterTable } from "../tables/op-tables.js";
import type { ReportTable } from "../tables/report-table.js";
import { cardTable, configTable, rankTable } from "../tables/run-tables.js";
import { sectionTable } from "../tables/section-table.js";
import { servingTables } from "../tables/serving-tables.js";
import { renderBudget, renderFindings } from "./answer.js";
import type { PageData, Update } from "./browser/data.js";
import { renderTable } from "./html-tables.js";
import { Html, html, renderFrame, renderTimeline, savePage, toMarkup } from "./markup.js";
import { pageDataOf } from "./page-data.js";
import { renderLead, renderTotals } from "./tiles.js";

const HELP =
  "Memory lines are peaks; a band shows the extremes of merged values; a striped block is merged sections; a dashed line is an estimate.";

const describeSilence = (seconds: number) => `silent for ${Math.round(seconds)} s`;

function stateOf(report: Report, isServed: boolean, silences: Silences): { text: string; tone: string } {
  const [longest] = [...silences].sort((a, b) => b[1] - a[1]);
  if (longest) {
    const isOnePart = report.processes.some(
      ({ rank, label, state }) => rank !== null && state === "running" && !silences.has(label),
    );
    return { text: `${isOnePart ? `${longest[0]} is ` : ""}${describeSilence(longest[1])}`, tone: "medium" };
  }
  if (report.state === "running" && !isServed) return { text: "not yet over when this was written", tone: "medium" };
  return { text: describeState(report), tone: isStateGood(report) ? "good" : "high" };
}

function tablesOf(report: Report, silences: Silences): ReportTable[] {
  const { processes, gpus } = report;
  const stateOfRank = (process: ProcessReport) => {
    const seconds = silences.get(process.label);
    return seconds === undefined ? describeProcessState(process) : describeSilence(seconds);
  };
  return [
    ...servingTables(report),
    sectionTable(processes),
    gpuTimeTable(processes),
    kernelTable(processes),
    hotspotTable(processes),
    transferTable(processes),
    opTable(processes, "kernel"),
    opTable(processes, "layer"),
    parameterTable(processes),
    leakTable(processes),
    rankTable(processes, stateOfRank),
    cardTable(gpus),
    configTable(report),
  ];
}

/** All of a page that depends on the run. */
export function contentOf(model: RunModel, report: Report, data: PageData, silences: Silences = new Map()): Update {
  const { findings, processes, gpus } = report;
  const state = stateOf(report, data.live !== undefined, silences);
  const hosts = [...new Set(processes.map(({ host }) => host))];
  const facts = [
    data.live && `run ${basename(data.live.folder)}`,
    formatUtc(new Date(report.startedAt)),
    hosts.length === 1 ? hosts[0] : `${hosts.length} hosts`,
    gpus[0] && `${gpus.length > 1 ? `${gpus.length} × ` : ""}${gpus[0].name}, driver ${gpus[0].driverVersion}`,
  ].filter(Boolean);
  const command = clip(commandOf(report), 300);
  const parts = {
    heading: html`<h1>${command}</h1>
<p class="facts"><span id="state" class="badge ${state.tone}">${state.text}</span> ${facts.join(" · ")}</p>`,
    lead: renderLead(model, report, silences),
    budget: renderBudget(report),
    findings: renderFindings(report),
    totals: renderTotals(report),
    sampled: processes.length <= 2 && processes.map(describeSampled),
    tables: tablesOf(report, silences).map(renderTable),
  };
  return {
    data,
    title: [state.text, ...(findings.length > 0 ? [plural(findings.length, "finding")] : []), printable(command)],
    parts: Object.fromEntries(Object.entries(parts).map(([id, content]) => [id, toMarkup(content)])),
  };
}

export const placesOf = ({ findings }: Report) => findings.map(({ where }) => where);

export function renderPage({ data, title, parts }: Update): string {
  const part = (id: string) => new Html(parts[id] as string);
  const main = html`<p id="stopped" class="card warning" role="status" hidden></p>
<p id="paused" class="card warning" role="status" hidden>The part that you have selected is updated once you let go of it.</p>
<div id="lead">${part("lead")}</div>
<div id="answer"><section id="budget">${part("budget")}</section><section id="findings">${part("findings")}</section></div>
<section id="totals">${part("totals")}</section>
${renderTimeline("Timeline", HELP)}
<section id="flame" hidden><div class="toolbar"><h2>Flame graph</h2><select id="flame-section" aria-label="Section"></select></div>
<output id="flame-readout"></output><div id="flame-graph" class="card"></div>
<p class="note">Callers are above what they call, and a frame is as wide as its time. Your functions are orange, libraries blue, native
calls purple and sections green. Click a frame to widen it, and one above it to go back. The arrow keys move between frames. <span id="sampled">${part("sampled")}</span></p></section>
<div id="tables">${part("tables")}</div>`;
  return renderFrame(title, html`<div id="heading">${part("heading")}</div>`, main, data);
}

/** Returns the path. */
export const writePage = (model: RunModel, report: Report, file = join(model.run.folder, "report.html")) =>
  savePage(renderPage(contentOf(model, report, pageDataOf(model, placesOf(report)))), file);
