// Whether the process that writes a file may still be running.

import { readFileSync } from "node:fs";
import { hostname, uptime } from "node:os";
import type { Header } from "../../format/records.js";

// A live process writes a sample at least this often, or once an interval.
export const SILENCE_SECONDS = 5;

const TICKS_A_SECOND = 100;
// The two clocks are read in steps of up to a second.
const START_SLACK_SECONDS = 2;

/** From the process's state on, which follows its name. None where the system does not tell. */
function statOf(pid: number): string[] {
  try {
    return readFileSync(`/proc/${pid}/stat`, "latin1").replace(/.*\) /s, "").split(" ");
  } catch {
    return [];
  }
}

/** It has died, and its parent has not yet asked how. A watcher never asks that of the orphans that it adopts last. */
const isZombie = (pid: number) => statOf(pid)[0] === "Z";

/** By SIGSTOP, Ctrl-Z or a debugger, so it may go on. A process that began after the file did only has the same id. */
export function isStopped({ host, pid, startUnixSeconds }: Header): boolean {
  const stat = host === hostname() ? statOf(pid) : [];
  const began = Date.now() / 1000 - uptime() + Number(stat[19]) / TICKS_A_SECOND;
  return stat[0]?.toUpperCase() === "T" && began < startUnixSeconds + START_SLACK_SECONDS;
}

/** True of a process on another machine, which cannot be asked. */
export function isAlive({ host, pid }: Header): boolean {
  try {
    return host !== hostname() || (pid > 0 && process.kill(pid, 0) && !isZombie(pid));
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}
