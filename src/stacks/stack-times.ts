// Sampled time by section path and stack, in a bounded number of stretches. A live profiler and a stored run both use it.
import type { Frame, Stack } from "./stack-tree.js";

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

export class StackTimes {
  /** Oldest first. */
  stretches: Stretch[] = [];
  #stride = 1;
  readonly #lineSamples = new Map<Frame, Map<number, number>>();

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

  addLine(frame: Frame, line: number, samples: number): void {
    const lines = this.#lineSamples.get(frame) ?? new Map<number, number>();
    this.#lineSamples.set(frame, lines.set(line, (lines.get(line) ?? 0) + samples));
  }

  /** The line of the function that was itself running most often; where none was, its first. */
  busiestLineOf(frame: Frame): number {
    const lines = [...(this.#lineSamples.get(frame) ?? [])];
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
