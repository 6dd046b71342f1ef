// Adds up reads and uploads of tensors, by their kind and the user's line. A stack costs more than a short transfer, so of
// many only a sample is traced, and each traced one stands for those of its kind, size and duration since the last.

import { nowMs } from "../../base/clock.js";
import type { Site } from "../../base/sources/site.js";
import type { Transfer } from "../adapters/adapter-types.js";
import { captureSite } from "./call-site.js";

export interface TransferRow {
  /** `upload`, or the method that read the tensor back, such as `dataSync`. */
  name: string;
  /** Null where the framework made the call by itself, or where there was no time to look. */
  site: Site | null;
  calls: number;
  /** How many of the calls had no stack taken. Where any has a line, the row is an estimate. */
  untracedCalls: number;
  bytes: number;
  seconds: number;
  /** From the start of the first call to the end of the last. */
  spanSeconds: number;
}

// Beside a transfer this long, a stack costs little.
const ALWAYS_TRACED_SECONDS = 0.002;
// Time for a stack comes free most often in a loop's longest gap. A draw keeps the call after it from being the only one traced.
const TRIED_SHARE = 1 / 8;

class Sum {
  calls = 0;
  untracedCalls = 0;
  bytes = 0;
  seconds = 0;
  firstMs = Infinity;
  lastMs = -Infinity;

  addSeconds(seconds: number, endMs: number): void {
    this.seconds += seconds;
    this.firstMs = Math.min(this.firstMs, endMs - 1000 * seconds);
    this.lastMs = endMs;
  }

  merge(other: Sum): void {
    for (const key of ["calls", "untracedCalls", "bytes", "seconds"] as const) this[key] += other[key];
    this.firstMs = Math.min(this.firstMs, other.firstMs);
    this.lastMs = Math.max(this.lastMs, other.lastMs);
  }
}

class Sums extends Map<Site | null, Sum> {
  of(site: Site | null): Sum {
    return this.get(site) ?? (this.set(site, new Sum()).get(site) as Sum);
  }
}

interface Kind {
  bySite: Sums;
  /** By `likenessOf` them: the transfers since the last traced one, and its line. */
  untraced: Map<number, { sum: Sum; site: Site | null }>;
}

/** Equal where bytes and seconds each have the same power of two. */
const likenessOf = (bytes: number, seconds: number) => 64 * Math.clz32(bytes / 4) + Math.clz32(1e9 * seconds);

export class TransferTotals {
  readonly #kinds = new Map<string, Kind>();
  #isRationed = false;
  /** `Math.random` may be the job's seeded one, whose numbers are not ours to take. */
  #draw = 1;

  /** `capture` is a `rationedCapture`, for the lines of short transfers. */
  constructor(private readonly capture: () => Site | null | undefined) {}

  /** Call it on the transfer's own stack. What it returns takes the time that the transfer needs after an `await`. */
  add({ name, bytes, seconds }: Transfer): (laterSeconds: number) => void {
    const endMs = nowMs();
    const kind = this.#kinds.get(name) ?? { bySite: new Sums(), untraced: new Map() };
    this.#kinds.set(name, kind);
    const sumNow =
      seconds < ALWAYS_TRACED_SECONDS
        ? this.#placeShort(kind, likenessOf(bytes, seconds))
        : placeAt(kind, captureSite());
    const sum = sumNow();
    sum.calls++;
    sum.bytes += bytes;
    sum.addSeconds(seconds, endMs);
    return (laterSeconds) => sumNow().addSeconds(laterSeconds, nowMs());
  }

  /** Longest first. */
  rows(): TransferRow[] {
    const rows = [...this.#kinds].flatMap(([name, { bySite, untraced }]) => {
      const all = new Sums();
      for (const [site, sum] of bySite) all.of(site).merge(sum);
      for (const { site, sum } of untraced.values()) if (sum.lastMs > -Infinity) all.of(site).merge(sum);
      return [...all].map(([site, { firstMs, lastMs, ...sum }]) => ({
        name,
        site: site && { ...site },
        ...sum,
        spanSeconds: (lastMs - firstMs) / 1000,
      }));
    });
    return rows.sort((a, b) => b.seconds - a.seconds);
  }

  /** Gives what finds the transfer's sum, which for an untraced one changes at the next stack. */
  #placeShort(kind: Kind, likeness: number): () => Sum {
    const similar = kind.untraced.get(likeness) ?? { sum: new Sum(), site: null };
    kind.untraced.set(likeness, similar);
    const site = this.#sampleSite();
    if (site === undefined) {
      similar.sum.untracedCalls++;
      return () => similar.sum;
    }
    kind.bySite.of(site).merge(similar.sum);
    similar.sum = new Sum();
    similar.site = site;
    return placeAt(kind, site);
  }

  #sampleSite(): Site | null | undefined {
    if (this.#isRationed) {
      this.#draw = (Math.imul(this.#draw, 1_664_525) + 1_013_904_223) | 0;
      if (this.#draw >>> 0 >= TRIED_SHARE * 2 ** 32) return undefined;
    }
    const site = this.capture();
    this.#isRationed = site === undefined;
    return site;
  }
}

const placeAt = (kind: Kind, site: Site | null) => () => kind.bySite.of(site);
