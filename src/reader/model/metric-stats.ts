// One logged metric, in one phase.
import type { Series } from "./series.js";

const MAX_MARKS = 200;

/** The channels of `series`. `NON_FINITE` has an index in `NON_FINITE_VALUES`. */
export const [VALUE, STEP, NON_FINITE] = [0, 1, 2];
export const NON_FINITE_VALUES = [Number.NaN, Infinity, -Infinity];

export const channelsOfMetric = (value: number, step: number | null) =>
  Number.isFinite(value) ? [value, step] : [null, step, NON_FINITE_VALUES.findIndex((each) => Object.is(each, value))];

export interface Mark {
  seconds: number;
  step: number | null;
  value: number;
}

export class MetricStats {
  count = 0;
  last = Number.NaN;
  lastStep: number | null = null;
  /** The first of those that are not finite, and how many there are. */
  readonly marks: Mark[] = [];
  nonFinite = 0;
  /** Of the finite ones. */
  highest: Mark | null = null;
  lowest: Mark | null = null;
  readonly earliest: number[] = [];
  readonly latest: Mark[] = [];

  constructor(
    readonly name: string,
    readonly phase: string,
    readonly series: Series,
  ) {}

  add(seconds: number, step: number | null, value: number): void {
    const finite = Number.isFinite(value);
    this.count++;
    this.last = value;
    this.lastStep = step;
    this.series.add(seconds, seconds, channelsOfMetric(value, step));
    if (!finite && this.nonFinite++ < MAX_MARKS) this.marks.push({ seconds, step, value });
    if (!finite) return;
    if (!this.highest || value > this.highest.value) this.highest = { seconds, step, value };
    if (!this.lowest || value < this.lowest.value) this.lowest = { seconds, step, value };
    if (this.earliest.length < 5) this.earliest.push(value);
    if (this.latest.push({ seconds, step, value }) > 5) this.latest.shift();
  }
}
