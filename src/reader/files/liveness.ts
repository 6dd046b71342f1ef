// Whether the process that writes a file may still be running.

import { hostname, uptime } from "node:os";
import { statOf, unlessGone } from "../../base/process-stat.js";
import type { Header } from "../../format/records.js";

// A live process writes a sample at least this often, or once an interval.
export const SILENCE_SECONDS = 5;

const TICKS_A_SECOND = 100;
// The two clocks are read in steps of up to a second.
const START_SLACK_SECONDS = 2;

/** It has died, and its parent has not yet asked how. A watcher never asks that of the orphans that it adopts last. */
const isZombie = (pid: number) => unlessGone(() => statOf(pid))?.state === "Z";

/** By SIGSTOP, Ctrl-Z or a debugger, so it may go on. A process that began after the file did only has the same id. */
export function isStopped({ host, pid, startUnixSeconds }: Header): boolean {
  const stat = host === hostname() ? unlessGone(() => statOf(pid)) : null;
  if (stat?.state.toUpperCase() !== "T") return false;
  return Date.now() / 1000 - uptime() + stat.startTicks / TICKS_A_SECOND < startUnixSeconds + START_SLACK_SECONDS;
}

/** True of a process on another machine, which cannot be asked. */
export function isAlive({ host, pid }: Header): boolean {
  try {
    return host !== hostname() || (pid > 0 && process.kill(pid, 0) && !isZombie(pid));
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}
