// Adds up the requests of a route, or of all routes. The job and the reader of its single calls both use it.
import { type CallFigures, CallTotals } from "./call-totals.js";

/**
 * The ends of a request that are neither a success nor the server's failure. A `redirected` one was sent elsewhere, and
 * a `rejected` one had a status of 400 to 499.
 * The client left a `cancelled` one while it was being answered, and an `unanswered` one before that.
 */
export const OTHER_OUTCOMES = ["redirected", "rejected", "cancelled", "unanswered"] as const;
export type OtherOutcome = (typeof OTHER_OUTCOMES)[number];
export type Outcome = "answered" | "failed" | OtherOutcome;

export const wasLeft = (outcome: string | undefined) => outcome === "cancelled" || outcome === "unanswered";

/** Here `cancelled` includes those that were `unanswered`. */
export interface RouteFigures extends CallFigures, Record<OtherOutcome, number> {
  /** The time before Node read a request. */
  waits: CallFigures | null;
  /** From the start of a request to the first piece of its answer, for those that were answered in pieces. */
  firstByte: CallFigures | null;
}

export class RouteTotals {
  readonly calls = new CallTotals();
  readonly waits = new CallTotals();
  readonly firstByte = new CallTotals();
  readonly #outcomes = { redirected: 0, rejected: 0, cancelled: 0, unanswered: 0 };

  addOutcome(outcome: Outcome | undefined, count: number): void {
    if (!outcome || outcome === "answered" || outcome === "failed") return;
    this.#outcomes[outcome] += count;
    if (outcome === "unanswered") this.#outcomes.cancelled += count;
  }

  /** Null until a request has ended. */
  figures(): RouteFigures | null {
    const calls = this.calls.figures();
    return calls && { ...calls, ...this.#outcomes, waits: this.waits.figures(), firstByte: this.firstByte.figures() };
  }
}
