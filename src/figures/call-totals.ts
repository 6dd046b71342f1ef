// Adds up the requests of a route or the runs of a model, in bounded memory. Records and Prometheus both read it.
import { durationOnly } from "./reading.js";
import { type Durations, type SharedTotals, Totals } from "./totals.js";

const [FIRST_MS, LAST_MS, FAILED] = [0, 1, 2];

export interface CallFigures extends Durations {
  count: number;
  failed: number;
  seconds: number;
  /** From the first one's start to the last one's end. Null for a single call. */
  perSecond: number | null;
}

/** Can be posted to a worker. */
export interface SharedCalls {
  durations: SharedTotals;
  cells: Float64Array;
}

export class CallTotals {
  readonly #durations: Totals;
  readonly #cells: Float64Array;

  /** With `shared`, a view of another thread's totals. */
  constructor(shared?: SharedCalls) {
    this.#durations = new Totals(shared?.durations);
    this.#cells = shared?.cells ?? new Float64Array(new SharedArrayBuffer(8 * 3));
  }

  /** Calls are added in the order of their ends. */
  add(startMs: number, endMs: number, isFailed = false): void {
    const cells = this.#cells;
    if (this.#durations.count === 0 || startMs < (cells[FIRST_MS] as number)) cells[FIRST_MS] = startMs;
    cells[LAST_MS] = endMs;
    if (isFailed) (cells[FAILED] as number)++;
    this.#durations.add(durationOnly((endMs - startMs) / 1000));
  }

  /** Null until there is a call. */
  figures(): CallFigures | null {
    const { count, seconds } = this.#durations;
    if (count === 0) return null;
    const [firstMs = 0, lastMs = 0, failed = 0] = this.#cells;
    const perSecond = count > 1 && lastMs > firstMs ? (1000 * count) / (lastMs - firstMs) : null;
    return { count, failed, seconds, perSecond, ...this.#durations.durations() };
  }

  share(): SharedCalls {
    return { durations: this.#durations.share(), cells: this.#cells };
  }
}
