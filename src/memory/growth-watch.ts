// Follows live tensors across the repeats of one section, and has a rise traced to its lines.
import type { TensorWatch, Undo } from "../adapters/types.js";
import { Trend, type TrendKind } from "../base/trend.js";

// Optimizer state and caches make a new high or two; a leak keeps making them.
const HIGHS_BEFORE_TRACING = 3;
const TRACED_HIGHS = 4;

export interface Growth {
  trend: TrendKind;
  repeats: number;
  /** Since the first repeat began. */
  grownBytes: number;
  /** These two are 0 unless the trend is steady. */
  bytesPerStep: number;
  tensorsPerStep: number;
}

export class GrowthWatch {
  /** Tensors that the repeats themselves left behind, as against the code between them. */
  ownCount = 0;
  readonly #counts = new Trend();
  readonly #bytes = new Trend();
  #high: number;
  #highs = 0;
  readonly #firstMark: unknown;
  #lastMark: unknown;
  #traceAtHigh = HIGHS_BEFORE_TRACING;
  #tracing: { stop: Undo; lastRepeat: number } | null = null;

  constructor(
    private readonly tensors: TensorWatch,
    private readonly traces: boolean,
    private readonly firstCount: number,
    private readonly firstBytes: number,
  ) {
    this.#high = firstCount;
    this.#firstMark = tensors.mark();
  }

  addRepeat(countBefore: number, count: number, bytes: number): void {
    this.ownCount += count - countBefore;
    this.#lastMark = this.tensors.mark();
    this.#counts.add(count);
    this.#bytes.add(bytes);
    if (count > this.#high) {
      this.#high = count;
      this.#highs++;
    }
    if (this.traces && (this.#tracing || this.#highs >= this.#traceAtHigh)) this.#steerTracing();
  }

  get grownCount(): number {
    return this.#counts.growthSince(this.firstCount);
  }

  /** As when the whole loop ran inside one `tidy`. */
  wasFreedSince(): boolean {
    const left = this.tensors.countMadeBetween(this.#firstMark, this.#lastMark);
    const { repeats } = this.#counts;
    return left < Math.min(this.grownCount, (this.#counts.steadyRate() ?? 0) * repeats) / 4;
  }

  read(): Growth {
    const byCount = this.#counts.kind(this.firstCount);
    const steady = byCount === "steady" || this.#bytes.steadyRate() !== null;
    return {
      trend: steady ? "steady" : byCount,
      repeats: this.#counts.repeats,
      grownBytes: this.#bytes.growthSince(this.firstBytes),
      bytesPerStep: this.#bytes.steadyRate() ?? 0,
      tensorsPerStep: this.#counts.steadyRate() ?? 0,
    };
  }

  // Traces in ever rarer bursts, each ending after a few more highs, or when they stop coming.
  #steerTracing(): void {
    const { repeats } = this.#counts;
    if (!this.#tracing) {
      const lastRepeat = repeats + (2 * TRACED_HIGHS * repeats) / this.#highs;
      this.#tracing = { stop: this.tensors.traceEscapes(() => true), lastRepeat };
    } else if (this.#highs >= this.#traceAtHigh + TRACED_HIGHS || repeats > this.#tracing.lastRepeat) {
      this.#tracing.stop();
      this.#tracing = null;
      this.#traceAtHigh = 2 * this.#highs;
    }
  }
}
