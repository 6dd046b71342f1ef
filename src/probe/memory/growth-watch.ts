// Follows live tensors across the repeats of one section, and has a rise traced to its lines.

import { Trend, type TrendKind } from "../../base/trend.js";
import type { TensorWatch, Undo } from "../adapters/adapter-types.js";

// Optimizer state and caches make a new high or two; a leak keeps making them.
const HIGHS_BEFORE_TRACING = 3;
const TRACED_HIGHS = 4;
// Each of the first highs gets a mark, and then ever fewer do.
const MARK_SPACING = 1.05;
const MIN_EQUAL_GAINS = 3;

// Orders the repeats of all sections.
let repeatsEnded = 0;

export interface Growth {
  trend: TrendKind;
  repeats: number;
  /** Since the first repeat began. */
  grownBytes: number;
  /** These two are 0 unless the trend is steady. */
  bytesPerStep: number;
  tensorsPerStep: number;
}

interface Level {
  count: number;
  bytes: number;
}

/** The gain from one level to the next, where it has lately been the same number of tensors each time. */
class EqualGains {
  #lastCount = Number.NaN;
  #lastBytes = Number.NaN;
  #count = 0;
  #bytes = 0;
  #times = 0;

  add(count: number, bytes: number): void {
    if (count - this.#lastCount !== this.#count) {
      this.#count = count - this.#lastCount;
      this.#bytes = this.#times = 0;
    }
    this.#bytes += bytes - this.#lastBytes;
    this.#times++;
    this.#lastCount = count;
    this.#lastBytes = bytes;
  }

  read(): { count: number; bytes: number } | null {
    const isSure = this.#count > 0 && this.#times >= MIN_EQUAL_GAINS;
    return isSure ? { count: this.#count, bytes: this.#bytes / this.#times } : null;
  }
}

export class GrowthWatch {
  /** Tensors that the repeats themselves left behind, as against the code between them. */
  ownCount = 0;
  /** Moments at which the level had just made a new high. */
  readonly marks: unknown[] = [];
  #markAtHigh = 0;
  /** What the last repeat itself left behind. */
  lastOwnCount = 0;
  readonly #eachEnd = new EqualGains();
  readonly #eachHigh = new EqualGains();
  readonly #counts = new Trend();
  readonly #bytes = new Trend();
  #high: number;
  #highs = 0;
  #lastBytes = 0;
  /** A repeat may end with tensors that its caller then frees, as a step does with its gradients. They are not in this. */
  #grownToNextStart = 0;
  readonly #firstMark: unknown;
  #lastMark: unknown;
  #lastEnd = 0;
  #endBefore = 0;
  #traceAtHigh = HIGHS_BEFORE_TRACING;
  #tracing: { stop: Undo; firstRepeat: number; lastRepeat: number; leastGain: number } | null = null;

  constructor(
    private readonly tensors: TensorWatch,
    private readonly traces: boolean,
    private readonly firstCount: number,
    private readonly firstBytes: number,
  ) {
    this.#high = firstCount;
    this.#firstMark = tensors.mark();
  }

