// Requests over time, in a bounded number of rows of equal length. Each row has a histogram, so rows add up exactly, also
// those of different processes.
import { type Buckets, COARSE, Histogram } from "../../figures/histogram.js";

const FIRST_WIDTH_SECONDS = 1 / 128;
/** The kernel's usual tick. A shorter mean wait to be read is its rounding. */
export const UNREAD_TICK_SECONDS = 0.004;

/** Requests that ended in some time. Those that their clients left are in `count` alone, since a client chose their length. */
export interface Ended {
  count: number;
  failed: number;
  /** Of those in `times`: how many they are, their sum, and that of their waits to be read, as far as those are known. */
  timed: number;
  seconds: number;
  unreadSeconds: number;
  times: Buckets;
}

export class TrafficRow implements Ended {
  count = 0;
  failed = 0;
  timed = 0;
  seconds = 0;
  unreadSeconds = 0;
  readonly times = new Histogram(COARSE);

  constructor(
    public start = Infinity,
    public end = -Infinity,
  ) {}

  static of(rows: TrafficRow[]): TrafficRow {
    return rows.reduce((all, row) => all.extend(row), new TrafficRow());
  }

  get perSecond(): number {
    return this.count / (this.end - this.start);
  }

  /** With the wait to be read, as a client sees it. */
  get meanSeconds(): number {
    return (this.seconds + this.unreadSeconds) / this.timed;
  }

  /** Null where none was timed. */
  quantile(share: number): number | null {
    return this.timed > 0 ? this.times.secondsAbove(share * this.timed) : null;
  }

  add({ count, failed, timed, seconds, unreadSeconds, times }: Ended, weight = 1): void {
    this.count += weight * count;
    this.failed += weight * failed;
    this.timed += weight * timed;
    this.seconds += weight * seconds;
    this.unreadSeconds += weight * unreadSeconds;
    this.times.addBuckets(times, weight);
  }

  extend(row: TrafficRow): this {
    this.add(row);
    [this.start, this.end] = [Math.min(this.start, row.start), Math.max(this.end, row.end)];
    return this;
  }
}

export class Traffic {
  /** A power of two, in seconds. Rows begin at its multiples on the run's clock. */
  width = FIRST_WIDTH_SECONDS;
  /** When the first and the last request ended. */
  from = Infinity;
  to = -Infinity;
  /** By their start, over `width`. */
  #rows = new Map<number, TrafficRow>();

  constructor(private readonly capacity: number) {}

  /** The sum of `all`, in rows that are at least `minWidth` long. */
  static merged(all: Traffic[], minWidth = 0): Traffic {
    const merged = new Traffic(all[0]?.capacity ?? 1);
    while (merged.width < minWidth || all.some(({ width }) => width > merged.width)) merged.width *= 2;
    for (const { from, to } of all) merged.#reach(from, to);
    for (const each of all) merged.#addRows(each.#rows);
    return merged;
  }

  /** In order of time, without those in which no request ended. */
  get rows(): TrafficRow[] {
    return [...this.#rows.values()].sort((a, b) => a.start - b.start);
  }

  /** A row that straddles an end counts by its share. */
  between({ start, end }: { start: number; end: number }): TrafficRow {
    const sum = new TrafficRow(start, end);
    for (const row of this.#rows.values()) {
      const overlap = Math.min(end, row.end) - Math.max(start, row.start);
      if (overlap > 0) sum.add(row, overlap / this.width);
    }
    return sum;
  }

  /** `seconds` is null for a request that its client left. */
  addOne(end: number, seconds: number | null, unreadSeconds: number, failed: number): void {
    this.#reach(end, end);
    const row = this.#rowAt(end);
    row.count++;
    row.failed += failed;
    if (seconds === null) return;
    row.timed++;
    row.seconds += seconds;
    row.unreadSeconds += unreadSeconds;
    row.times.add(seconds);
  }

  /** They are spread evenly from `from` to `to`. */
  addMany(from: number, to: number, ended: Ended): void {
    this.#reach(from, to);
    if (to <= from) this.#rowAt(to).add(ended);
    for (let at = from; at < to; ) {
      const row = this.#rowAt(at);
      row.add(ended, (Math.min(to, row.end) - at) / (to - from));
      at = row.end;
    }
  }

  #reach(from: number, to: number): void {
    if (from < this.from) this.from = from;
    if (to > this.to) this.to = to;
    if (!(this.to - this.from > this.capacity * this.width)) return;
    while (this.to - this.from > this.capacity * this.width) this.width *= 2;
    const narrower = this.#rows;
    this.#rows = new Map();
    this.#addRows(narrower);
  }

  #addRows(rows: Map<number, TrafficRow>): void {
    for (const row of rows.values()) this.#rowAt(row.start).add(row);
  }

  #rowAt(seconds: number): TrafficRow {
    const index = Math.floor(seconds / this.width);
    let row = this.#rows.get(index);
    if (!row) {
      row = new TrafficRow(index * this.width, (index + 1) * this.width);
      this.#rows.set(index, row);
    }
    return row;
  }
}

/** Neighbouring rows, merged until each has `minTimed` requests. What is left over goes to the last. */
export function blocksOf(rows: TrafficRow[], minTimed: number): TrafficRow[] {
  const blocks = [new TrafficRow()];
  for (const row of rows)
    if ((blocks.at(-1) as TrafficRow).extend(row).timed >= minTimed) blocks.push(new TrafficRow());
  const rest = blocks.pop() as TrafficRow;
  blocks.at(-1)?.extend(rest);
  return blocks;
}
