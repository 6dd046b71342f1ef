// A training loop with its hooks and its ranks. TrainingMonitor and fitCallback are its two faces.

import { type Logger, warnOnce } from "../../base/logger.js";
import type { HealthStats } from "../../probe/numerics/health.js";
import { Loop, type LoopDriver, type LoopEvent, type StepResult } from "../../probe/training/loop.js";
import type { Cluster } from "../cluster/cluster.js";
import { type Group, groupOfOne, groups } from "../cluster/group.js";
import { logsMemory, logsMetrics } from "../cluster/topology.js";
import { toMetrics } from "../metrics/metrics.js";
import { coreOf } from "../profiler/core-of.js";
import { GpuProfiler } from "../profiler/gpu-profiler.js";
import type { Hook, TrainingState } from "./hook.js";
import { HookRunner } from "./hook-runner.js";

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

/** Only the numbers. */
export function healthValues(stats: HealthStats): Record<string, number> {
  const known = Object.entries(toMetrics(stats)).filter((entry): entry is [string, number] => entry[1] !== null);
  return Object.fromEntries(known);
}

const USER_CODE: LoopDriver = { drawsBar: false, holdsTensorsInTests: false, suffix: "" };

export interface StepWithHealth extends StepResult {
  health?: HealthStats | null | undefined;
}

export class HookedLoop extends Loop<StepWithHealth> implements TrainingState {
  readonly profiler: GpuProfiler;
  readonly logger: Logger;
  readonly logEvery: number | null;
  readonly rank: number;
  readonly worldSize: number;
  readonly topology: TrainingState["topology"];
  readonly logsMetrics: boolean;
  readonly logsMemory: boolean;
  health: TrainingState["health"] = null;

  // For the package's own hooks.
  readonly group: Group;
  readonly hasCluster: boolean;

  readonly #hooks: HookRunner;
  readonly #ownsProfiler: boolean;

  constructor(options: MonitorOptions, hooks: readonly Hook[], driver: LoopDriver = USER_CODE) {
    const { cluster } = options;
    const group = cluster && groups.get(cluster);
    const ranks = cluster && {
      rank: cluster.rank,
      worldSize: cluster.worldSize,
      localRank: cluster.localRank ?? undefined,
    };
    const profiler = options.profiler ?? new GpuProfiler({ ...ranks, logger: options.logger });
    const logger = options.logger ?? coreOf(profiler).logger ?? console;
    super(coreOf(profiler), driver, warnOnce(logger));
    this.#ownsProfiler = !options.profiler;
    this.profiler = profiler;
    this.logger = logger;
    this.logEvery = options.logEvery ?? null;
    this.group = group ?? groupOfOne(this.core.identity);
    this.hasCluster = group !== undefined;
    const { place } = this.group;
    ({ rank: this.rank, worldSize: this.worldSize, topology: this.topology } = place);
    this.logsMetrics = logsMetrics(place);
    this.logsMemory = logsMemory(place);
    const { pipeline } = this.topology;
    if (pipeline.size > 1) this.core.record("stage", { stage: pipeline.rank });
    this.#hooks = new HookRunner(hooks, this.logger);
    try {
      this.#hooks.attach(this);
    } catch (error) {
      this.stop();
      throw error;
    }
  }

  override stop(): void {
    super.stop();
    if (this.#ownsProfiler) this.profiler.stop();
  }

  protected override tell(event: LoopEvent): void {
    this.#hooks.run(event, this);
  }

  protected override afterStep({ health }: StepWithHealth): void {
    if (!health) return;
    this.health = { step: this.train.step, stats: health };
    this.publish(healthValues(health));
  }
}

/** Hooks are only ever given a HookedLoop. */
export const loopOf = (state: TrainingState) => state as HookedLoop;
