// A request as each version of HTTP announces it.
import type { EventEmitter } from "node:events";
import type { Writable } from "node:stream";
import type { Outcome } from "../../figures/route-totals.js";

export const REQUESTS = "requests";

export type Enter = <T>(body: () => T) => T;

export interface Answer {
  outcome: Outcome;
  /** Null where none was sent. */
  status: number | null;
}

const NOT_MODIFIED = 304;

export function outcomeOfStatus(status: number): Outcome {
  if (status >= 400) return status >= 500 ? "failed" : "rejected";
  return status >= 300 && status !== NOT_MODIFIED ? "redirected" : "answered";
}

/** For a request that ended before all its answer was sent. */
export function cutOff(status: number | null, hasClientLeft: boolean): Answer {
  if (!hasClientLeft || (status ?? 0) >= 500) return { outcome: "failed", status };
  return { outcome: status === null ? "unanswered" : "cancelled", status };
}

export interface Arrival {
  scheme: "http" | "https";
  method: string;
  target: string;
  /** What emits the events of the request's body. */
  body: EventEmitter;
  /** What the answer is written to. */
  answer: Writable;
  /** How long its last bytes had lain in the kernel, while the thread was busy. Null where that is not known. */
  unreadMs(): number | null;
  /** Whether the server has answered that there is no such thing. */
  isNotFound(): boolean;
  /** May call back more than once, and the first call counts. */
  whenEnded(callback: (answer: Answer) => void): void;
}

/** Gives what the server's handler is to be called through, if anything. */
export type Announce = (arrival: Arrival) => Enter | undefined;
