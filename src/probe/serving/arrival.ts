// A request as each version of HTTP announces it.
import type { EventEmitter } from "node:events";

export const REQUESTS = "requests";

export type Enter = <T>(body: () => T) => T;

export interface Arrival {
  method: string;
  target: string;
  /** What emits the events of the request's body. */
  body: EventEmitter;
  /** How long its last bytes had lain in the kernel, while the thread was busy. Null where that is not known. */
  unreadMs(): number | null;
  /** Whether the server has answered that there is no such thing. */
  isNotFound(): boolean;
  /** May call back more than once, and the first call counts. */
  whenEnded(callback: (isFailed: boolean) => void): void;
}

/** Gives what the server's handler is to be called through, if anything. */
export type Announce = (arrival: Arrival) => Enter | undefined;
