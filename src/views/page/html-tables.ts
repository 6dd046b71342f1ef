// Tables and figures as HTML.

import { printable } from "../../base/printable.js";
import { clip } from "../../base/terminal.js";
import { formatCount } from "../../base/units.js";
import { type Figure, formatFigure } from "../../figures/figure.js";
import type { ReportColumn, ReportTable } from "../tables/report-table.js";
import { compareCells, SORTED_ROWS } from "./browser/order.js";
import { type Content, type Html, html } from "./markup.js";

export const MAX_ROWS = 500;
export const MAX_CELL_WIDTH = 200;
const MAX_UNWRAPPED_WIDTH = 24;
const MAX_TOOLTIP_WIDTH = 1000;

export function renderFigure(figure: Figure, format: (value: number) => string): Html {
  const text = formatFigure(figure, format);
  return figure.quality === "measured" ? html`${text}` : html`<span class="${figure.quality}">${text}</span>`;
}

/** Each reason once, with the figures that it concerns. */
export function renderNotes(figures: { title: string; figure: Figure }[]): Html {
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

function sortValueOf(column: ReportColumn<unknown>, row: unknown): string | number | null {
  if (!("text" in column)) return column.figure(row)?.value ?? null;
  return printable(clip((column.sortedText ?? column.text)(row), MAX_CELL_WIDTH));
}

/** The rows past the first, which some order of some column brings to the top. */
function furtherRows({ rows, columns }: ReportTable): unknown[] {
  const wanted = new Set<number>();
  for (const column of rows.length > MAX_ROWS ? columns : []) {
    const cells = rows.map((row, index) => ({ value: sortValueOf(column, row), index }));
    for (const sign of [1, -1]) {
      const sorted = cells.toSorted((a, b) => compareCells(a.value, b.value, sign));
      for (const { index } of sorted.slice(0, SORTED_ROWS)) wanted.add(index);
    }
  }
  return rows.filter((_, index) => index >= MAX_ROWS && wanted.has(index));
}

function renderCell(column: ReportColumn<unknown>, row: unknown): Html {
  if ("text" in column) {
    const sorted = column.sortedText !== undefined && html` data-sorted="${sortValueOf(column, row)}"`;
    const whole = column.wholeText !== undefined && html` title="${clip(column.wholeText(row), MAX_TOOLTIP_WIDTH)}"`;
    const isLong = (column.sortedText ?? column.text)(row).length > MAX_UNWRAPPED_WIDTH;
    return html`<td class="text${isLong && " long"}"${sorted}${whole}>${clip(column.text(row), MAX_CELL_WIDTH)}</td>`;
  }
  const figure = column.figure(row);
  return html`<td data-value="${figure?.value ?? ""}">${figure && renderFigure(figure, column.format)}</td>`;
}

export function renderTable(table: ReportTable): Content {
  const { title, rows: all, columns } = table;
  if (all.length === 0) return null;
  const [rows, further] = [all.slice(0, MAX_ROWS), furtherRows(table)];
  const head = columns.map(
    (column) =>
      html`<th scope="col" class="${"text" in column ? "text" : "number"}"><button type="button">${column.title}</button></th>`,
  );
  const cellsOf = (row: unknown) => columns.map((column) => renderCell(column, row));
  const figures = columns.flatMap((column) =>
    "text" in column
      ? []
      : [...rows, ...further]
          .flatMap((row) => column.figure(row) ?? [])
          .map((figure) => ({ title: column.title, figure })),
  );
  const isPart = all.length > rows.length;
  return html`<section id="${title.toLowerCase().replaceAll(" ", "-")}"><h2>${title}</h2>
<div class="card scroll" tabindex="0" role="region" aria-label="${title}"><table${isPart && html` data-part`}><thead><tr>${head}</tr></thead>
<tbody>${rows.map((row) => html`<tr>${cellsOf(row)}</tr>\n`)}${further.map((row) => html`<tr hidden>${cellsOf(row)}</tr>\n`)}</tbody></table></div>
${isPart && html`<p class="note">The first ${MAX_ROWS} of ${formatCount(all.length)} rows. Sorting shows the first ${SORTED_ROWS} of them all. <code>--json</code> has every row.</p>`}
${renderNotes(figures)}</section>`;
}
