// What a language model has evaluated and generated. The job fills one for each stretch of time and records it, and
// adding those up gives the totals, for a live profiler and for a stored run alike.

import type { Site } from "../base/sources/site.js";
import { toMicrosecond } from "../base/units.js";

/** `otherSequence` is a context's sequence in its first use, which has no way to get what the others know. */
export const REPEAT_CAUSES = ["clearedHistory", "freshContext", "contextShift", "sameInput", "otherSequence"] as const;
export type RepeatCause = (typeof REPEAT_CAUSES)[number];

export const TOKEN_SUMS = [
  /** Generations that began, that threw, and that were aborted. */
  "count",
  "failed",
  "cancelled",
  "promptTokens",
  "outputTokens",
  /** Each batch's time is shared among its generations by their tokens. */
  "prefillSeconds",
  "decodeSeconds",
  "batches",
  "batchTokens",
  "batchSequences",
  /** The batches that had no prompt in them. */
  "steps",
  "stepSeconds",
] as const;
export type TokenSum = (typeof TOKEN_SUMS)[number];

export const TOKEN_TIMES = ["firstToken", "betweenTokens", "queue"] as const;
export type TokenTime = (typeof TOKEN_TIMES)[number];

export interface Repeats {
  cause: RepeatCause;
  /** Of the prompts that had any. */
  count: number;
  tokens: number;
  seconds: number;
  /** The user's line that asked for the latest. */
  site: Site | null;
}

/** `TokenTotals` as plain data. Sums that are 0 are left out, and times are pairs of microseconds and a count. */
export type TokenCounts = { [Key in TokenSum]?: number | undefined } & { [Key in TokenTime]?: number[] | undefined } & {
  repeats?: Repeats[] | undefined;
  /** The most that one sequence held, and the largest share of its size. */
  contextTokens?: number | undefined;
  contextShare?: number | undefined;
};

export interface TimeQuantiles {
  count: number;
  meanSeconds: number;
  p50Seconds: number;
  p95Seconds: number;
  p99Seconds: number;
  maxSeconds: number;
}

/** Counts durations by their first three digits. Unlike a `Histogram`, it costs nothing to make, to list or to merge. */
export class SparseTimes {
  readonly countsByMicros = new Map<number, number>();

  add(micros: number, count = 1): void {
    let unit = 1;
    while (micros >= 1000 * unit) unit *= 10;
    const rounded = Math.round(Math.max(0, micros) / unit) * unit;
    this.countsByMicros.set(rounded, (this.countsByMicros.get(rounded) ?? 0) + count);
  }

  /** Null where there are none. */
  quantiles(): TimeQuantiles | null {
    const sorted = [...this.countsByMicros].sort(([a], [b]) => a - b);
    const count = sorted.reduce((sum, [, each]) => sum + each, 0);
    if (count === 0) return null;
    const at = (share: number) => {
      let seen = 0;
      const found = sorted.find(([, each]) => {
        seen += each;
        return seen >= share * count;
      });
      return (found?.[0] ?? 0) / 1e6;
    };
    const meanSeconds = sorted.reduce((sum, [micros, each]) => sum + micros * each, 0) / count / 1e6;
    return { count, meanSeconds, p50Seconds: at(0.5), p95Seconds: at(0.95), p99Seconds: at(0.99), maxSeconds: at(1) };
  }
}

export class TokenTotals implements Record<TokenSum, number>, Record<TokenTime, SparseTimes> {
  count = 0;
  failed = 0;
  cancelled = 0;
  promptTokens = 0;
  outputTokens = 0;
  prefillSeconds = 0;
  decodeSeconds = 0;
  batches = 0;
  batchTokens = 0;
  batchSequences = 0;
  steps = 0;
  stepSeconds = 0;
  contextTokens = 0;
  contextShare = 0;
  readonly firstToken = new SparseTimes();
  readonly betweenTokens = new SparseTimes();
  readonly queue = new SparseTimes();
  readonly repeats: Repeats[] = [];

  addRepeats({ cause, count, tokens, seconds, site }: Repeats): void {
    const known = this.repeats.find((each) => each.cause === cause);
    if (!known) {
      this.repeats.push({ cause, count, tokens, seconds, site });
      return;
    }
    known.count += count;
    known.tokens += tokens;
    known.seconds += seconds;
    known.site = site ?? known.site;
  }

  add(counts: TokenCounts): void {
    for (const key of TOKEN_SUMS) this[key] += counts[key] ?? 0;
    for (const key of TOKEN_TIMES) {
      const pairs = counts[key] ?? [];
      for (let at = 0; at < pairs.length; at += 2) this[key].add(pairs[at] as number, pairs[at + 1]);
    }
    for (const repeats of counts.repeats ?? []) this.addRepeats(repeats);
    this.contextTokens = Math.max(this.contextTokens, counts.contextTokens ?? 0);
    this.contextShare = Math.max(this.contextShare, counts.contextShare ?? 0);
  }

  toCounts(): TokenCounts {
    const counts: TokenCounts = {};
    for (const key of [...TOKEN_SUMS, "contextTokens", "contextShare"] as const)
      if (this[key] > 0) counts[key] = toMicrosecond(this[key]);
    for (const key of TOKEN_TIMES)
      if (this[key].countsByMicros.size > 0) counts[key] = [...this[key].countsByMicros].flat();
    if (this.repeats.length > 0) counts.repeats = this.repeats;
    return counts;
  }
}
