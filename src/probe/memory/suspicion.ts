// Decides when a level of memory has risen enough to be worth a look. Each look doubles what is enough.

const MIN_RISES = 3;

export class Suspicion {
  #base = Number.NaN;
  #high = -Infinity;
  #rises = 0;
  #level = Number.NaN;
  #enough: number;

  constructor(private readonly firstBytes: number) {
    this.#enough = firstBytes;
  }

  /** Loading data at one stroke is one rise, and a leak makes many. */
  get isDue(): boolean {
    return this.#level - this.#base >= this.#enough && this.#rises >= MIN_RISES;
  }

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

  looked(level: number): void {
    this.#enough *= 2;
    this.startAt(level);
  }
}
