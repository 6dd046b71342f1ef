// Finds the tokens of a prompt that were evaluated before. It keeps only hashes, under a key that never leaves this thread.
import type { RepeatCause } from "../../figures/token-totals.js";

export type Tokens = ArrayLike<number | bigint>;

interface Repeat {
  cause: RepeatCause;
  tokens: number;
}

// Any two prompts begin alike for a few tokens.
const MIN_REPEAT = 16;
// Room for half a million tokens, in 2 MB. The oldest of a bucket gives way.
const [BUCKETS, WAYS] = [2 ** 17, 4];

// `Math.random` may be the job's seeded one, whose numbers are not ours to take.
const randomWord = () => crypto.getRandomValues(new Int32Array(1))[0] as number;
let key: number | undefined;
let table: Int32Array | undefined;

function mix(hash: number, word: number, odd: number): number {
  const product = Math.imul(hash ^ word, odd);
  return product ^ (product >>> 15);
}

/** Adds the text that these two hashes stand for, and says whether it was there. */
function addPrefix(where: number, check: number): boolean {
  table ??= new Int32Array(BUCKETS * WAYS);
  const [first, entry] = [(where & (BUCKETS - 1)) * WAYS, check | 1];
  for (let way = 0; way < WAYS; way++) if (table[first + way] === entry) return true;
  for (let way = WAYS - 1; way > 0; way--) table[first + way] = table[first + way - 1] as number;
  table[first] = entry;
  return false;
}

function gramAt(marks: Int32Array, start: number): number {
  let hash = 0;
  for (let at = start; at < start + MIN_REPEAT; at++) hash = mix(hash, marks[at] as number, 0x2c1b3c6d);
  // A small integer, which a Map holds without an object.
  return hash >> 1;
}

/** How many of `fresh` lie in a run that `erased` had too, at least `minMove` tokens later. */
function countMoved(erased: Int32Array, fresh: Int32Array, minMove: number): number {
  const firstPlaces = new Map<number, number>();
  for (let at = erased.length - MIN_REPEAT; at >= 0; at--) firstPlaces.set(gramAt(erased, at), at);
  let [count, coveredUntil] = [0, 0];
  for (let at = 0; at + MIN_REPEAT <= fresh.length; at++) {
    const place = firstPlaces.get(gramAt(fresh, at));
    if (place === undefined || place - at < minMove) continue;
    count += at + MIN_REPEAT - Math.max(at, coveredUntil);
    coveredUntil = at + MIN_REPEAT;
  }
  return count;
}

/** What one sequence holds. */
export class TokenHistory {
  length = 0;
  #marks = new Int32Array(256);
  /** The texts up to this length are in the table. */
  #remembered = 0;
  /** The prompt that has not been judged yet, and what it replaced. */
  #prompt: { start: number; end: number; erased: Int32Array } | null = null;
  #isUsed = false;
  readonly #seed: number;

  /** `firstCause` gives the cause of a repeat in its first prompt. */
  constructor(
    model: string,
    private readonly firstCause: RepeatCause,
  ) {
    key ??= randomWord();
    this.#seed = [...model].reduce((hash, letter) => mix(hash, letter.charCodeAt(0), 0x2c1b3c6d), key);
  }

  /** The first `promptTokens` of `tokens` are part of a prompt. */
  write(position: number, tokens: Tokens, promptTokens: number): void {
    const end = position + tokens.length;
    if (promptTokens > 0) {
      if (position < this.length) this.remember();
      this.#prompt ??= { start: position, end, erased: this.#marks.slice(position, this.length) };
      this.#prompt.end = position + promptTokens;
    }
    if (end > this.#marks.length) {
      const grown = new Int32Array(2 * end);
      grown.set(this.#marks);
      this.#marks = grown;
    }
    const marks = this.#marks;
    // What the sequence got unseen, as from a file, equals nothing else.
    if (position > this.length) marks.fill(randomWord(), this.length, position);
    for (let at = position; at < end; at++) marks[at] = mix(this.#seed, Number(tokens[at - position]), 0x297a2d39);
    this.#remembered = Math.min(this.#remembered, position);
    this.length = end;
  }

  /** Adds all that it holds to what has been evaluated. Returns the length of its longest start that was known before. */
  remember(): number {
    const marks = this.#marks;
    let [where, check, known] = [this.#seed, ~this.#seed, 0];
    for (let at = 0; at < this.length; at++) {
      where = mix(where, marks[at] as number, 0x2c1b3c6d);
      check = mix(check, marks[at] as number, 0x297a2d39) + where;
      if (at >= this.#remembered && addPrefix(where, check)) known = at + 1;
    }
    this.#remembered = this.length;
    return known;
  }

  /** For a model whose tokens see those after them, so that only the very same input repeats its work. */
  judgeWhole(): Repeat | null {
    const { start = 0, end = 0 } = this.#prompt ?? {};
    this.#prompt = null;
    this.#remembered = this.length;
    return this.#wasPrompt(end) && end - start >= MIN_REPEAT ? { cause: "sameInput", tokens: end - start } : null;
  }

  /** Notes that its first `length` tokens are a whole prompt, and says whether they were one before. */
  #wasPrompt(length: number): boolean {
    let [where, check] = [~this.#seed, this.#seed];
    for (const mark of this.#marks.subarray(0, length)) {
      where = mix(where, mark, 0x297a2d39);
      check = mix(check, mark, 0x2c1b3c6d) + where;
    }
    return addPrefix(where, check);
  }

  /**
   * Of the prompt that has just been evaluated. `followsOutput` says that it came in the middle of a generation. A shift
   * between two generations shows as a context that is full again, with the old text moved towards its start.
   */
  judgePrompt(followsOutput: boolean, size: number): Repeat | null {
    if (!this.#prompt) return null;
    const { start, end, erased } = this.#prompt;
    // A sequence that kept its start was not cleared, so there only keeping the answer would have helped.
    const isSame = !followsOutput && this.#wasPrompt(end) && start > 0;
    const cause = isSame ? "sameInput" : this.#isUsed ? "clearedHistory" : this.firstCause;
    this.#prompt = null;
    this.#isUsed = true;
    const known = Math.min(end, this.remember()) - start;
    const mayBeShift = followsOutput || (end >= size / 2 && known < end - start - MIN_REPEAT);
    const minMove = followsOutput ? -Infinity : MIN_REPEAT;
    const moved = mayBeShift ? countMoved(erased, this.#marks.subarray(start, end), minMove) : 0;
    const tokens = Math.max(known, moved);
    return tokens < MIN_REPEAT ? null : { cause: moved >= known ? "contextShift" : cause, tokens };
  }
}
