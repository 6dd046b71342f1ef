// A thread's running figures, in memory that another thread or process reads while the thread is blocked, and after it has
// died. The memory comes in pages. A page has a header, then entries: the lengths of a key and of its cells, the key, the cells.
import { type CountName, FIRST, keyOf, LAST, type Labels, MAX, MIN, SUM } from "../figures/live/counts.js";
import { blankHead, bucketOf, PART_CELLS } from "../figures/live/times.js";

export const PAGE_BYTES = 128 * 1024;
export const HEADER_BYTES = 8;
// The header's two words: the bytes in use, and the id that the system has for the thread that writes.
const [USED, THREAD] = [0, 1];
const MAX_PAGES = 256;

const wordsAt = (page: ArrayBufferLike, byte: number) => new Int32Array(page, byte, 2);
const padded = (bytes: number) => 8 * Math.ceil(bytes / 8);

export function headerOf(page: ArrayBufferLike): { usedBytes: number; thread: number } {
  const words = wordsAt(page, 0);
  return { usedBytes: Atomics.load(words, USED), thread: words[THREAD] as number };
}

/** Reads a page again and again. The cells that it gives are views of the page. */
export class PageReader {
  readonly #entries: [key: string, cells: Float64Array][] = [];
  #position = HEADER_BYTES;

  constructor(readonly page: ArrayBufferLike) {}

  entries(usedBytes = headerOf(this.page).usedBytes): [string, Float64Array][] {
    while (this.#position < usedBytes) {
      const [keyBytes = 0, cellCount = 0] = wordsAt(this.page, this.#position);
      const cellsAt = this.#position + 8 + padded(keyBytes);
      const key = Buffer.from(this.page, this.#position + 8, keyBytes).toString();
      this.#entries.push([key, new Float64Array(this.page, cellsAt, cellCount)]);
      this.#position = cellsAt + 8 * cellCount;
    }
    return this.#entries;
  }
}

export class Ledger {
  readonly #cells = new Map<string, Float64Array>();
  #page: ArrayBufferLike | null = null;
  #pageCount = 0;

  /** `makePage` gives `PAGE_BYTES` of zeros, or throws. */
  constructor(
    private readonly makePage: () => ArrayBufferLike,
    private readonly thread = 0,
  ) {}

  /** `blank` is what they hold at first. */
  cellsOf(key: string, blank: ArrayLike<number>): Float64Array {
    return this.#cells.get(key) ?? this.#addEntry(key, blank);
  }

  set(key: string, values: ArrayLike<number>): void {
    this.cellsOf(key, values).set(values);
  }

  #addEntry(key: string, blank: ArrayLike<number>): Float64Array {
    const keyBytes = Buffer.byteLength(key);
    const bytes = 8 + padded(keyBytes) + 8 * blank.length;
    const page = this.#page && headerOf(this.#page).usedBytes + bytes <= PAGE_BYTES ? this.#page : this.#turnPage();
    const at = headerOf(page).usedBytes;
    wordsAt(page, at).set([keyBytes, blank.length]);
    Buffer.from(page).write(key, at + 8);
    const cells = new Float64Array(page, at + 8 + padded(keyBytes), blank.length);
    cells.set(blank);
    // Last, so that a reader never sees half an entry.
    Atomics.store(wordsAt(page, 0), USED, at + bytes);
    this.#cells.set(key, cells);
    return cells;
  }

  #turnPage(): ArrayBufferLike {
    // A try that fails counts too, so that a job does not pay for one at each request for ever.
    if (this.#pageCount++ >= MAX_PAGES) throw new Error("there are too many different series");
    const page = this.makePage();
    wordsAt(page, 0)[THREAD] = this.thread;
    Atomics.store(wordsAt(page, 0), USED, HEADER_BYTES);
    this.#page = page;
    return page;
  }
}

/** The durations of one series. */
export class LedgerTimes {
  readonly #head: Float64Array;
  readonly #parts: Float64Array[] = [];

  constructor(
    private readonly ledger: Ledger,
    private readonly name: CountName,
    private readonly labels: Labels,
  ) {
    this.#head = ledger.cellsOf(keyOf(name, labels), blankHead());
  }

  add(seconds: number, endUnixSeconds: number, count = 1, sum = count * seconds): void {
    const [head, bucket] = [this.#head, bucketOf(seconds)];
    const part = Math.floor(bucket / PART_CELLS);
    this.#parts[part] ??= this.ledger.cellsOf(keyOf(this.name, this.labels, part), new Float64Array(PART_CELLS));
    (head[SUM] as number) += sum;
    if (seconds < (head[MIN] as number)) head[MIN] = seconds;
    if (seconds > (head[MAX] as number)) head[MAX] = seconds;
    if (endUnixSeconds - seconds < (head[FIRST] as number)) head[FIRST] = endUnixSeconds - seconds;
    head[LAST] = endUnixSeconds;
    (this.#parts[part][bucket % PART_CELLS] as number) += count;
  }
}
