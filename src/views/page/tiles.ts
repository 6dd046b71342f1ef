// The figures that a page shows large: those of its kind of job at the top, and those of the whole run beneath the findings.
import { formatCount, formatJoules, formatRate, formatSeconds } from "../../base/units.js";
import { estimated, type Figure, measured } from "../../figures/figure.js";
import type { Silences } from "../../reader/live-run.js";
import type { RunModel } from "../../reader/model/run-model.js";
import type { Report } from "../../reader/report.js";
import { figuresOf, requestFiguresOf } from "../latest-figures.js";
import { busiestGenerationsOf, describeMemory, headline, requestTotalsOf } from "../sentences.js";
import { mainProcessOf } from "../shown-budget.js";
import { UNREAD } from "../tables/serving-tables.js";
import { renderFigure, renderNotes } from "./html-tables.js";
import { type Content, type Html, html } from "./markup.js";

type Tile = ReturnType<typeof headline>[number];

const NOW = "last 10 s";

function tileOf(
  title: string,
  statistic: string,
  value: Figure | number | null | undefined,
  format: Tile["format"],
): Tile[] {
  return value == null
    ? []
    : [{ title, statistic, format, figure: typeof value === "number" ? measured(value) : value }];
}

const renderTile = (title: string, value: Content, statistic: string) =>
  html`<div class="card"><dt>${title}</dt><dd>${value} <small>${statistic}</small></dd></div>`;

/** What is unknown gets no tile. */
const renderTiles = (tiles: Tile[]) =>
  tiles
    .filter(({ figure }) => figure.value !== null)
    .map(({ title, statistic, figure, format }) => renderTile(title, renderFigure(figure, format), statistic));

function requestTiles(report: Report): Tile[] {
  const totals = requestTotalsOf(report);
  if (!totals) return [];
  const [{ most }, whose] = [totals, totals.isOfOneThread ? "busiest thread" : "all routes"];
  return [
    ...tileOf(
      "Requests",
      totals.failed > 0 ? `${formatCount(totals.failed)} failed` : "none failed",
      totals.count,
      formatCount,
    ),
    ...tileOf("Requests/s", "mean", report.state === "running" ? null : report.requests?.perSecond, formatRate),
    ...tileOf("Latency p50", whose, most.p50Seconds, formatSeconds),
    ...tileOf("Latency p99", whose, most.p99Seconds, formatSeconds),
    ...tileOf(
      "Wait to be read",
      "p99, on top",
      totals.unread && estimated(totals.unread.p99Seconds, UNREAD),
      formatSeconds,
    ),
    ...tileOf("First byte", "p50 of streams", report.requests?.firstByte?.p50Seconds, formatSeconds),
  ];
}

/** Of the model that worked most. */
function tokenTiles(report: Report): Tile[] {
  const [most, other] = busiestGenerationsOf(report);
  if (!most) return [];
  return [
    ...tileOf(
      most.firstToken ? "Generations" : "Inputs",
      other ? `of ${most.model}` : "total",
      most.count,
      formatCount,
    ),
    ...tileOf("First token", "p50", most.firstToken?.p50Seconds, formatSeconds),
    ...tileOf("Decode", "tokens a second", most.decodeTokensPerSecond, formatRate),
    ...tileOf("Prefill", "tokens a second", most.prefillTokensPerSecond, formatRate),
    ...tileOf("Energy", "a token", most.joulesPerToken, formatJoules),
  ];
}

/** A rate is left out once it would be stale. */
function renderLatest(model: RunModel, report: Report, silences: Silences): Html[] {
  const { label } = mainProcessOf(report);
  const process = model.processes.find((each) => each.label === label);
  const latest = process ? figuresOf(process, silences) : {};
  const serving = model.ranks.filter(
    (rank) => rank.serving.requests.length > 0 && rank.state === "running" && !silences.has(rank.label),
  );
  const whose = model.ranks.length > 1 ? `, ${label}` : "";
  const tiles = [
    ["Step", latest.step, `latest${whose}`],
    ["Loss", latest.loss, `latest${whose}`],
    ["Steps/s", latest["steps/s"], NOW + whose],
    ["Requests/s", serving.length > 0 ? requestFiguresOf(serving, null)["requests/s"] : "", NOW],
    ["Tokens/s", latest["tokens/s"], NOW + whose],
  ];
  return tiles.flatMap(([title = "", value, statistic = ""]) => (value ? renderTile(title, value, statistic) : []));
}

export function renderLead(model: RunModel, report: Report, silences: Silences): Content {
  const tiles = [
    renderLatest(model, report, silences),
    renderTiles([...requestTiles(report), ...tokenTiles(report)]),
  ].flat();
  return tiles.length > 0 && html`<dl class="tiles">${tiles}</dl>`;
}

export function renderTotals(report: Report): Html {
  const { processes } = report;
  const memory = processes.length <= 2 ? processes.flatMap((each) => describeMemory(each) ?? []) : [];
  return html`<h2>The run</h2><dl class="tiles">${renderTiles(headline(report))}</dl>
${renderNotes(headline(report))}${memory.map((text) => html`<p class="note">${text}</p>`)}`;
}
