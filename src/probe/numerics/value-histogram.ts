// How the finite values of a tensor are spread.

const BUCKETS = 60;

export interface ValueHistogram {
  min: number;
  max: number;
  count: number;
  sum: number;
  sumSquares: number;
  /** Each bucket's upper edge, and how many values it has. The buckets are equally wide. */
  limits: number[];
  counts: number[];
}

/** Null where no value is finite. */
export function histogramOf(values: ArrayLike<number>): ValueHistogram | null {
  let [min, max, count, sum, sumSquares] = [Infinity, -Infinity, 0, 0, 0];
  for (let at = 0; at < values.length; at++) {
    const value = values[at] as number;
    if (!Number.isFinite(value)) continue;
    if (value < min) min = value;
    if (value > max) max = value;
    count++;
    sum += value;
    sumSquares += value * value;
  }
  if (count === 0) return null;
  const counts = new Array<number>(max > min ? BUCKETS : 1).fill(0);
  const width = (max - min) / BUCKETS || 1;
  for (let at = 0; at < values.length; at++) {
    const value = values[at] as number;
    if (Number.isFinite(value)) (counts[Math.min(BUCKETS - 1, Math.floor((value - min) / width))] as number)++;
  }
  const limits = counts.map((_, index) => (index === counts.length - 1 ? max : min + (index + 1) * width));
  return { min, max, count, sum, sumSquares, limits, counts };
}
