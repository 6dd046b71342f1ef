// Adds up the requests of a route or the runs of a model, in bounded memory.
import { durationOnly } from "./reading.js";
import { type Durations, type Spread, Totals } from "./totals.js";

export interface CallFigures extends Durations {
  count: number;
  failed: number;
  seconds: number;
  /** From the first one's start to the last one's end. Null for a single call. */
  perSecond: number | null;
}

/** Several calls taken as one. */
export interface CallGroup {
  startMs: number;
  endMs: number;
  failed: number;
  seconds: number;
  spread: Spread;
}

export class CallTotals {
  readonly #durations = new Totals();
  #firstMs = Infinity;
  #lastMs = -Infinity;
  #failed = 0;

  get count(): number {
    return this.#durations.count;
  }

  add(startMs: number, endMs: number, isFailed = false): void {
    this.#note(startMs, endMs, Number(isFailed));
    this.#durations.add(durationOnly((endMs - startMs) / 1000));
  }

  addGroup({ startMs, endMs, failed, seconds, spread }: CallGroup): void {
    this.#note(startMs, endMs, failed);
    this.#durations.add(durationOnly(seconds), spread);
  }

  /** `other` must be on the same clock. */
  merge(other: CallTotals): void {
    if (other.count === 0) return;
    const [startMs, endMs, durations] = [other.#firstMs, other.#lastMs, other.#durations];
    this.addGroup({ startMs, endMs, failed: other.#failed, seconds: durations.seconds, spread: durations.spread() });
  }

  /** Null until there is a call. */
  figures(): CallFigures | null {
    const { count, seconds } = this.#durations;
    if (count === 0) return null;
    const ms = this.#lastMs - this.#firstMs;
    const perSecond = count > 1 && ms > 0 ? (1000 * count) / ms : null;
    return { count, failed: this.#failed, seconds, perSecond, ...this.#durations.durations() };
  }

  #note(startMs: number, endMs: number, failed: number): void {
    if (startMs < this.#firstMs) this.#firstMs = startMs;
    if (endMs > this.#lastMs) this.#lastMs = endMs;
    this.#failed += failed;
  }
}
