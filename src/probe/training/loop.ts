// The sections and metrics of a training loop, driven by its begin and end events.

import type { Warn } from "../../base/logger.js";
import type { ModelLike } from "../adapters/adapter-types.js";
import type { Core } from "../core.js";
import type { Span } from "../sections/span.js";
import { epochOnlyValues, PhaseStats, stepValues } from "./phase.js";

const DATA_WAIT = "data wait";

export type LoopEvent = `${"before" | "after"}${"Training" | "Epoch" | "Testing" | "Step"}`;

export interface TrainingPlan {
  epochs?: number | null;
  stepsPerEpoch?: number | null;
  /** Epochs done before, when resuming. */
  initialEpoch?: number;
  /** Steps done before. Default: `initialEpoch` times `stepsPerEpoch`. */
  initialStep?: number;
}

export interface StepResult {
  size?: number | undefined;
  tokens?: number | undefined;
  values: Record<string, number>;
  epochOnly?: Record<string, number>;
}

/** What the code that runs the loop does by itself. */
export interface LoopDriver {
  drawsBar: boolean;
  /** It frees nothing until a test is over, so growth across the test's steps is no leak. */
  holdsTensorsInTests: boolean;
  /** Added to the names of its epochs and metrics, to tell them from another model's. */
  suffix: string;
  /** The model that it fits. */
  model?: ModelLike;
}

export class Loop<Result extends StepResult = StepResult> {
  readonly train: PhaseStats;
  readonly test: PhaseStats;
  phase: "train" | "test" = "train";
  epoch = 0;
  epochs: number | null = null;

  #training = false;
  #knowsBatchSize = false;
  #epoch: Span | null = null;
  #test: Span | null = null;
  #step: Span | null = null;
  #wait: Span | null = null;

  constructor(
    readonly core: Core,
    readonly driver: LoopDriver,
    warn: Warn,
  ) {
    this.train = new PhaseStats(warn);
    this.test = new PhaseStats(warn);
  }

  get inEpoch(): boolean {
    return this.#epoch !== null;
  }

  beginTraining({ epochs = null, stepsPerEpoch = null, initialEpoch, initialStep }: TrainingPlan): void {
    this.endTraining();
    this.#training = true;
    this.epochs = epochs;
    this.epoch = initialEpoch ?? this.epoch;
    this.train.stepsPerEpoch = stepsPerEpoch;
    this.train.step = initialStep ?? Math.max(this.train.step, (initialEpoch ?? 0) * (stepsPerEpoch ?? 0));
    this.tell("beforeTraining");
  }

  endTraining(): void {
    this.endEpoch();
    if (!this.#training) return;
    this.#training = false;
    this.tell("afterTraining");
  }

  beginEpoch(): void {
    this.openEpoch();
    this.awaitData();
  }

  /** With no wait for data yet, for a loop that has callbacks to run first. */
  openEpoch(): void {
    if (!this.#training) this.beginTraining({});
    this.endEpoch();
    this.epoch++;
    this.train.beginEpoch();
    this.#epoch = this.core.sections.begin(`epoch${this.driver.suffix}`, "process");
    this.tell("beforeEpoch");
  }

  endEpoch(): void {
    this.endTesting();
    if (!this.#epoch) return;
    this.#leaveSteps();
    this.core.sections.end(this.#epoch);
    this.#epoch = null;
    this.train.stepsPerEpoch ??= this.train.stepInEpoch || null;
    this.publish(epochOnlyValues(this.train));
    this.tell("afterEpoch");
  }

  beginTesting(steps: number | null = null): void {
    this.endTesting();
    this.#leaveSteps();
    this.phase = "test";
    this.test.stepsPerEpoch = steps ?? (this.test.stepInEpoch || null);
    this.test.beginEpoch();
    this.#test = this.core.sections.begin("test", "process", { parent: this.#epoch });
    this.tell("beforeTesting");
    this.awaitData();
  }

  endTesting(): void {
    if (!this.#test) return;
    this.#leaveSteps();
    this.core.sections.end(this.#test);
    this.#test = null;
    const means = [...this.test.metrics].map(([name, metric]) => [name, metric.accumulated]);
    this.publish(Object.fromEntries(means));
    this.tell("afterTesting");
    this.phase = "train";
  }

  /** The wait lasts until the next step begins, and is dropped if none does. */
  awaitData(): void {
    const parent = this.#test ?? this.#epoch;
    if (parent && !this.#wait && !this.#step) this.#wait = this.#beginRepeat(DATA_WAIT, parent);
  }

  beginStep(): void {
    if (this.#step) this.endStep({ values: {} });
    if (!this.#test && !this.#epoch) this.beginEpoch();
    if (this.#wait) this[this.phase].addWait(this.core.sections.end(this.#wait));
    this.#wait = null;
    this.tell("beforeStep");
    this.#step = this.#beginRepeat("step", this.#test ?? this.#epoch);
  }

  endStep(result: Result | StepResult): void {
    const { size, tokens, values, epochOnly } = result;
    if (!this.#step) return;
    const stats = this[this.phase];
    stats.addStep(this.core.sections.end(this.#step), size, tokens);
    this.#step = null;
    if (size && !this.#knowsBatchSize && this.phase === "train") {
      this.#knowsBatchSize = true;
      this.core.recordSettings({ batchSize: size }, this.driver.suffix);
    }
    for (const name in values) stats.addMetric(name, values[name] as number, size ?? 1, false);
    for (const name in epochOnly) stats.addMetric(name, epochOnly[name] as number, size ?? 1, true);
    if (this.phase === "train" && this.core.takesMetrics) {
      this.publish(stepValues(stats));
    }
    this.afterStep(result);
    this.tell("afterStep");
  }

  stop(): void {
    this.endTraining();
  }

  /** For a loop that has hooks. */
  protected tell(_event: LoopEvent): void {}

  protected afterStep(_result: Result | StepResult): void {}

  #beginRepeat(name: string, parent: Span | null): Span {
    const holdsTensors = this.#test !== null && this.driver.holdsTensorsInTests;
    return this.core.sections.begin(name, "process", { parent, holdsTensors });
  }

  #leaveSteps(): void {
    this.endStep({ values: {} });
    if (this.#wait) this.core.sections.discard(this.#wait);
    this.#wait = null;
  }

  protected publish(values: Record<string, number>): void {
    const { suffix } = this.driver;
    const named = suffix
      ? Object.fromEntries(Object.entries(values).map(([name, value]) => [name + suffix, value]))
      : values;
    if (Object.keys(named).length > 0) this.core.publishMetrics(named, this.phase, this.train.step);
  }
}
