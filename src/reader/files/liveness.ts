// Whether the process that writes a file may still be running.

import { hostname } from "node:os";
import type { Header } from "../../format/records.js";

// A live process writes a sample at least this often, or once an interval.
export const SILENCE_SECONDS = 5;

/** True of a process on another machine, which cannot be asked. */
export function isAlive({ host, pid }: Header): boolean {
  try {
    return host !== hostname() || (pid > 0 && process.kill(pid, 0));
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}
