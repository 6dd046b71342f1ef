// What a page opens with, beneath its figures: the budget, the findings, and what was not checked.
import { formatSeconds, percent } from "../../base/units.js";
import type { LocatedFinding, Where } from "../../reader/checks/locate.js";
import type { Report } from "../../reader/report.js";
import { describeWhen, manualOf, verdictOf } from "../sentences.js";
import { shownBudgetOf } from "../shown-budget.js";
import { hashOf } from "./browser/data.js";
import { flameTitleOf, labelOfFrame } from "./flame-data.js";
import { type Content, type Html, html } from "./markup.js";

const MAX_PARTS = 8;

function linkTo({ process: view, startSeconds, endSeconds, shownIn: show, section, thread, frame }: Where): string {
  const time = startSeconds === endSeconds ? { at: startSeconds } : { from: startSeconds, to: endSeconds };
  const flame = show === "flame" ? flameTitleOf(thread, section) : undefined;
  return hashOf({
    view,
    ...time,
    flame,
    mark: frame ? labelOfFrame(frame) : show === "ranks" ? view : (section ?? undefined),
    show,
  });
}

function renderFinding({ kind, cost, title, evidence, advice, where }: LocatedFinding): Html {
  const weight = cost >= 0.5 ? "high" : cost >= 0.15 ? "medium" : "low";
  return html`<li class="card finding ${weight}"><h3>${title} <span class="badge">${weight} cost</span></h3>
<p>${evidence}</p><p class="where">${describeWhen(where)} <a class="show" href="${linkTo(where)}">Show</a></p>
<p class="advice"><b>Try:</b> ${advice}</p><p class="note">See <code>${manualOf(kind)}</code></p></li>`;
}

export function renderFindings(report: Report): Html {
  const { findings, unseen, warnings } = report;
  const found =
    findings.length > 0
      ? html`<ol>${findings.map(renderFinding)}</ol>${unseen.length > 0 && html`<h3 class="apart">Not checked</h3>`}`
      : html`<p class="card finding ${unseen.length === 0 && "good"}">${verdictOf(report)}</p>`;
  return html`<h2>Findings</h2>${found}
${unseen.length > 0 && html`<ul id="not-checked">${unseen.map((reason) => html`<li>${reason}</li>`)}</ul>`}
${warnings.map((warning) => html`<p class="card warning">${warning}</p>`)}`;
}

export function renderBudget(report: Report): Content {
  const budget = shownBudgetOf(report, MAX_PARTS);
  if (!budget) return null;
  const rows = budget.parts.map(
    ({ name, share, seconds }) =>
      html`<div style="--share: ${percent(share)}"><dt>${name}</dt><dd>${percent(share)} <small>${formatSeconds(seconds)}</small></dd></div>`,
  );
  return html`<h2>${budget.title}</h2><dl class="card budget">${rows}</dl>`;
}
