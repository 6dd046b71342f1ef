// Counts durations in buckets 1/128 of an octave wide, so a quantile is off by less than 0.4%.

const MIN_SECONDS = 1e-9;
const MAX_SECONDS = 2 ** 24;

// A positive double's bits rise with its value: the exponent and seven bits of the mantissa name the bucket.
const DROPPED_BITS = 13;
const scratch = new DataView(new ArrayBuffer(8));

function bucketOf(seconds: number): number {
  scratch.setFloat64(0, Math.min(Math.max(seconds, MIN_SECONDS), MAX_SECONDS));
  return scratch.getUint32(0) >>> DROPPED_BITS;
}

function middleOf(bucket: number): number {
  scratch.setUint32(0, (2 * bucket + 1) << (DROPPED_BITS - 1));
  scratch.setUint32(4, 0);
  return scratch.getFloat64(0);
}

export interface Buckets {
  first: number;
  counts: Float64Array;
}

export class Histogram {
  constructor(private buckets: Buckets = { first: 0, counts: new Float64Array(0) }) {}

  add(seconds: number, count = 1): void {
    const bucket = bucketOf(seconds);
    const { first, counts } = this.buckets;
    if (bucket < first || bucket >= first + counts.length) {
      const [low, high] = counts.length === 0 ? [bucket, bucket] : [first, first + counts.length - 1];
      // Half as much again, so that a widening range is not copied at each step.
      const spare = counts.length >> 1;
      this.#moveTo(bucket < low ? bucket - spare : low, bucket > high ? bucket + spare : high, ArrayBuffer);
    }
    (this.buckets.counts[bucket - this.buckets.first] as number) += count;
  }

  /** The middle and the count of each bucket that has any. */
  list(): [seconds: number, count: number][] {
    const { first, counts } = this.buckets;
    return [...counts].flatMap((count, index) =>
      count > 0 ? [[middleOf(first + index), count] as [number, number]] : [],
    );
  }

  /** The duration of the given rank, counted from 1. */
  atRank(rank: number): number {
    const { first, counts } = this.buckets;
    let [index, seen] = [0, counts[0] ?? 0];
    while (seen < rank && index < counts.length - 1) seen += counts[++index] as number;
    return middleOf(first + index);
  }

  /** Moves the counts to memory that another thread can read, with room for any duration. */
  share(): Buckets {
    const { first, counts } = this.buckets;
    const [low, high] = [bucketOf(0), bucketOf(MAX_SECONDS)];
    if (counts.length === 0) this.#moveTo(low, high, SharedArrayBuffer);
    else if (!(counts.buffer instanceof SharedArrayBuffer))
      this.#moveTo(Math.min(low, first), Math.max(high, first + counts.length - 1), SharedArrayBuffer);
    return this.buckets;
  }

  #moveTo(first: number, last: number, Memory: typeof ArrayBuffer | typeof SharedArrayBuffer): void {
    const old = this.buckets;
    const counts = new Float64Array(new Memory(8 * (last - first + 1)));
    if (old.counts.length > 0) counts.set(old.counts, old.first - first);
    this.buckets = { first, counts };
  }
}
