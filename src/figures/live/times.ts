// Durations among the running figures. They are counted by their first three digits, rounded up, so a histogram whose
// bounds have up to three digits is exact, and a quantile is off by at most 0.5%.
import { addCells, type Counted, combineHeads, FIRST, LAST, type Labels, MAX, MIN, SUM } from "./counts.js";

/** The buckets come in parts, which are made as they are needed. */
export const PART_CELLS = 100;
const BUCKETS_A_DECADE = 900;

export const blankHead = () => [0, Infinity, 0, Infinity, 0];

export function bucketOf(seconds: number): number {
  let [digits, decades] = [Math.max(0, Math.round(1e9 * seconds)), 0];
  for (; digits >= 1000; decades++) digits = Math.ceil(digits / 10);
  return BUCKETS_A_DECADE * decades + digits;
}

function upperBoundOf(bucket: number): number {
  const decades = Math.max(0, Math.floor((bucket - 100) / BUCKETS_A_DECADE));
  return ((bucket - BUCKETS_A_DECADE * decades) * 10 ** decades) / 1e9;
}

export class Times {
  count = 0;
  readonly #head = blankHead();
  /** By their number. */
  readonly #parts: number[][] = [];

  constructor(readonly labels: Labels) {}

  /** One for each set of labels that `labelsOf` gives. Those for which it gives null are left out. */
  static by(all: Counted[], labelsOf: (labels: Labels) => Labels | null): Times[] {
    const [byKey, byLabels] = [new Map<string, Times>(), new Map<Labels, Times | null>()];
    const find = (labels: Labels | null) => {
      const key = JSON.stringify(labels);
      if (labels && !byKey.has(key)) byKey.set(key, new Times(labels));
      return byKey.get(key) ?? null;
    };
    for (const each of all) {
      if (!byLabels.has(each.labels)) byLabels.set(each.labels, find(labelsOf(each.labels)));
      byLabels.get(each.labels)?.add(each);
    }
    return [...byKey.values()].filter(({ count }) => count > 0);
  }

  get seconds(): number {
    return this.#head[SUM] as number;
  }

  get minSeconds(): number {
    return this.#head[MIN] as number;
  }

  get maxSeconds(): number {
    return this.#head[MAX] as number;
  }

  /** From the first one's start to the last one's end. Null for a single one. */
  get perSecond(): number | null {
    const seconds = (this.#head[LAST] as number) - (this.#head[FIRST] as number);
    return this.count > 1 && seconds > 0 ? this.count / seconds : null;
  }

  add({ part, cells }: Counted): void {
    if (part === null) {
      combineHeads(this.#head, cells);
      return;
    }
    for (const count of cells) this.count += count;
    const known = this.#parts[part];
    if (known) addCells(known, cells);
    else this.#parts[part] = [...cells];
  }

  /** For each of the rising `bounds`, how many lie above the one before and not above it; then how many lie above all. */
  countsIn(bounds: readonly number[]): number[] {
    const [edges, counts] = [bounds.map(bucketOf), [...bounds.map(() => 0), 0]];
    let at = 0;
    this.#forEach((bucket, count) => {
      while (bucket > (edges[at] ?? Infinity)) at++;
      (counts[at] as number) += count;
    });
    return counts;
  }

  /** By nearest rank. */
  quantile(share: number): number {
    let [left, found] = [Math.ceil(share * this.count), 0];
    this.#forEach((bucket, count) => {
      if (left > 0) found = bucket;
      left -= count;
    });
    const middle = (upperBoundOf(Math.max(0, found - 1)) + upperBoundOf(found)) / 2;
    return Math.min(Math.max(middle, this.minSeconds), this.maxSeconds);
  }

  #forEach(visit: (bucket: number, count: number) => void): void {
    this.#parts.forEach((cells, part) => {
      for (let at = 0; at < cells.length; at++) if (cells[at]) visit(PART_CELLS * part + at, cells[at] as number);
    });
  }
}
