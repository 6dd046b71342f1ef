// A click on a heading sorts one way, then the other, then restores the first order.
import { compareCells, SORTED_ROWS } from "./order.js";

export function makeSortable(table: HTMLTableElement): void {
  const body = table.tBodies[0] as HTMLTableSectionElement;
  const original = [...body.rows];
  const further = new Set(original.filter(({ hidden }) => hidden));
  const indented = [...body.querySelectorAll<HTMLElement>("[data-sorted]")].map(
    (cell) => [cell, cell.textContent] as const,
  );
  const headings = [...table.querySelectorAll("th")];
  headings.forEach((heading, column) => {
    const isText = heading.classList.contains("text");
    const orders = isText ? ["ascending", "descending"] : ["descending", "ascending"];
    const valueIn = ({ cells }: HTMLTableRowElement) => {
      const { dataset, textContent } = cells[column] as HTMLElement;
      return isText ? textContent : dataset.value ? Number(dataset.value) : null;
    };
    heading.addEventListener("click", () => {
      const order = orders[orders.indexOf(heading.ariaSort ?? "") + 1] ?? null;
      for (const each of headings) each.ariaSort = each === heading ? order : null;
      for (const [cell, text] of indented) cell.textContent = order ? (cell.dataset.sorted as string) : text;
      const sign = order === "ascending" ? 1 : -1;
      const rows = order ? original.toSorted((a, b) => compareCells(valueIn(a), valueIn(b), sign)) : original;
      rows.forEach((row, place) => {
        row.hidden = order ? "part" in table.dataset && place >= SORTED_ROWS : further.has(row);
      });
      body.append(...rows);
    });
  });
}

/** Gives `table` the order that `earlier` has. */
export function sortAs(table: HTMLTableElement, earlier: HTMLTableElement): void {
  const sorted = earlier.querySelector("th[aria-sort]");
  const heading = [...table.querySelectorAll("th")].find(({ textContent }) => textContent === sorted?.textContent);
  while (heading && heading.ariaSort !== sorted?.ariaSort) heading.click();
}
