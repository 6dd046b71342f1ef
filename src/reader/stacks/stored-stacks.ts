// The `stacks` records of one file. Runs that were recorded with V8's CPU profiler have them in place of `sampled`.
import type { RecordOf } from "../../format/records.js";
import { type Frame, type Stack, StackTree } from "../../format/stacks/stack-tree.js";
import { addTime, StackTimes, type TimesByPath } from "./stack-times.js";

const MAX_IDS = 100_000;

export class StoredStacks {
  readonly times = new StackTimes(false);
  readonly #tree = new StackTree();
  readonly #frames = new Map<number, Frame>();
  readonly #stacks = new Map<number, Stack>([[0, this.#tree.root]]);

  /** `writtenAt` is on the run's clock. */
  add(writtenAt: number, { d, ageSeconds = 0, frames, stacks, times, lines }: RecordOf<"stacks">): void {
    const tree = this.#tree;
    for (const frame of this.#frames.size < MAX_IDS ? frames : []) this.#frames.set(frame.id, tree.frame(frame));
    // What a damaged line defined is unknown, and its time stays in the sums.
    const stackOf = (id: number) => this.#stacks.get(id) ?? tree.push(tree.root, tree.unknown);
    for (let at = 0; at < stacks.length && this.#stacks.size < MAX_IDS; at += 3) {
      const [id, outer, frame] = stacks.slice(at, at + 3) as [number, number, number];
      this.#stacks.set(id, tree.push(stackOf(outer), this.#frames.get(frame) ?? tree.unknown));
    }
    const piece: TimesByPath = new Map();
    for (const { path, ms } of times)
      for (let at = 0; at < ms.length; at += 2)
        addTime(piece, path, stackOf(ms[at] as number), (ms[at + 1] as number) / 1000);
    this.times.add(writtenAt - ageSeconds - d, writtenAt - ageSeconds, piece);
    for (let at = 0; at < lines.length; at += 3) {
      const frame = this.#frames.get(lines[at] as number);
      if (frame) this.times.addLine(frame, null, lines[at + 1] as number, lines[at + 2] as number);
    }
  }
}
