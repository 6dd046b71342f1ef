// One GPU, as one process's samples show it.

import { formatSeconds } from "../../base/units.js";
import type { GpuChannel } from "../../figures/catalogue.js";
import { decodeThrottleReasons, type ThrottleReason } from "../../figures/definitions.js";
import { doubt, estimated, type Figure, measured, unavailable } from "../../figures/figure.js";
import { isPartial, MIN_MEASURED_SECONDS, REASONS } from "../../figures/grades.js";
import type { GpuStatus, RecordedGpu } from "../../format/records.js";
import { SAMPLE_LAYOUT } from "../../format/value-layout.js";
import { slowingReasons } from "../checks/stragglers.js";

const CHANNELS = SAMPLE_LAYOUT.values.gpu;

export const BUSY_PERCENT = 40;
const IDLE_PERCENT = 10;
// Less than this is a desktop, or a monitor's context.
export const FOREIGN_BYTES = 256 * 2 ** 20;

/** The time-weighted mean and the peak of one sampled value. */
export class Level {
  integral = 0;
  seconds = 0;
  peak: number | null = null;
  /** Of the latest sample. */
  last: number | null = null;

  add(value: number | null | undefined, seconds: number): void {
    this.last = value ?? null;
    if (typeof value !== "number") return;
    this.integral += value * seconds;
    this.seconds += seconds;
    if (this.peak === null || value > this.peak) this.peak = value;
  }

  get mean(): number | null {
    return this.seconds > 0 ? this.integral / this.seconds : null;
  }

  meanFigure(spanSeconds: number, whyMissing: string): Figure {
    if (this.mean === null) return unavailable(whyMissing);
    if (isPartial(this.seconds, spanSeconds)) return estimated(this.mean, REASONS.partial);
    return doubt(measured(this.mean), this.seconds < MIN_MEASURED_SECONDS ? REASONS.short : null);
  }

  peakFigure(whyMissing: string): Figure {
    return this.peak === null ? unavailable(whyMissing) : measured(this.peak);
  }

  copy(): Level {
    return Object.assign(new Level(), this);
  }
}

export const copyLevels = <Name extends string>(levels: Record<Name, Level>) =>
  Object.fromEntries(Object.entries<Level>(levels).map(([name, level]) => [name, level.copy()])) as typeof levels;

export class CardStats {
  readonly levels = Object.fromEntries(CHANNELS.map((name) => [name, new Level()])) as Record<GpuChannel, Level>;
  seconds = 0;
  gaps: Record<string, string> = {};
  /** Undefined in a run that does not name the other processes on the card. */
  others: GpuStatus["others"];
  /** The counter's total, of each file that was closed properly; and the seconds that those cover. */
  readonly counted = { figures: [] as Figure[], seconds: 0 };

  readonly throttle = { seconds: 0, reasons: new Set<ThrottleReason>(), clock: new Level() };
  foreignSeconds = 0;
  /** The most that the card's memory in use rose from one sample to the next; before the first, it counts as 0. */
  largestRiseBytes = 0;
  #lastUsedBytes = 0;
  /** From the first busy sample to the last. `pauses` counts the times that it went idle and came back. */
  readonly activity = { seconds: 0, idleSeconds: 0, pauses: 0 };
  #sinceBusy: { seconds: number; idleSeconds: number } | null = null;

  /** `index` is its place in the process's samples. */
  constructor(
    readonly gpu: RecordedGpu,
    readonly index: number,
  ) {}

  /** `first` is where this card's values begin. */
  add(values: (number | null)[], first: number, seconds: number): void {
    const read = (name: GpuChannel) => values[first + CHANNELS.indexOf(name)] ?? null;
    this.seconds += seconds;
    for (let index = 0; index < CHANNELS.length; index++)
      this.levels[CHANNELS[index] as GpuChannel].add(values[first + index], seconds);
    const usedBytes = read("cardMemory") ?? this.#lastUsedBytes;
    this.largestRiseBytes = Math.max(this.largestRiseBytes, usedBytes - this.#lastUsedBytes);
    this.#lastUsedBytes = usedBytes;
    if ((read("otherMemory") ?? 0) >= FOREIGN_BYTES) this.foreignSeconds += seconds;
    const mask = read("throttle") ?? 0;
    const reasons = mask > 1 ? slowingReasons(decodeThrottleReasons(mask)) : [];
    if (reasons.length > 0) {
      this.throttle.seconds += seconds;
      this.throttle.clock.add(read("smClock"), seconds);
      for (const reason of reasons) this.throttle.reasons.add(reason);
    }
    this.#noteActivity(read("utilization"), seconds);
  }

  copy(): CardStats {
    const { throttle } = this;
    const copy = Object.assign(new CardStats(this.gpu, this.index), this, {
      levels: copyLevels(this.levels),
      counted: { ...this.counted, figures: [...this.counted.figures] },
      throttle: { ...throttle, reasons: new Set(throttle.reasons), clock: throttle.clock.copy() },
      activity: { ...this.activity },
    });
    copy.#lastUsedBytes = this.#lastUsedBytes;
    copy.#sinceBusy = this.#sinceBusy && { ...this.#sinceBusy };
    return copy;
  }

  noteEnd({ energyJoules }: GpuStatus, seconds: number): void {
    this.counted.figures.push(energyJoules);
    this.counted.seconds += seconds;
  }

  energy(whyMissing: string): Figure {
    const { figures, seconds } = this.counted;
    const { power } = this.levels;
    // Profilers that ran side by side have each counted the same joules.
    const isWhole = Math.abs(seconds - this.seconds) <= 0.01 * this.seconds + 0.05 * figures.length;
    const hasTotal = figures.length > 0 && figures.every(({ value }) => value !== null);
    if (hasTotal && isWhole) {
      const joules = figures.reduce((sum, { value }) => sum + (value as number), 0);
      return doubt(measured(joules), figures.find(({ reason }) => reason)?.reason ?? null);
    }
    const cause = hasTotal
      ? `the card's counter was read over ${formatSeconds(seconds)}, and the samples cover ${formatSeconds(this.seconds)}`
      : "the record has no total from the card's counter";
    return power.seconds > 0
      ? estimated(power.integral, `Integrated from power readings, since ${cause}.`)
      : unavailable(whyMissing);
  }

  #noteActivity(percent: number | null, seconds: number): void {
    const since = this.#sinceBusy;
    if (percent === null) return;
    if (percent >= BUSY_PERCENT) {
      this.activity.seconds += seconds + (since?.seconds ?? 0);
      this.activity.idleSeconds += since?.idleSeconds ?? 0;
      if (since?.idleSeconds) this.activity.pauses++;
      this.#sinceBusy = { seconds: 0, idleSeconds: 0 };
    } else if (since) {
      since.seconds += seconds;
      if (percent < IDLE_PERCENT) since.idleSeconds += seconds;
    }
  }
}
