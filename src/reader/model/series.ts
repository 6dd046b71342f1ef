// Values over time in a bounded number of rows. When it is full, neighbours merge, and their extremes survive.

// Each channel of a row has these five.
const [MIN, MAX, SUM, COUNT, MAX_AT, CELL] = [0, 1, 2, 3, 4, 5];

export class Row {
  /** Of the entries merged into it. */
  count = 0;
  cells: number[] = [];

  constructor(
    public start: number,
    public end: number,
  ) {}

  min(channel: number): number | null {
    return this.#cell(channel, MIN);
  }

  max(channel: number): number | null {
    return this.#cell(channel, MAX);
  }

  /** When the first entry that has the maximum began. */
  maxAt(channel: number): number | null {
    return this.#cell(channel, MAX_AT);
  }

  /** Of the entries that have a value there. */
  countOf(channel: number): number {
    return this.#cell(channel, COUNT) ?? 0;
  }

  sum(channel: number): number | null {
    return this.#cell(channel, SUM);
  }

  mean(channel: number): number | null {
    const sum = this.sum(channel);
    return sum === null ? null : sum / (this.#cell(channel, COUNT) as number);
  }

  include(channel: number, min: number, max: number, sum: number, count: number, maxAt: number): void {
    const { cells } = this;
    const at = channel * CELL;
    while (cells.length <= at) cells.push(Infinity, -Infinity, 0, 0, 0);
    if (max > (cells[at + MAX] as number)) cells[at + MAX_AT] = maxAt;
    cells[at + MIN] = Math.min(cells[at + MIN] as number, min);
    cells[at + MAX] = Math.max(cells[at + MAX] as number, max);
    cells[at + SUM] = (cells[at + SUM] as number) + sum;
    cells[at + COUNT] = (cells[at + COUNT] as number) + count;
  }

  #cell(channel: number, part: number): number | null {
    return this.cells[channel * CELL + COUNT] ? (this.cells[channel * CELL + part] as number) : null;
  }
}

function merge(rows: Row[]): Row {
  const merged = new Row(Infinity, -Infinity);
  for (const { start, end, count, cells } of rows) {
    merged.start = Math.min(merged.start, start);
    merged.end = Math.max(merged.end, end);
    merged.count += count;
    const cell = (at: number) => cells[at] as number;
    for (let at = 0; at < cells.length; at += CELL)
      merged.include(at / CELL, cell(at + MIN), cell(at + MAX), cell(at + SUM), cell(at + COUNT), cell(at + MAX_AT));
  }
  return merged;
}

export function thin(rows: Row[], limit: number): Row[] {
  if (rows.length <= limit) return rows;
  const edge = (index: number) => Math.floor((index * rows.length) / limit);
  return Array.from({ length: limit }, (_, index) => merge(rows.slice(edge(index), edge(index + 1))));
}

/** The row that has a channel's highest value; the first, of several. */
export const highestRow = (rows: Row[], channel: number) =>
  rows.reduce<Row | undefined>(
    (best, row) => ((row.max(channel) ?? -Infinity) > (best?.max(channel) ?? -Infinity) ? row : best),
    undefined,
  );

export class Series {
  rows: Row[] = [];
  #stride = 1;

  /** `capacity` is even. */
  constructor(readonly capacity: number) {}

  add(start: number, end: number, values: readonly (number | null)[]): void {
    this.#addAfter(this.rows.length - 1, start, end, values);
  }

  /** As `add`, but an entry of an earlier time, as from another thread's file, goes to its place. Not for one that is copied. */
  insert(start: number, end: number, values: readonly (number | null)[]): Row {
    const { rows } = this;
    let [low, high] = [0, rows.length];
    if (end >= (rows.at(-1)?.start ?? -Infinity)) low = high;
    while (low < high) {
      const middle = (low + high) >> 1;
      if ((rows[middle] as Row).start <= start) low = middle + 1;
      else high = middle;
    }
    return this.#addAfter(low - 1, start, end, values);
  }

  #addAfter(index: number, start: number, end: number, values: readonly (number | null)[]): Row {
    let row = this.rows[index];
    const liesInside = row && index < this.rows.length - 1 && start < row.end;
    if (!row || (row.count >= this.#stride && !liesInside)) {
      const isFull = this.rows.length === this.capacity;
      if (isFull) {
        this.rows = this.thinned(this.capacity / 2);
        this.#stride *= 2;
      }
      row = new Row(start, end);
      this.rows.splice((isFull ? index >> 1 : index) + 1, 0, row);
    }
    row.count++;
    if (start < row.start) row.start = start;
    if (end > row.end) row.end = end;
    for (let channel = 0; channel < values.length; channel++) {
      const value = values[channel];
      if (typeof value === "number") row.include(channel, value, value, value, 1, start);
    }
    return row;
  }

  copy(): Series {
    const copy = new Series(this.capacity);
    // Only the last row still changes.
    copy.rows = this.rows.map((row, index) => (index === this.rows.length - 1 ? merge([row]) : row));
    copy.#stride = this.#stride;
    return copy;
  }

  /** At most `limit` rows. */
  thinned(limit: number): Row[] {
    return thin(this.rows, limit);
  }

  /** Each row's mean, where it has one. */
  means(channel: number, limit = Infinity): number[] {
    return this.thinned(limit).flatMap((row) => row.mean(channel) ?? []);
  }
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  return ((sorted[(sorted.length - 1) >> 1] as number) + (sorted[sorted.length >> 1] as number)) / 2;
}
