// A click on a heading sorts one way, then the other, then restores the first order.

export function makeSortable(table: HTMLTableElement): void {
  const body = table.tBodies[0] as HTMLTableSectionElement;
  const original = [...body.rows];
  const headings = [...table.querySelectorAll("th")];
  headings.forEach((heading, column) => {
    const isText = heading.classList.contains("text");
    const orders = isText ? ["ascending", "descending"] : ["descending", "ascending"];
    const cellOf = (row: HTMLTableRowElement) => row.cells[column] as HTMLElement;
    heading.addEventListener("click", () => {
      const order = orders[orders.indexOf(heading.ariaSort ?? "") + 1] ?? null;
      for (const each of headings) each.ariaSort = each === heading ? order : null;
      const sign = order === "ascending" ? 1 : -1;
      const compare = (a: HTMLElement, b: HTMLElement) => {
        if (isText) return sign * a.textContent.trim().localeCompare(b.textContent.trim(), "en", { numeric: true });
        // What is unknown goes last, either way.
        const [first, second] = [a.dataset.value, b.dataset.value];
        return first && second ? sign * (Number(first) - Number(second)) : Number(!first) - Number(!second);
      };
      body.append(...(order ? original.toSorted((a, b) => compare(cellOf(a), cellOf(b))) : original));
    });
  });
}
