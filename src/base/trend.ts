// Tells steady growth from growth that has stopped, in bounded memory.

const MAX_BLOCKS = 64;
const MIN_BLOCKS = 8;

export type TrendKind = "steady" | "oneTime" | "flat" | "tooFewRepeats";

/** A level at the end of each repeat. It keeps the lowest of each block, which temporaries do not raise. */
export class Trend {
  repeats = 0;
  #floors: number[] = [];
  #blockLength = 1;

  add(level: number): void {
    const floors = this.#floors;
    if (this.repeats++ % this.#blockLength !== 0) {
      if (level < (floors[floors.length - 1] as number)) floors[floors.length - 1] = level;
      return;
    }
    if (floors.length === MAX_BLOCKS) {
      this.#floors = floors.flatMap((floor, i) => (i % 2 ? [] : Math.min(floor, floors[i + 1] as number)));
      this.#blockLength *= 2;
    }
    this.#floors.push(level);
  }

  /** From `level` to the latest floor. */
  growthSince(level: number): number {
    return (this.#floors.at(-1) ?? level) - level;
  }

  /** Growth per repeat, if the floor has kept rising up to now: over the whole run, or over a late part of it. */
  steadyRate(): number | null {
    const floors = this.#floors;
    const shorter = (length: number) => (length > MIN_BLOCKS ? Math.max(MIN_BLOCKS, length >> 1) : 0);
    for (let length = floors.length; length >= MIN_BLOCKS; length = shorter(length)) {
      const first = floors.length - length;
      const starts = [0, 2, 4, 6, 7].map((eighths) => first + Math.floor((length * eighths) / 8));
      const lows = starts.map((start, i) => Math.min(...floors.slice(start, starts[i + 1])));
      const rising = lows.every((low, i) => i === 0 || low > (lows[i - 1] as number));
      // One tooth of a saw rises too, but not above the teeth before it.
      const latest = lows[4] as number;
      if (!rising || floors.slice(0, first).some((floor) => floor >= (lows[3] as number))) continue;
      return (latest - (lows[1] as number)) / (((starts[4] as number) - (starts[1] as number)) * this.#blockLength);
    }
    return null;
  }

  kind(initialLevel: number): TrendKind {
    if (this.repeats < MIN_BLOCKS) return "tooFewRepeats";
    if (this.steadyRate() !== null) return "steady";
    return this.growthSince(initialLevel) > 0 ? "oneTime" : "flat";
  }
}