  /** True where the level has made a new high. */
  addRepeat(before: Level, { count, bytes }: Level): boolean {
    this.lastOwnCount = count - before.count;
    this.#grownToNextStart = before.bytes - this.firstBytes + Math.max(0, bytes - this.#lastBytes);
    this.ownCount += this.lastOwnCount;
    this.#lastMark = this.tensors.mark();
    this.#endBefore = this.#lastEnd;
    this.#lastEnd = ++repeatsEnded;
    this.#counts.add(count);
    this.#bytes.add(bytes);
    this.#eachEnd.add(count, bytes);
    const isHigh = count > this.#high;
    if (isHigh && this.#tracing) this.#tracing.leastGain = Math.min(this.#tracing.leastGain, bytes - this.#lastBytes);
    this.#lastBytes = bytes;
    if (isHigh) {
      this.#high = count;
      this.#eachHigh.add(count, bytes);
      if (++this.#highs >= this.#markAtHigh) {
        this.marks.push(this.#lastMark);
        this.#markAtHigh = MARK_SPACING * this.#highs;
      }
    }
    if (this.traces && (this.#tracing || this.#highs >= this.#traceAtHigh)) this.#steerTracing();
    return isHigh;
  }

  /** What each of the last repeats has gained, where that was the same number of tensors. */
  get exactRate(): Pick<Growth, "bytesPerStep" | "tensorsPerStep"> | null {
    const gain = this.#eachEnd.read();
    return gain && { tensorsPerStep: gain.count, bytesPerStep: gain.bytes };
  }

  /** Rises when there is more to tell of a leak. */
  get evidence(): number {
    return this.#counts.steadyRate() === null ? 0 : 2 * this.#traceAtHigh + Number(this.#tracing !== null);
  }

  get grownCount(): number {
    return this.#counts.growthSince(this.firstCount);
  }

  /** The last repeats of both came in turns, so both saw the same tensors gained. */
  alternatesWith(other: GrowthWatch): boolean {
    return this.#lastEnd > other.#endBefore && other.#lastEnd > this.#endBefore;
  }

  /** As when the whole loop ran inside one `tidy`, or each repeat had larger data of its own. */
  wasFreedSince(bytesNow: number): boolean {
    const { repeats } = this.#counts;
    if (this.#counts.steadyRate() === null) {
      const gained = Math.min(this.#bytes.growthSince(this.firstBytes), (this.#bytes.steadyRate() ?? 0) * repeats);
      return this.#bytes.growthSince(bytesNow) > gained / 2;
    }
    const left = this.tensors.countMadeBetween(this.#firstMark, this.#lastMark);
    return left < Math.min(this.grownCount, (this.#counts.steadyRate() ?? 0) * repeats) / 4;
  }

  /** Of the latest repeats, those in which it has leaked at this rate. */
  leakingRepeats({ tensorsPerStep, bytesPerStep }: Growth): number {
    return tensorsPerStep > 0
      ? this.#counts.repeatsRisingAt(tensorsPerStep)
      : this.#bytes.repeatsRisingAt(bytesPerStep);
  }

  read(): Growth {
    const byCount = this.#counts.kind(this.firstCount);
    const steady = byCount === "steady" || this.#bytes.steadyRate() !== null;
    const rate = { bytesPerStep: this.#bytes.steadyRate() ?? 0, tensorsPerStep: this.#counts.steadyRate() ?? 0 };
    const high = this.#eachHigh.read();
    if (high && rate.tensorsPerStep > 0 && rate.tensorsPerStep < 1)
      rate.bytesPerStep = (rate.tensorsPerStep * high.bytes) / high.count;
    const exact = this.exactRate;
    const isExact = exact && Math.abs(exact.tensorsPerStep / rate.tensorsPerStep - 1) < 0.2;
    return {
      trend: steady ? "steady" : byCount,
      repeats: this.#counts.repeats,
      grownBytes: Math.min(this.#bytes.growthSince(this.firstBytes), steady ? this.#grownToNextStart : Infinity),
      ...(isExact ? exact : rate),
    };
  }

  // Traces in ever rarer bursts, each ending after a few more highs, or when they stop coming.
  #steerTracing(): void {
    const { repeats } = this.#counts;
    if (!this.#tracing) {
      const lastRepeat = repeats + (2 * TRACED_HIGHS * repeats) / this.#highs;
      this.#tracing = {
        stop: this.tensors.traceEscapes(() => true),
        firstRepeat: repeats,
        lastRepeat,
        leastGain: Infinity,
      };
      return;
    }
    const { stop, firstRepeat, lastRepeat, leastGain } = this.#tracing;
    if (this.#highs < this.#traceAtHigh + TRACED_HIGHS && repeats <= lastRepeat) return;
    // Bytes that rise faster than these highs explain are a rarer leak, which a short burst would miss.
    if (repeats < 2 * firstRepeat && (this.#bytes.steadyRate() ?? -Infinity) > 2 * leastGain) return;
    stop();
    this.#tracing = null;
    this.#traceAtHigh = 2 * this.#highs;
  }
}
