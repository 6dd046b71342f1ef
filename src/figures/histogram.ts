// Counts durations in buckets whose width grows with the duration.

const MIN_SECONDS = 1e-9;
const MAX_SECONDS = 2 ** 24;

/** The bits of a duration's mantissa that name its bucket. `FINE` is off by less than 0.4%, and `COARSE` by about 3%. */
export const [FINE, COARSE] = [7, 4];

/** The numbers of the coarse buckets from `MIN_SECONDS` to `MAX_SECONDS`, the last not included. */
export const COARSE_BUCKETS = { from: (1023 - 30) << COARSE, to: (1023 + 25) << COARSE };

// A positive double's bits rise with its value, so its exponent and the first bits of its mantissa name a bucket.
const MANTISSA_BITS_IN_HIGH_WORD = 20;
const scratch = new DataView(new ArrayBuffer(8));

/** The counts of neighbouring buckets, from the one that has the number `first`. */
export interface Buckets {
  first: number;
  counts: ArrayLike<number>;
}

export class Histogram implements Buckets {
  first = 0;
  /** A plain array, since a run has thousands of small histograms, and a typed one is slow to make. */
  counts: number[] = [];
  readonly #droppedBits: number;

  constructor(bits = FINE) {
    this.#droppedBits = MANTISSA_BITS_IN_HIGH_WORD - bits;
  }

  add(seconds: number, count = 1): void {
    const bucket = this.#bucketOf(seconds);
    // Half as much again, so that a widening range is not copied at each step.
    this.#reach(bucket, bucket, this.counts.length >> 1);
    (this.counts[bucket - this.first] as number) += count;
  }

  /** The buckets must be of this histogram's width. */
  addBuckets({ first, counts }: Buckets, weight = 1): void {
    if (counts.length === 0) return;
    this.#reach(first, first + counts.length - 1, 0);
    for (let index = 0; index < counts.length; index++)
      (this.counts[first + index - this.first] as number) += weight * (counts[index] as number);
  }

  /** Without the empty buckets at either end. */
  trimmed(): { first: number; counts: number[] } {
    const from = Math.max(0, this.counts.findIndex(Boolean));
    return {
      first: this.first + from,
      counts: this.counts.slice(from, this.counts.findLastIndex(Boolean) + 1),
    };
  }

  /** The middle and the count of each bucket that has any. */
  list(): [seconds: number, count: number][] {
    const listed: [number, number][] = [];
    this.counts.forEach((count, index) => {
      if (count > 0) listed.push([this.#within(index, 0.5), count]);
    });
    return listed;
  }

  /** The middle of the bucket that has the given rank, counted from 1. */
  atRank(rank: number): number {
    return this.#within(this.#locate(rank).index, 0.5);
  }

  /** The duration that `count` of them lie below, if those of each bucket are spread evenly. */
  secondsAbove(count: number): number {
    const { index, before } = this.#locate(count);
    return this.#within(index, Math.min(1, (count - before) / (this.counts[index] || 1)));
  }

  /** Of those in later buckets than `seconds`. */
  countAbove(seconds: number): number {
    const from = Math.max(0, this.#bucketOf(seconds) + 1 - this.first);
    return this.counts.slice(from).reduce((sum, count) => sum + count, 0);
  }

  #locate(rank: number): { index: number; before: number } {
    const { counts } = this;
    let [index, before] = [0, 0];
    while (index < counts.length - 1 && before + (counts[index] as number) < rank) before += counts[index++] as number;
    return { index, before };
  }

  #bucketOf(seconds: number): number {
    scratch.setFloat64(0, Math.min(Math.max(seconds, MIN_SECONDS), MAX_SECONDS));
    return scratch.getUint32(0) >>> this.#droppedBits;
  }

  /** `share` goes from 0 at the bucket's lower edge to 1 at its upper one. */
  #within(index: number, share: number): number {
    scratch.setUint32(0, (this.first + index + share) * 2 ** this.#droppedBits);
    scratch.setUint32(4, 0);
    return scratch.getFloat64(0);
  }

  #reach(low: number, high: number, spare: number): void {
    const { first, counts } = this;
    const last = first + counts.length - 1;
    if (low >= first && high <= last) return;
    const isEmpty = counts.length === 0;
    this.first = isEmpty || low < first ? low - spare : first;
    this.counts = new Array((isEmpty || high > last ? high + spare : last) - this.first + 1).fill(0);
    for (let index = 0; index < counts.length; index++)
      this.counts[first - this.first + index] = counts[index] as number;
  }
}
