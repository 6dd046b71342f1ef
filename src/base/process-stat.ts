// What Linux tells of a process in /proc/PID/stat.
import { readFileSync } from "node:fs";

/** The kernel's flag for a process that has begun to exit, which a large one takes seconds for. */
const EXITING = 0x4;

/** Throws where there is no such process, or no /proc. */
export function statOf(pid: number) {
  const fields = readFileSync(`/proc/${pid}/stat`, "latin1")
    .replace(/^.*\) /s, "")
    .split(" ");
  return {
    state: fields[0] as string,
    parent: Number(fields[1]),
    isExiting: (Number(fields[6]) & EXITING) !== 0,
    startTicks: Number(fields[19]),
  };
}

/** Null for a process or a thread that has ended meanwhile. */
export function unlessGone<T>(read: () => T): T | null {
  try {
    return read();
  } catch {
    return null;
  }
}
