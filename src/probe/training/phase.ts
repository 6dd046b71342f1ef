// The metrics, timers and throughput of training or of testing, in bounded memory.
import type { Warn } from "../../base/logger.js";
import { formatCount } from "../../base/units.js";
import type { Metric, PhaseState, Timer } from "./phase-state.js";

const MAX_NAMES = 10_000;

class RunningMetric implements Metric {
  last = Number.NaN;
  epochOnly = false;
  inLastStep = false;
  sum = 0;
  weight = 0;

  get accumulated(): number {
    return this.weight > 0 ? this.sum / this.weight : this.last;
  }
}

class RunningTimer implements Timer {
  count = 0;
  lastSeconds = 0;
  totalSeconds = 0;

  get meanSeconds(): number {
    return this.totalSeconds / this.count;
  }
}

export class PhaseStats implements PhaseState {
  step = 0;
  stepInEpoch = 0;
  stepsPerEpoch: number | null = null;
  readonly metrics = new Map<string, RunningMetric>();
  readonly timers = new Map<string, RunningTimer>();
  #seconds = 0;
  #samples: number | null = null;
  #tokens: number | null = null;

  constructor(private readonly warn: Warn) {}

  get samplesPerSecond(): number | null {
    return this.#samples === null ? null : this.#samples / this.#seconds;
  }

  get tokensPerSecond(): number | null {
    return this.#tokens === null ? null : this.#tokens / this.#seconds;
  }

  beginEpoch(): void {
    this.metrics.clear();
    this.stepInEpoch = this.#seconds = 0;
    this.#samples = this.#tokens = null;
  }

  time(name: string, seconds: number): void {
    const timer = this.timers.get(name) ?? this.#add(this.timers, name, new RunningTimer());
    timer.count++;
    timer.lastSeconds = seconds;
    timer.totalSeconds += seconds;
  }

  addWait(seconds: number): void {
    this.time("data", seconds);
    this.#seconds += seconds;
  }

  addStep(seconds: number, size: number | undefined, tokens: number | undefined): void {
    this.time("step", seconds);
    this.step++;
    this.stepInEpoch++;
    this.#seconds += seconds;
    if (size !== undefined) this.#samples = (this.#samples ?? 0) + size;
    if (tokens !== undefined) this.#tokens = (this.#tokens ?? 0) + tokens;
    for (const metric of this.metrics.values()) metric.inLastStep = false;
  }

  addMetric(name: string, value: number, weight: number, epochOnly: boolean): void {
    const metric = this.metrics.get(name) ?? this.#add(this.metrics, name, new RunningMetric());
    metric.last = value;
    metric.epochOnly = epochOnly;
    metric.inLastStep = true;
    // The mean of an empty batch is NaN, and must not spoil the epoch's.
    if (weight > 0) metric.sum += value * weight;
    metric.weight += weight;
  }

  /** The value of the whole epoch or test. */
  setMetric(name: string, value: number): void {
    this.metrics.delete(name);
    this.addMetric(name, value, 1, true);
  }

  #add<T>(map: Map<string, T>, name: string, entry: T): T {
    if (map.size < MAX_NAMES) map.set(name, entry);
    else
      this.warn(
        "names",
        `Past ${formatCount(MAX_NAMES)} metrics or timers, new ones are dropped. Keep step numbers out of their names.`,
      );
    return entry;
  }
}

/** The latest step's values, without the epoch-only metrics. */
export function stepValues({ metrics }: PhaseState): Record<string, number> {
  const values: Record<string, number> = Object.create(null);
  for (const [name, metric] of metrics) if (metric.inLastStep && !metric.epochOnly) values[name] = metric.last;
  return values;
}

export function epochOnlyValues({ metrics }: PhaseState): Record<string, number> {
  const entries = [...metrics].filter(([, metric]) => metric.epochOnly);
  return Object.fromEntries(entries.map(([name, metric]) => [name, metric.accumulated]));
}
