// The series of one profiler in a ledger, with a bound on the labels that the job's own names can make.
import { unixSeconds } from "../../base/clock.js";
import { printable } from "../../base/printable.js";
import type { CountName, Labels } from "../../figures/live/counts.js";
import { type Ledger, LedgerTimes } from "../../format/ledger.js";
import { shielded } from "../adapters/shielded.js";

export const DEFAULT_MAX_LABELS = 100;
const MAX_LABEL_LENGTH = 200;

/** A fault, such as a ledger with no room left, must not surface in the job's own call. */
export const guarded =
  <Args extends unknown[]>(listener: (...args: Args) => void) =>
  (...args: Args) =>
    void shielded("live metrics", () => listener(...args));

/** Gives labels to the first names of one kind. */
export class LabelRation {
  readonly #labels = new Map<string, string>();

  constructor(private readonly limit: number) {}

  /** Null past the limit. */
  labelOf(name: string): string | null {
    if (!this.#labels.has(name) && this.#labels.size < this.limit)
      this.#labels.set(name, printable(name).slice(0, MAX_LABEL_LENGTH));
    return this.#labels.get(name) ?? null;
  }
}

export class LiveSeries {
  readonly #times = new Map<string, LedgerTimes>();

  constructor(
    readonly ledger: Ledger,
    readonly maxLabels: number,
  ) {}

  timesOf(name: CountName, labels: Labels): LedgerTimes {
    let key: string = name;
    for (const label in labels) key += `\0${labels[label]}`;
    const known = this.#times.get(key);
    if (known) return known;
    const times = new LedgerTimes(this.ledger, name, labels);
    this.#times.set(key, times);
    return times;
  }

  /** For what has just ended. */
  time(name: CountName, labels: Labels, seconds: number): void {
    this.timesOf(name, labels).add(seconds, unixSeconds());
  }
}
