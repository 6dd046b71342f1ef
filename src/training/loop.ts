// The state of a training loop, driven by its begin and end events. TrainingMonitor and fitCallback are its two faces.

import type { ModelLike } from "../adapters/types.js";
import { type Logger, warnOnce } from "../base/logger.js";
import type { Cluster } from "../cluster/cluster.js";
import { type Group, groupOfOne, groups } from "../cluster/group.js";
import { logsMemory, logsMetrics } from "../cluster/topology.js";
import { type Core, coreOf } from "../core/core.js";
import type { Span } from "../core/span.js";
import { toMetrics } from "../export/metrics.js";
import type { HealthStats } from "../numerics/health.js";
import { GpuProfiler } from "../profiler/gpu-profiler.js";
import type { Hook, Phase, TrainingState } from "./hook.js";
import { HookRunner } from "./hook-runner.js";
import { epochOnlyValues, PhaseStats, stepValues } from "./phase.js";

const DATA_WAIT = "data wait";

export interface MonitorOptions {
  /** Default: one of its own, which stops when training ends. */
  profiler?: GpuProfiler;
  /** Default: all the logging hooks. */
  hooks?: readonly Hook[];
  cluster?: Cluster;
  /** Steps between the reports of hooks that are given no interval of their own. */
  logEvery?: number;
  /** For hooks that are given none. Default: the profiler's. */
  logger?: Logger;
}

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
  health?: HealthStats | null | undefined;
}

/** Only the numbers. */
export function healthValues(stats: HealthStats): Record<string, number> {
  const known = Object.entries(toMetrics(stats)).filter((entry): entry is [string, number] => entry[1] !== null);
  return Object.fromEntries(known);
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

const USER_CODE: LoopDriver = { drawsBar: false, holdsTensorsInTests: false, suffix: "" };

export class Loop implements TrainingState {
  readonly profiler: GpuProfiler;
  readonly logger: Logger;
  readonly logEvery: number | null;
  readonly rank: number;
  readonly worldSize: number;
  readonly topology: TrainingState["topology"];
  readonly logsMetrics: boolean;
  readonly logsMemory: boolean;
  readonly train: PhaseStats;
  readonly test: PhaseStats;
  phase: Phase = "train";
  epoch = 0;
  epochs: number | null = null;
  health: TrainingState["health"] = null;

  // For the package's own hooks.
  readonly core: Core;
  readonly group: Group;
  readonly hasCluster: boolean;
  readonly driver: LoopDriver;

  readonly #hooks: HookRunner;
  readonly #ownsProfiler: boolean;
  #training = false;
  #knowsBatchSize = false;
  #epoch: Span | null = null;
  #test: Span | null = null;
  #step: Span | null = null;
  #wait: Span | null = null;

  constructor(options: MonitorOptions, hooks: readonly Hook[], driver: LoopDriver = USER_CODE) {
    this.driver = driver;
    const { logger, cluster } = options;
    const group = cluster && groups.get(cluster);
    const ranks = cluster && {
      rank: cluster.rank,
      worldSize: cluster.worldSize,
      localRank: cluster.localRank ?? undefined,
    };
    this.#ownsProfiler = !options.profiler;
    this.profiler = options.profiler ?? new GpuProfiler({ ...ranks, logger });
    this.core = coreOf(this.profiler);
    this.logger = logger ?? this.core.logger ?? console;
    this.logEvery = options.logEvery ?? null;
    this.group = group ?? groupOfOne(this.core.identity);
    this.hasCluster = group !== undefined;
    const { place } = this.group;
    ({ rank: this.rank, worldSize: this.worldSize, topology: this.topology } = place);
    this.logsMetrics = logsMetrics(place);
    this.logsMemory = logsMemory(place);
    const { pipeline } = this.topology;
    if (pipeline.size > 1) this.core.record("stage", { stage: pipeline.rank });
    const warn = warnOnce(this.logger);
    this.train = new PhaseStats(warn);
    this.test = new PhaseStats(warn);
    this.#hooks = new HookRunner(hooks, this.logger);
    try {
      this.#hooks.attach(this);
    } catch (error) {
      this.stop();
      throw error;
    }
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
    this.#hooks.run("beforeTraining", this);
  }

  endTraining(): void {
    this.endEpoch();
    if (!this.#training) return;
    this.#training = false;
    this.#hooks.run("afterTraining", this);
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
    this.#hooks.run("beforeEpoch", this);
  }

  endEpoch(): void {
    this.endTesting();
    if (!this.#epoch) return;
    this.#leaveSteps();
    this.core.sections.end(this.#epoch);
    this.#epoch = null;
    this.train.stepsPerEpoch ??= this.train.stepInEpoch || null;
    this.#publish(epochOnlyValues(this.train));
    this.#hooks.run("afterEpoch", this);
  }

  beginTesting(steps: number | null = null): void {
    this.endTesting();
    this.#leaveSteps();
    this.phase = "test";
    this.test.stepsPerEpoch = steps ?? (this.test.stepInEpoch || null);
    this.test.beginEpoch();
    this.#test = this.core.sections.begin("test", "process", { parent: this.#epoch });
    this.#hooks.run("beforeTesting", this);
    this.awaitData();
  }

  endTesting(): void {
    if (!this.#test) return;
    this.#leaveSteps();
    this.core.sections.end(this.#test);
    this.#test = null;
    const means = [...this.test.metrics].map(([name, metric]) => [name, metric.accumulated]);
    this.#publish(Object.fromEntries(means));
    this.#hooks.run("afterTesting", this);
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
    this.#hooks.run("beforeStep", this);
    this.#step = this.#beginRepeat("step", this.#test ?? this.#epoch);
  }

  endStep({ size, tokens, values, epochOnly, health }: StepResult): void {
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
      this.#publish(stepValues(stats));
    }
    if (health) {
      this.health = { step: this.train.step, stats: health };
      this.#publish(healthValues(health));
    }
    this.#hooks.run("afterStep", this);
  }

  stop(): void {
    this.endTraining();
    if (this.#ownsProfiler) this.profiler.stop();
  }

  #beginRepeat(name: string, parent: Span | null): Span {
    const holdsTensors = this.#test !== null && this.driver.holdsTensorsInTests;
    return this.core.sections.begin(name, "process", { parent, holdsTensors });
  }

  #leaveSteps(): void {
    this.endStep({ values: {} });
    if (this.#wait) this.core.sections.discard(this.#wait);
    this.#wait = null;
  }

  #publish(values: Record<string, number>): void {
    const { suffix } = this.driver;
    const named = suffix
      ? Object.fromEntries(Object.entries(values).map(([name, value]) => [name + suffix, value]))
      : values;
    if (Object.keys(named).length > 0) this.core.publishMetrics(named, this.phase, this.train.step);
  }
}

/** Hooks are only ever given a Loop. */
export const loopOf = (state: TrainingState) => state as Loop;
