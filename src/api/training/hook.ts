// What a hook is, and what it gets to see.

import type { Logger } from "../../base/logger.js";
import type { HealthStats } from "../../probe/numerics/health.js";
import type { PhaseState } from "../../probe/training/phase-state.js";
import type { Topology } from "../cluster/topology.js";
import type { GpuProfiler } from "../profiler/gpu-profiler.js";

export type Phase = "train" | "test";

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
