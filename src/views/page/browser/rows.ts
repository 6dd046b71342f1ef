// The rows of all views, with finer ones spliced in where the page has any.
import type { Detail, Rows, View } from "./data.js";

export interface Entry {
  start: number;
  end: number;
  count: number;
  /** The part that is drawn: less than all, where finer rows stand in for the rest. */
  from: number;
  to: number;
  value(column: string): number | null;
}

function entriesOf({ start: starts, seconds, count, columns }: Rows): Entry[] {
  return starts.map((start, at) => {
    const end = start + (seconds[at] as number);
    return { start, end, from: start, to: end, count: count?.[at] ?? 1, value: (name) => columns[name]?.[at] ?? null };
  });
}

function splice(coarse: Entry[], finer: Entry[], { from: wantedFrom, to: wantedTo }: Detail): Entry[] {
  const from = finer.reduce((least, { start }) => Math.min(least, start), wantedFrom);
  const to = finer.reduce((most, { end }) => Math.max(most, end), wantedTo);
  const outside = coarse.flatMap((entry) => {
    if (entry.to < wantedFrom || entry.from > wantedTo) return entry;
    // Times are rounded to a microsecond.
    const [before, after] = [entry.from < from - 2e-6, entry.to > to + 2e-6];
    return [...(before ? [{ ...entry, to: from }] : []), ...(after ? [{ ...entry, from: to }] : [])];
  });
  return [...outside, ...finer].sort((a, b) => a.from - b.from || a.to - b.to);
}

export class RowStore {
  #views = new Map<string, View>();
  readonly #fetched = new Map<string, Detail>();
  readonly #spliced = new Map<string, Entry[]>();

  setViews(views: View[]): void {
    this.#views = new Map(views.map((view) => [view.label, view]));
    this.#spliced.clear();
  }

  setFetched(view: string, detail: Detail | null): void {
    if (detail) this.#fetched.set(view, detail);
    else this.#fetched.delete(view);
    this.#spliced.clear();
  }

  entries(label: string, key: string): Entry[] {
    const id = `${label}\n${key}`;
    if (!this.#spliced.has(id)) this.#spliced.set(id, this.#splice(label, key));
    return this.#spliced.get(id) as Entry[];
  }

  #splice(label: string, key: string): Entry[] {
    const [view, fetched] = [this.#views.get(label), this.#fetched.get(label)];
    const own = view?.rows[key];
    if (!own) return [];
    const widestFirst = [...view.details, ...(fetched ? [fetched] : [])].sort(
      (a, b) => b.to - b.from - (a.to - a.from),
    );
    return widestFirst.reduce((entries, detail) => {
      const finer = detail.rows[key];
      return finer ? splice(entries, entriesOf(finer), detail) : entries;
    }, entriesOf(own));
  }
}

/** Of several that overlap, the one that began last. */
export const entryAt = (entries: Entry[], x: number) => entries.findLast(({ from, to }) => from <= x && x <= to);

export const distanceTo = ({ from, to }: Entry, x: number) => Math.max(0, from - x, x - to);

export const nearestTo = (entries: Entry[], x: number) =>
  entries.reduce<Entry | undefined>(
    (best, entry) => (best && distanceTo(best, x) <= distanceTo(entry, x) ? best : entry),
    undefined,
  );
