// The one table of runs side by side, with a column for each run.
import { clip } from "../../base/terminal.js";
import { formatCount } from "../../base/units.js";
import type { SideBySide } from "../../reader/compare/side-by-side.js";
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
import { MAX_CELL_WIDTH, MAX_ROWS, renderNotes } from "./html-tables.js";
import { type Html, html } from "./markup.js";

const HELP =
  "Click a row's name to order the runs by it. Beneath a figure are its change against A, the noise, and the verdict.";

export const shortNameOf = ({ location }: SideBySide["runs"][number]) => location.split("/").findLast(Boolean) ?? "";

const titleOf = ({ section, label }: RunRow) => (section === undefined ? label : `${section}: ${label}`);

/** Where rows are blocks, it needs a line to itself. */
const isWide = ({ text }: RunCell) => text.length > 30 || /\S{12}/.test(text);

function renderCell({ text, value, figure, mark, change }: RunCell): Html {
  const tone = change?.verdict === "better" ? "good" : change?.verdict === "worse" ? "high" : "low";
  const noise = change && change.noisePercent !== null && ` ${formatNoise(change)}`;
  return html`<td${value === undefined ? html` class="text"` : html` data-value="${value}"`}><span class="${figure?.quality ?? ""}">${clip(text, MAX_CELL_WIDTH)}</span>${
    mark ? html` <b class="badge good">${mark}</b>` : null
  }${change ? html` <small class="${tone}">${formatChange(change)}${noise ?? null} ${change.verdict}</small>` : null}</td>`;
}

function renderGroup(title: string, all: RunRow[], runs: number): Html | false {
  const rows = all.slice(0, MAX_ROWS);
  const part =
    rows.length < all.length && `: the first ${MAX_ROWS} of ${formatCount(all.length)} rows. --json has them all.`;
  const renderRow = (row: RunRow) =>
    html`<tr${row.cells.some(isWide) && html` class="wide"`}><th scope="row"><button type="button">${clip(titleOf(row), MAX_CELL_WIDTH)}</button></th>${row.cells.map(renderCell)}</tr>\n`;
  return (
    rows.length > 0 &&
    html`<tbody><tr class="group"><th scope="rowgroup" colspan="${runs + 1}">${title}${part}</th></tr>${rows.map(renderRow)}</tbody>`
  );
}

export function renderRunTable(all: SideBySide, reports: Report[]): Html {
  const { outcome, settings, metrics, changes } = runRowsOf(all, reports);
  const groups = { Outcome: outcome, "Settings that differ": settings, Metrics: metrics, "Against A": changes };
  const figures = [...outcome, ...changes].flatMap(({ label, cells }) =>
    cells.flatMap(({ figure }) => (figure ? { title: label, figure } : [])),
  );
  const notes = [
    HELP,
    hasNoWinner(all) && NO_WINNER,
    settings.length === 0 && SAME_SETTINGS,
    ...describeUnmatched(all),
  ];
  return html`<section id="runs"><div class="card"><table class="across">
<thead><tr><th scope="col">Run</th>${all.runs.map((run) => html`<th scope="col">${run.name} <small>${shortNameOf(run)}</small></th>`)}</tr></thead>
${Object.entries(groups).map(([title, rows]) => renderGroup(title, rows, all.runs.length))}</table></div>
${notes.map((note) => note && html`<p class="note">${note}</p>`)}${renderNotes(figures)}</section>`;
}
