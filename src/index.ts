/// <reference lib="esnext.disposable" preserve="true" />
export { ProfilingUnavailable } from "./errors.js";
export { type Metrics, toMetrics } from "./export/metrics.js";
export type { Figure, Quality } from "./figure.js";
export type { Logger } from "./logger.js";
export type { GpuInfo } from "./profiler/choose-devices.js";
export { GpuProfiler } from "./profiler/gpu-profiler.js";
export type { ProfilerOptions } from "./profiler/options.js";
export type { SectionTotals } from "./profiler/section-totals.js";
export type { Section } from "./profiler/sections.js";
export type { GpuSummary, Summary, ThrottleReason } from "./profiler/summary.js";
export type { TimelineRow } from "./profiler/timeline.js";
