// Gives sampled time to the user's innermost function.

import { type Frame, OWN_WORK, type Stack } from "../../format/stacks/stack-tree.js";
import { mergeStretches, type StackTimes } from "./stack-times.js";

export interface Hotspot {
  name: string;
  file: string;
  /** The line with most of that time: a loop, or a call. */
  line: number;
  /** With the libraries and native code that it called, and without the user's functions that it called. */
  seconds: number;
  /** The innermost section. Null outside any. */
  path: string | null;
  /** The parts of `seconds` in a library's or Node's JavaScript, and in native calls. */
  librarySeconds: number;
  nativeSeconds: number;
}

/** All sampled time, by what was innermost. */
export interface SampledSeconds {
  user: number;
  library: number;
  native: number;
  garbageCollection: number;
  /** The thread waited, while another thread or a child process of the job was at work. */
  elsewhere: number;
  idle: number;
  other: number;
}

const MIN_OWN_SHARE = 0.1;

const PARTS = {
  user: "user",
  framework: "library",
  library: "library",
  node: "library",
  native: "native",
  gc: "garbageCollection",
  elsewhere: "elsewhere",
  idle: "idle",
  other: "other",
} as const satisfies Record<Frame["kind"], keyof SampledSeconds>;

/** Null where no function of the user's is on it. */
export function innermostUsers(stack: Stack): Stack | null {
  let users: Stack | null = stack;
  while (users && users.frame.kind !== "user") users = users.parent;
  return users;
}

export const isOwnWork = ({ frame }: Stack) => frame.kind === "other" && frame.name === OWN_WORK;

/** The line to show for an innermost function, given all its time and that of its own code. */
export const lineToShow = (all: StackTimes, frame: Frame, seconds: number, ownSeconds: number) =>
  all.hasLinesOfCalls || ownSeconds >= MIN_OWN_SHARE * seconds ? all.busiestLineOf(frame, null) : frame.line;

/** Longest first. */
export function hotspotsOf(all: StackTimes): Hotspot[] {
  const hotspots = [...mergeStretches(all.stretches)].flatMap(([path, stacks]) => {
    const byFrame = new Map<Frame, Omit<Hotspot, "name" | "file" | "line">>();
    for (const [stack, seconds] of stacks) {
      const frame = innermostUsers(stack)?.frame;
      if (!frame || isOwnWork(stack)) continue;
      const sums = byFrame.get(frame) ?? { seconds: 0, path, librarySeconds: 0, nativeSeconds: 0 };
      byFrame.set(frame, sums);
      sums.seconds += seconds;
      if (stack.frame.kind !== "user")
        sums[stack.frame.kind === "native" ? "nativeSeconds" : "librarySeconds"] += seconds;
    }
    return [...byFrame].map(([frame, sums]) => {
      const line = lineToShow(all, frame, sums.seconds, sums.seconds - sums.librarySeconds - sums.nativeSeconds);
      return { name: frame.name, file: frame.file, line, ...sums };
    });
  });
  return hotspots.sort((a, b) => b.seconds - a.seconds);
}

export function sampledSecondsOf(threads: StackTimes[]): SampledSeconds {
  const parts = { user: 0, library: 0, native: 0, garbageCollection: 0, elsewhere: 0, idle: 0, other: 0 };
  for (const stacks of threads.flatMap(({ stretches }) => stretches.flatMap(({ times }) => [...times.values()])))
    for (const [{ frame }, seconds] of stacks) parts[PARTS[frame.kind]] += seconds;
  return parts;
}
