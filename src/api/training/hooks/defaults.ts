import type { Hook } from "../hook.js";
import { LogMemoryByEpochHook, LogMetricByEpochHook, LogTimingByEpochHook } from "./epoch-lines.js";
import { GpuStatsHook } from "./gpu-stats.js";
import { LogMetricByStepHook } from "./step-metrics.js";

/** What is used where no hooks are given. Spread it to add your own. */
export function defaultHooks(): Hook[] {
  return [
    new LogMetricByStepHook(),
    new GpuStatsHook(),
    new LogMetricByEpochHook(),
    new LogTimingByEpochHook(),
    new LogMemoryByEpochHook(),
  ];
}
