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

  /** For how many of the latest repeats the floor has been rising at about `rate`. */
  repeatsRisingAt(rate: number): number {
    const floors = this.#floors;
    const riseFrom = (block: number) => this.growthSince(floors[block] as number) / rate;
    const repeatsFrom = (block: number) => (floors.length - 1 - block) * this.#blockLength;
    // A rare leak rises in stairs, so the search goes back past flat stretches, as far as half the rate holds.
    const first = floors.findIndex((_, block) => Math.abs(Math.log2(riseFrom(block) / repeatsFrom(block))) <= 1);
    if (first < 0 || (first === 0 && riseFrom(0) >= 0.9 * repeatsFrom(0))) return this.repeats;
    const inLastBlock = ((this.repeats - 1) % this.#blockLength) + 1;
    return Math.min(this.repeats, Math.round(riseFrom(first)) + inLastBlock - 1);
  }

  kind(initialLevel: number): TrendKind {
    if (this.repeats < MIN_BLOCKS) return "tooFewRepeats";
    if (this.steadyRate() !== null) return "steady";
    return this.growthSince(initialLevel) > 0 ? "oneTime" : "flat";
  }
}
