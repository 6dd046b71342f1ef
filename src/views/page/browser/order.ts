// The order of a sorted table, which the page and the code that chooses its rows must agree on.

/** Of a table that the page does not have whole, this many sorted rows are shown. */
export const SORTED_ROWS = 100;

const collator = new Intl.Collator("en", { numeric: true });

/** `sign` is 1 for ascending. What is unknown goes last, either way. */
export function compareCells(a: string | number | null, b: string | number | null, sign: number): number {
  if (a === null || b === null) return Number(a === null) - Number(b === null);
  return sign * (typeof a === "number" && typeof b === "number" ? a - b : collator.compare(String(a), String(b)));
}
