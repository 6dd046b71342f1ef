/// <reference lib="esnext.disposable" preserve="true" />
export { ProfilingUnavailable } from "./errors.js";
export { type Metrics, toMetrics } from "./export/metrics.js";
export type { Figure, Quality } from "./figure.js";
export type { Logger } from "./logger.js";
export { assertNoLeaks } from "./memory/assert-no-leaks.js";
export type { Census, TensorGroup } from "./memory/census.js";
export type { VramDelta, VramSnapshot } from "./memory/snapshot.js";
export { checkFinite, type NonFinite } from "./numerics/check-finite.js";
export { captureGradients, type HealthStats, healthStats, mergeHealthStats } from "./numerics/health.js";
export { type NonFiniteOp, nanGuard } from "./numerics/nan-guard.js";
export type { GpuInfo } from "./profiler/choose-devices.js";
export { GpuProfiler } from "./profiler/gpu-profiler.js";
export type { Leak } from "./profiler/leaks.js";
export type { ProfilerOptions } from "./profiler/options.js";
export type { SectionTotals } from "./profiler/section-totals.js";
export type { Section } from "./profiler/sections.js";
export type { GpuSummary, Summary, ThrottleReason } from "./profiler/summary.js";
export type { TimelineRow } from "./profiler/timeline.js";
