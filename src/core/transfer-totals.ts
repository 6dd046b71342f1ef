// Adds up reads and uploads of tensors, by their kind and the user's line.
import type { Transfer } from "../adapters/types.js";
import { nowMs } from "../base/clock.js";
import { captureSite, type Site } from "../stacks/call-site.js";

export interface TransferRow {
  /** `upload`, or the method that read the tensor back, such as `dataSync`. */
  name: string;
  /** Null where the framework made the call by itself, or where there was no time to look. */
  site: Site | null;
  calls: number;
  bytes: number;
  seconds: number;
  /** From the start of the first call to the end of the last. */
  spanSeconds: number;
}

// Beside a transfer this long, a stack costs little.
const ALWAYS_TRACED_SECONDS = 0.002;

export class TransferTotals {
  readonly #rows = new Map<Site | null, Map<string, TransferRow & { firstMs: number }>>();

  /** `capture` is a `rationedCapture`, for the lines of short transfers. */
  constructor(private readonly capture: () => Site | null | undefined) {}

  /** Call it on the transfer's own stack. What it returns takes the time that the transfer needs after an `await`. */
  add({ name, bytes, seconds }: Transfer): (laterSeconds: number) => void {
    const endMs = nowMs();
    const site = (seconds >= ALWAYS_TRACED_SECONDS ? captureSite() : this.capture()) ?? null;
    const ofSite = this.#rows.get(site) ?? new Map();
    const firstMs = endMs - 1000 * seconds;
    const row = ofSite.get(name) ?? { name, site, calls: 0, bytes: 0, seconds: 0, spanSeconds: 0, firstMs };
    this.#rows.set(site, ofSite.set(name, row));
    row.calls++;
    row.bytes += bytes;
    const addSeconds = (more: number, ms = nowMs()) => {
      row.seconds += more;
      row.spanSeconds = (ms - row.firstMs) / 1000;
    };
    addSeconds(seconds, endMs);
    return addSeconds;
  }

  /** Longest first. */
  rows(): TransferRow[] {
    return [...this.#rows.values()]
      .flatMap((ofSite) => [...ofSite.values()])
      .map(({ firstMs: _, site, ...row }) => ({ ...row, site: site && { ...site } }))
      .sort((a, b) => b.seconds - a.seconds);
  }
}
