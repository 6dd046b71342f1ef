// A table that is too wide for the page would cut the number at its edge. It is first set tighter, and if that is not enough,
// each of its rows becomes a block of labelled cells.

/** More columns than this do not fit on A4. */
const MAX_PRINTED_COLUMNS = 18;

const holderOf = (table: Element) => table.parentElement as HTMLElement;

/** A browser lays out the paper only later, so there the columns are counted. */
const isTooWide = (table: HTMLTableElement) =>
  document.body.classList.contains("printing")
    ? (table.rows[0]?.cells.length ?? 0) * (table.classList.contains("across") ? 3 : 1) > MAX_PRINTED_COLUMNS
    : holderOf(table).scrollWidth > holderOf(table).clientWidth;

export function fitTables(): void {
  const tables = [...document.querySelectorAll("table")];
  const tops = tables.map((table) => holderOf(table).scrollTop);
  for (const table of tables) table.classList.remove("tight", "stacked");
  for (const table of tables.filter(isTooWide)) table.classList.add("tight");
  for (const table of tables.filter(isTooWide)) {
    const titles = [...(table.rows[0]?.cells ?? [])].map(({ firstChild }) => firstChild?.textContent?.trim());
    for (const cell of table.querySelectorAll("td")) cell.dataset.title = titles[cell.cellIndex];
    table.classList.replace("tight", "stacked");
  }
  tables.forEach((table, at) => {
    holderOf(table).scrollTop = tops[at] as number;
  });
}
