// What the main thread and the worker say to each other, on one port for each rank.
import type { MessagePort } from "node:worker_threads";

export interface MemberSettings {
  url: string;
  /** The PEM text of the authority that signed the server's certificate, where no public one did. */
  ca: string | undefined;
  runId: string;
  rank: number;
  worldSize: number;
  timeoutMs: number;
}

export interface NewMember {
  settings: MemberSettings;
  port: MessagePort;
}

/** Values travel as text. `deadline` is by `clockMs`. */
export type Request =
  | { type: "gather"; round: number; text: string; deadline: number }
  | { type: "report"; key: string; text: string }
  | { type: "close" };

export type Reply =
  | { type: "joined" }
  | { type: "refused"; message: string }
  | { type: "log"; level: "info" | "warn" | "error"; message: string }
  | { type: "gathered"; round: number; texts: (string | null)[] }
  /** Only rank 0 gets texts. */
  | { type: "reported"; key: string; texts: (string | null)[] | null }
  | { type: "closed" };

/** A monotonic clock that reads the same in every thread. */
export const clockMs = () => Number(process.hrtime.bigint() / 1000n) / 1000;

/** How long a process that has nothing else to do stays alive for reports that are on their way. */
export const LINGER_MS = 2000;
