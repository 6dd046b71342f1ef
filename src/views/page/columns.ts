// Turns a series' rows into the columns that the page draws.
import { toMicrosecond } from "../../base/units.js";
import type { Charted, RowsOf } from "../../reader/model/range.js";
import { type Row, thin } from "../../reader/model/series.js";
import type { Steps } from "../../reader/model/steps.js";
import type { Rows } from "./browser/data.js";

export type Columns = Record<string, (row: Row) => number | null>;

/** Which series a key of the page's rows comes from, and which of its values the page needs. */
export interface Source {
  charted: Charted;
  columns: Columns;
}

export const short = (value: number | null) => (value === null ? null : Number(value.toPrecision(5)));

export const peakColumn = (name: string, channel: number): Columns => ({ [name]: (row) => short(row.max(channel)) });

export const meanColumns = (name: string, channel: number): Columns => ({
  [name]: (row) => short(row.mean(channel)),
  [`${name} low`]: (row) => (row.count > 1 ? short(row.min(channel)) : null),
  [`${name} high`]: (row) => (row.count > 1 ? short(row.max(channel)) : null),
});

export function encodeRows(rows: Row[], columns: Columns): Rows {
  const filled = Object.entries(columns)
    .map(([name, read]) => [name, rows.map(read)] as const)
    .filter(([, values]) => values.some((value) => value !== null));
  return {
    start: rows.map(({ start }) => toMicrosecond(start)),
    seconds: rows.map(({ start, end }) => Number((end - start).toPrecision(6))),
    ...(rows.some(({ count }) => count > 1) && { count: rows.map(({ count }) => count) }),
    columns: Object.fromEntries(filled),
  };
}

export function encodeSteps(steps: Steps, rowsOf: RowsOf, limit: number): Rows {
  const ranges = steps.source ? steps.rangesOf(thin(rowsOf(steps.source), limit)) : [];
  return {
    start: ranges.map(({ start }) => toMicrosecond(start)),
    seconds: ranges.map(({ start, end }) => toMicrosecond(end - start)),
    columns: { first: ranges.map(({ first }) => first), last: ranges.map(({ last }) => last) },
  };
}
