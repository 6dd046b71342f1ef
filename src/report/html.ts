// The report as one file that needs no network. Text and tables are complete without its script.
import { createHash } from "node:crypto";
import { readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import type { Finding } from "../analysis/findings/finding.js";
import type { Report } from "../analysis/report.js";
import type { RunModel } from "../analysis/run-model.js";
import { messageOf } from "../base/errors.js";
import { packagePath } from "../base/package-files.js";
import { clip, printable } from "../base/terminal.js";
import { formatCount } from "../base/units.js";
import { type Figure, formatFigure } from "../figures/figure.js";
import { RunError } from "../run/lines.js";
import { gpuTimeTable, kernelTable } from "./kernel-tables.js";
import { pageDataOf } from "./page-data.js";
import { servingTables } from "./serving-tables.js";
import {
  cardTable,
  commandOf,
  describeMemory,
  describeSampled,
  describeState,
  headline,
  hotspotTable,
  leakTable,
  opTable,
  parameterTable,
  type ReportTable,
  rankTable,
  sectionTable,
  transferTable,
  verdictOf,
} from "./tables.js";

const MAX_ROWS = 500;

/** Markup, as against text. */
class Html {
  constructor(readonly markup: string) {}
}

type Content = Html | string | number | false | null | Content[];

function toMarkup(content: Content): string {
  if (Array.isArray(content)) return content.map(toMarkup).join("");
  if (content instanceof Html) return content.markup;
  if (content === false || content === null) return "";
  return printable(String(content)).replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** Whatever is put in is escaped, unless it came from here. */
const html = (parts: TemplateStringsArray, ...contents: Content[]) =>
  new Html(String.raw({ raw: parts }, ...contents.map(toMarkup)));

function renderFigure(figure: Figure, format: (value: number) => string): Html {
  const text = formatFigure(figure, format);
  return figure.quality === "measured" ? html`${text}` : html`<span class="${figure.quality}">${text}</span>`;
}

/** Each reason once, with the figures that it concerns. */
function renderNotes(figures: { title: string; figure: Figure }[]): Html {
  const notes = new Map<string, { figure: Figure; titles: Set<string> }>();
  for (const { title, figure } of figures.filter((each) => each.figure.reason)) {
    const key = `${figure.quality} ${figure.reason}`;
    notes.set(key, { figure, titles: (notes.get(key)?.titles ?? new Set<string>()).add(title) });
  }
  return html`${[...notes.values()].map(
    ({ figure: { quality, reason }, titles }) =>
      html`<p class="note"><span class="${quality}">${quality === "estimated" ? "~ estimated" : "n/a"}</span> ${[...titles].join(", ")}: ${reason}</p>`,
  )}`;
}

function renderTable({ title, rows: all, columns }: ReportTable): Content {
  if (all.length === 0) return null;
  const rows = all.slice(0, MAX_ROWS);
  const head = columns.map(
    (column) =>
      html`<th scope="col" class="${"text" in column ? "text" : "number"}"><button type="button">${column.title}</button></th>`,
  );
  const cellsOf = (row: unknown) =>
    columns.map((column) => {
      if ("text" in column) return html`<td class="text">${clip(column.text(row), 200)}</td>`;
      const figure = column.figure(row);
      if (!figure) return html`<td data-value=""></td>`;
      return html`<td data-value="${figure.value}">${renderFigure(figure, column.format)}</td>`;
    });
  const figures = columns.flatMap((column) =>
    "text" in column
      ? []
      : rows.flatMap((row) => column.figure(row) ?? []).map((figure) => ({ title: column.title, figure })),
  );
  return html`<section id="${title.toLowerCase().replace(" ", "-")}"><h2>${title}</h2>
<div class="card scroll" tabindex="0" role="region" aria-label="${title}"><table><thead><tr>${head}</tr></thead>
<tbody>${rows.map((row) => html`<tr>${cellsOf(row)}</tr>\n`)}</tbody></table></div>
${all.length > rows.length && html`<p class="note">The first ${MAX_ROWS} of ${formatCount(all.length)} rows. <code>report --json</code> has all.</p>`}
${renderNotes(figures)}</section>`;
}

function renderFinding({ cost, title, evidence, advice }: Finding): Html {
  const weight = cost >= 0.5 ? "high" : cost >= 0.15 ? "medium" : "low";
  return html`<li class="card finding ${weight}"><h3>${title} <span class="badge">${weight} cost</span></h3>
<p>${evidence}</p><p class="advice"><b>Try:</b> ${advice}</p></li>`;
}

export function renderPage(model: RunModel, report: Report): string {
  const asset = (name: string) => readFileSync(packagePath(`dist/${name}`), "utf8");
  const script = asset("page.js");
  const policy = `default-src 'none'; style-src 'unsafe-inline'; img-src data:; script-src 'sha256-${createHash("sha256").update(script).digest("base64")}'`;
  const { findings, processes, gpus, warnings } = report;
  const command = clip(commandOf(report), 300);
  const state = describeState(report);
  const tiles = headline(report);
  const hosts = [...new Set(processes.map(({ host }) => host))];
  const facts = [
    `${report.startedAt.slice(0, 19).replace("T", " ")} UTC`,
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
  ];

  return html`<!doctype html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="${policy}"><link rel="icon" href="data:,">
<title>${command} · tensorglass</title><style>${new Html(asset("page.css"))}</style></head>
<body><header><div><p class="brand">tensorglass</p><h1>${command}</h1>
<p class="facts"><span class="badge ${state === "finished" ? "good" : "high"}">${state}</span> ${facts.join(" · ")}</p></div>
<button type="button" id="theme">Light / dark</button></header>
<main>${warnings.map((warning) => html`<p class="card warning">${warning}</p>`)}
<section id="findings"><h2>Findings</h2>
${findings.length > 0 ? html`<ol>${findings.map(renderFinding)}</ol>` : html`<p class="card finding ${report.unseen.length === 0 && "good"}">${verdictOf(report)}</p>`}</section>
<section id="totals"><h2>The run</h2><dl class="tiles">
${tiles.map(({ title, figure, format }) => html`<div class="card"><dt>${title}</dt><dd>${renderFigure(figure, format)}</dd></div>`)}</dl>
${renderNotes(tiles)}${processes.length <= 2 && processes.flatMap((each) => describeMemory(each) ?? []).map((text) => html`<p class="note">${text}</p>`)}</section>
<section id="timeline"><div class="toolbar"><h2>Timeline</h2><select id="view" aria-label="Process" hidden></select>
<output id="range" aria-live="polite"></output>
<button type="button" data-key="+" aria-label="Zoom in">+</button><button type="button" data-key="-" aria-label="Zoom out">−</button>
<button type="button" data-key="0">Whole run</button></div>
<div id="charts" class="card" tabindex="0" role="group" aria-label="Charts" aria-describedby="help"><noscript>The charts need JavaScript.</noscript></div>
<p class="note" id="help">Drag to zoom and double-click to reset, or use the keys + − ← → and 0. Memory lines are peaks; a band shows the
extremes of merged points; a dashed line is an estimate.</p></section>
<section id="flame" hidden><div class="toolbar"><h2>Flame graph</h2><select id="flame-section" aria-label="Section"></select>
<output id="flame-readout"></output></div><div id="flame-graph" class="card"></div>
<p class="note">Callers are above what they call, and a frame is as wide as its time. Your functions are orange, libraries blue, native
calls purple and sections green. Click a frame to widen it, and one above it to go back. ${processes.length <= 2 && processes.map(describeSampled)}</p></section>
${tables.map(renderTable)}</main>
<script type="application/json" id="data">${new Html(pageDataOf(model).replaceAll("<", "\\u003c"))}</script>
<script>${new Html(script)}</script></body></html>
`.markup;
}

/** Aside first, so that a browser never gets half a page. Returns the path. */
export function writePage(model: RunModel, report: Report, file = join(model.run.folder, "report.html")): string {
  const page = renderPage(model, report);
  const aside = `${file}.${process.pid}.tmp`;
  try {
    writeFileSync(aside, page);
    renameSync(aside, file);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).syscall !== "open") rmSync(aside, { force: true });
    throw new RunError(`${file} cannot be written: ${messageOf(error)}. Choose another place with \`report --out\`.`);
  }
  return resolve(file);
}
