// What an entry of the catalogue can say.
import {
  formatBytes,
  formatCount,
  formatJoules,
  formatPercent,
  formatSeconds,
  formatWatts,
  GB,
} from "../base/units.js";

interface UnitDefinition {
  /** Kept in a run file. */
  decimals: number;
  /** Base units in one unit of `toMetrics`, and in one of Prometheus. */
  perMetric: number;
  perSeries: number;
  format(value: number): string;
}

export const UNITS = {
  count: { decimals: 0, perMetric: 1, perSeries: 1, format: formatCount },
  percent: { decimals: 3, perMetric: 1, perSeries: 100, format: formatPercent },
  bytes: { decimals: 0, perMetric: GB, perSeries: 1, format: formatBytes },
  seconds: { decimals: 6, perMetric: 1, perSeries: 1, format: formatSeconds },
  joules: { decimals: 6, perMetric: 1, perSeries: 1, format: formatJoules },
  watts: { decimals: 3, perMetric: 1, perSeries: 1, format: formatWatts },
  celsius: { decimals: 0, perMetric: 1, perSeries: 1, format: (celsius: number) => `${celsius} °C` },
  hertz: { decimals: 0, perMetric: 1e6, perSeries: 1, format: (hertz: number) => `${Math.round(hertz / 1e6)} MHz` },
  throttleBits: { decimals: 0, perMetric: 1, perSeries: 1, format: String },
} satisfies Record<string, UnitDefinition>;

/** By the bits of NVML's mask. */
const THROTTLE_REASONS = [
  "idle",
  "applicationClocks",
  "powerCap",
  "hardwareSlowdown",
  "syncBoost",
  "softwareThermal",
  "hardwareThermal",
  "powerBrake",
  "displayClock",
] as const;

export type ThrottleReason = (typeof THROTTLE_REASONS)[number];

export const decodeThrottleReasons = (mask: number): ThrottleReason[] =>
  THROTTLE_REASONS.filter((_, bit) => mask & (1 << bit));

export type Unit = keyof typeof UNITS;

/** How two values become one. `peak` is `max`, except that a reading borrowed from outside the span gives way. */
export type Rule = "mean" | "min" | "max" | "peak" | "sum" | "bits";

/** What is worked out from a channel for a span of time, and how the repeats of a section, and several GPUs, combine. */
export const STATISTICS = {
  /** The sampler's passes in the span. */
  count: { repeats: "sum", gpus: "max" },
  mean: { repeats: "mean", gpus: "mean" },
  lowest: { repeats: "min", gpus: "min" },
  highest: { repeats: "max", gpus: "max" },
  /** The highest sample taken inside the span. */
  sampledPeak: { repeats: "peak", gpus: "max" },
  /** A high-water mark that is read and reset at each edge. */
  exactPeak: { repeats: "peak", gpus: "max" },
  /** Of a running total. */
  increase: { repeats: "sum", gpus: "sum" },
  bits: { repeats: "bits", gpus: "bits" },
  /** Where repeats of a section overlap, this one and the next two count that time once. */
  cpuMean: { repeats: "mean", gpus: "mean" },
  energy: { repeats: "sum", gpus: "sum" },
  powerMean: { repeats: "mean", gpus: "sum" },
} as const satisfies Record<string, { repeats: Rule; gpus: Exclude<Rule, "peak"> }>;

export type Statistic = keyof typeof STATISTICS;

export interface ChannelDefinition {
  unit: Unit;
  /** How the readings of 200 ms, or of a longer stretch, become one value. */
  rows: "mean" | "peak" | "bits";
  /** A channel that is added to this one wherever it is shown or stored. */
  plus?: string;
  /** Its key in the CSV, JSON and Perfetto exports. A channel that has none is not stored. */
  exportKey?: string;
  /** Its field in a row of `profiler.timeline()`. */
  timelineKey?: string;
  prometheus?: readonly [name: string, help: string];
}

export interface FigureDefinition<Channel extends string = string> {
  channel: Channel;
  statistic: Statistic;
  /** Default: the channel's. */
  unit?: Unit;
  /** The shortest span that counts as measured: a second, for a sensor that refreshes slowly, or five ticks. */
  needs?: "second" | "ticks";
  /** A channel that, while it is above 0, makes the figure an estimate with the grade `summed`. */
  summedWhile?: Channel;
  /** With no reading there was nothing to measure, so such time is no gap. */
  noGaps?: true;
  /** A MIG instance reports it for its whole card. */
  wholeCard?: true;
  /** The figure that stands in, as an estimate, where this one is missing; and what it is. */
  fallback?: readonly [figure: string, reason: string];
  /** Its key in `toMetrics`, after `gpu_` for a GPU's. */
  metric?: string;
  /** Its key in the CSV, JSON and Perfetto exports. Default: its name in snake case. */
  exportKey?: string;
  /** Its key in a section of `report --json`, beside the `gpu` object there. */
  reportKey?: string;
  /** Its place in tables of sections. A live table leaves an `optional` column out while it has no value. */
  column?: readonly [position: number, title: string, presence?: "optional"];
}

export function combineTwo(rule: Exclude<Rule, "mean">, a: number, b: number): number {
  if (rule === "sum") return a + b;
  if (rule === "bits") return a | b;
  return rule === "min" ? Math.min(a, b) : Math.max(a, b);
}

export function combineAll(rule: Rule, values: number[]): number {
  if (rule === "mean") return combineAll("sum", values) / values.length;
  return values.reduce((a, b) => combineTwo(rule, a, b));
}
