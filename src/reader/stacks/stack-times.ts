// Sampled time by section path and stack, in a bounded number of stretches. A live profiler and a stored run both use it.
import type { Frame, Stack } from "../../format/stacks/stack-tree.js";

/** By the section's path, which is null outside any section; then by stack. In seconds. */
export type TimesByPath = Map<string | null, Map<Stack, number>>;

export interface Stretch {
  start: number;
  end: number;
  /** How many pieces have been merged into it. */
  pieces: number;
  times: TimesByPath;
}

const MAX_STRETCHES = 32;
// Past this many pairs of a path and a stack in one stretch, new ones go to the empty stack, and count as unknown.
const MAX_ENTRIES = 30_000;

export function addTime(times: TimesByPath, path: string | null, stack: Stack, seconds: number): void {
  let ofPath = times.get(path);
  if (!ofPath) {
    ofPath = new Map();
    times.set(path, ofPath);
  }
  ofPath.set(stack, (ofPath.get(stack) ?? 0) + seconds);
}

function addAll(into: TimesByPath, times: TimesByPath): void {
  let room = [...into.values()].reduce((left, { size }) => left - size, MAX_ENTRIES);
  for (const [path, stacks] of times) {
    for (const [stack, seconds] of stacks) {
      const fits = into.get(path)?.has(stack) || room-- > 0;
      addTime(into, path, fits ? stack : rootOf(stack), seconds);
    }
  }
}

const rootOf = (stack: Stack): Stack => (stack.parent ? rootOf(stack.parent) : stack);

export function mergeStretches(stretches: Stretch[]): TimesByPath {
  const times: TimesByPath = new Map();
  for (const stretch of stretches) addAll(times, stretch.times);
  return times;
}

const keyOfCall = (frame: Frame, callee: Frame | null) => frame.id * 2 ** 20 + (callee?.id ?? 0);

export class StackTimes {
  /** Oldest first. */
  stretches: Stretch[] = [];
  #stride = 1;
  readonly #lines = new Map<number, Map<number, number>>();

  /** `stacks` records have only the lines of a function's own code, and none of its calls. */
  constructor(readonly hasLinesOfCalls = true) {}

  add(start: number, end: number, times: TimesByPath): void {
    if (this.stretches.length === MAX_STRETCHES && (this.stretches.at(-1) as Stretch).pieces >= this.#stride)
      this.#halve();
    const last = this.stretches.at(-1);
    const stretch = last && last.pieces < this.#stride ? last : { start, end, pieces: 0, times: new Map() };
    if (stretch !== last) this.stretches.push(stretch);
    stretch.pieces++;
    stretch.end = end;
    addAll(stretch.times, times);
  }

  /** `callee` is the user's function that was called from that line, or null where `frame` was the innermost. */
  addLine(frame: Frame, callee: Frame | null, line: number, weight: number): void {
    const key = keyOfCall(frame, callee);
    const lines = this.#lines.get(key) ?? new Map<number, number>();
    this.#lines.set(key, lines.set(line, (lines.get(line) ?? 0) + weight));
  }

  /** The line at which the function was most often, in the same sense; where it never was, its first. */
  busiestLineOf(frame: Frame, callee: Frame | null): number {
    const lines = [...(this.#lines.get(keyOfCall(frame, callee)) ?? [])];
    return lines.reduce((most, each) => (each[1] > most[1] ? each : most), [frame.line, 0])[0];
  }

  #halve(): void {
    this.#stride *= 2;
    this.stretches = Array.from({ length: MAX_STRETCHES / 2 }, (_, index) => {
      const [first, second] = this.stretches.slice(2 * index, 2 * index + 2) as [Stretch, Stretch];
      addAll(first.times, second.times);
      return { ...first, end: second.end, pieces: first.pieces + second.pieces };
    });
  }
}
