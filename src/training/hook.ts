// What a hook is, and what it gets to see.

import type { Logger } from "../base/logger.js";
import type { Topology } from "../cluster/topology.js";
import type { HealthStats } from "../numerics/health.js";
import type { GpuProfiler } from "../profiler/gpu-profiler.js";

export type Phase = "train" | "test";

export interface Metric {
  readonly last: number;
  /** Over the steps of this epoch or test, weighted by their sizes. */
  readonly accumulated: number;
  /** Not published step by step. */
  readonly epochOnly: boolean;
  /** Whether the latest step logged it. */
  readonly inLastStep: boolean;
}

/** Since training began. */
export interface Timer {
  readonly count: number;
  readonly lastSeconds: number;
  readonly meanSeconds: number;
  readonly totalSeconds: number;
}

/** Of training or of testing. All but `step` and `timers` start afresh with each epoch or test. */
export interface PhaseState {
  /** Steps ended so far, in all epochs. */
  readonly step: number;
  readonly stepInEpoch: number;
  readonly stepsPerEpoch: number | null;
  readonly metrics: ReadonlyMap<string, Metric>;
  /** `step`, `data`, and your own. */
  readonly timers: ReadonlyMap<string, Timer>;
  /** Over the steps and the waits for data. Null where no step gave its `size`, or its `tokens`. */
  readonly samplesPerSecond: number | null;
  readonly tokensPerSecond: number | null;
}

/** One object, which changes as training goes on. */
export interface TrainingState {
  readonly profiler: GpuProfiler;
  readonly logger: Logger;
  readonly logEvery: number | null;
  readonly rank: number;
  readonly worldSize: number;
  readonly topology: Required<Topology>;
  /** Whether this rank is the one that logs metrics and timings; whether it is one that logs memory. */
  readonly logsMetrics: boolean;
  readonly logsMemory: boolean;
  readonly phase: Phase;
  /** From 1; 0 before the first. */
  readonly epoch: number;
  readonly epochs: number | null;
  readonly inEpoch: boolean;
  readonly train: PhaseState;
  readonly test: PhaseState;
  /** The latest, with the training step that it is from. */
  readonly health: { step: number; stats: HealthStats } | null;
}

/** Every member is optional. The step methods run in training and in testing. */
export interface Hook {
  /** Lower runs first. Default 0. */
  readonly priority?: number;
  /** Before all else. An error thrown here stops training from starting; one thrown later is only reported. */
  attach?(state: TrainingState): void;
  beforeTraining?(state: TrainingState): void;
  afterTraining?(state: TrainingState): void;
  beforeTesting?(state: TrainingState): void;
  afterTesting?(state: TrainingState): void;
  beforeEpoch?(state: TrainingState): void;
  afterEpoch?(state: TrainingState): void;
  beforeStep?(state: TrainingState): void;
  afterStep?(state: TrainingState): void;
}
