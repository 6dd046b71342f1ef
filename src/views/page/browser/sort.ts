// A click on a heading sorts one way, then the other, then restores the first order. The URL holds the orders.
import { compareCells, SORTED_ROWS } from "./order.js";

type Order = "ascending" | "descending";
type Cell = HTMLTableCellElement;

/** By a table's rows, or by a row's cells: the order in which they came, and whether each was hidden. */
const originals = new WeakMap<Element, [child: HTMLElement, isHidden: boolean][]>();
const indentedTexts = new WeakMap<Element, string>();

function originalOf(parent: Element): [child: HTMLElement, isHidden: boolean][] {
  if (!originals.has(parent))
    originals.set(
      parent,
      [...(parent.children as HTMLCollectionOf<HTMLElement>)].map((child) => [child, child.hidden === true]),
    );
  return originals.get(parent) ?? [];
}

function sortValueOf(cell: Element | undefined): string | number | null {
  const { dataset, textContent } = cell as Cell;
  return dataset.value === undefined ? textContent : dataset.value ? Number(dataset.value) : null;
}

/** The places of `values`, in that order. With none, in their own. */
const placesIn = (values: ReturnType<typeof sortValueOf>[], order: Order | undefined) =>
  [...values.keys()].sort((a, b) =>
    order ? compareCells(values[a] ?? null, values[b] ?? null, order === "ascending" ? 1 : -1) : 0,
  );

function sortRows(table: HTMLTableElement, heading: Cell | undefined, order: Order | undefined): void {
  const body = table.tBodies[0] as HTMLTableSectionElement;
  for (const cell of body.querySelectorAll<HTMLElement>("[data-sorted]")) {
    if (!indentedTexts.has(cell)) indentedTexts.set(cell, cell.textContent);
    cell.textContent = (order ? cell.dataset.sorted : indentedTexts.get(cell)) as string;
  }
  const rows = originalOf(body);
  const values = rows.map(([row]) => sortValueOf(row.children[heading?.cellIndex ?? 0]));
  placesIn(values, order).forEach((from, place) => {
    const [row, wasHidden] = rows[from] as (typeof rows)[number];
    row.hidden = order ? "part" in table.dataset && place >= SORTED_ROWS : wasHidden;
    body.append(row);
  });
}

/** In a table with a column for each run, a row's heading sorts the columns. */
function sortColumns(table: HTMLTableElement, heading: Cell | undefined, order: Order | undefined): void {
  const cellsOf = (row: Element) =>
    originalOf(row)
      .slice(1)
      .map(([cell]) => cell);
  const places = placesIn(cellsOf(heading?.parentElement ?? (table.rows[0] as Element)).map(sortValueOf), order);
  for (const row of table.rows) row.append(...places.flatMap((from) => cellsOf(row)[from] ?? []));
}

const idOf = (inside: Element) => inside.closest("section")?.id as string;

function entryOf(sort: string | undefined, table: Element): { order?: Order; title?: string } {
  const line = sort?.split("\n").find((each) => each.startsWith(`${idOf(table)} `));
  const [, order, title] = line?.match(/ (ascending|descending) (.*)/) ?? [];
  return { order: order as Order | undefined, title };
}

export function sortTables(sort: string | undefined): void {
  for (const table of document.querySelectorAll("table")) {
    const { order: wanted, title } = entryOf(sort, table);
    const headings = [...table.querySelectorAll<Cell>("th:has(button)")];
    const heading = headings.find(({ textContent }) => textContent === title);
    const order = heading && wanted;
    if (headings.every((each) => each.ariaSort === (each === heading ? order : null))) continue;
    for (const each of headings) each.ariaSort = (each === heading && order) || null;
    (table.classList.contains("across") ? sortColumns : sortRows)(table, heading, order);
  }
}

/** What `sort` becomes by a click on `heading`. */
export function sortAfterClick(sort: string | undefined, heading: Cell): string {
  const orders = heading.classList.contains("number") ? ["descending", "ascending"] : ["ascending", "descending"];
  const order = orders[orders.indexOf(heading.ariaSort ?? "") + 1];
  const others = sort?.split("\n").filter((line) => !line.startsWith(`${idOf(heading)} `)) ?? [];
  return [...others, ...(order ? [`${idOf(heading)} ${order} ${heading.textContent}`] : [])].join("\n");
}
