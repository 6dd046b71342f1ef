// Decides when one kind of memory has risen enough to be worth a look. A false alarm doubles what is enough.

const MIN_RISES = 3;
const SHARE_OF_GROWTH = 0.15;

export class Suspicion {
  /** The last look found growth. */
  isConfirmed = false;
  #base = Number.NaN;
  #high = -Infinity;
  #rises = 0;
  #level = Number.NaN;
  #grown = 0;
  #enough: number;

  constructor(private readonly firstBytes: number) {
    this.#enough = firstBytes;
  }

  /** Loading data at one stroke is one rise, and a leak makes many. */
  get isDue(): boolean {
    const enough = Math.max(this.#enough, SHARE_OF_GROWTH * this.#grown);
    return this.#level - this.#base >= enough && this.#rises >= (this.isConfirmed ? 1 : MIN_RISES);
  }

  /** Since the last look, as a share of the least that is worth another. */
  get rise(): number {
    return (this.#level - this.#base) / this.firstBytes;
  }

  /** `level` may include garbage. */
  add(level: number): void {
    if (!(level >= this.#base)) this.startAt(level);
    if (level > this.#high + this.firstBytes / 32) {
      this.#high = level;
      this.#rises++;
    }
    this.#level = level;
  }

  startAt(level: number): void {
    this.#base = this.#high = this.#level = level;
    this.#rises = 0;
  }

  /** `kept` is the level without garbage. `grownBytes` is its rise since the last look, or null for the first. */
  looked(kept: number, grownBytes: number | null): void {
    // Garbage beside a leak brings looks on early, and each then finds only a little growth.
    const isReal = (grownBytes ?? kept - this.#base) >= this.firstBytes / (this.isConfirmed ? 8 : 2);
    if (this.isDue) {
      this.#enough = isReal ? this.firstBytes : 2 * this.#enough;
      this.isConfirmed = isReal;
    }
    this.#grown = this.isConfirmed ? this.#grown + Math.max(0, grownBytes ?? 0) : 0;
    this.startAt(kept);
  }
}
