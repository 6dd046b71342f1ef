// Whether the process that writes a file may still be running.

import { readFileSync } from "node:fs";
import { hostname } from "node:os";
import type { Header } from "../../format/records.js";

// A live process writes a sample at least this often, or once an interval.
export const SILENCE_SECONDS = 5;

/** It has died, and its parent has not yet asked how. A watcher never asks that of the orphans that it adopts last. */
function isZombie(pid: number): boolean {
  try {
    return /\) Z [^)]*$/.test(readFileSync(`/proc/${pid}/stat`, "latin1"));
  } catch {
    return false;
  }
}

/** True of a process on another machine, which cannot be asked. */
export function isAlive({ host, pid }: Header): boolean {
  try {
    return host !== hostname() || (pid > 0 && process.kill(pid, 0) && !isZombie(pid));
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}
