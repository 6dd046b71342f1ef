// A profiler's parts, for the package's other features. They are no part of its public face.

import type { Logger } from "../base/logger.js";
import type { RankIdentity } from "../base/rank-identity.js";
import type { Meter } from "./meter.js";
import type { Recording } from "./recording.js";
import type { Sections } from "./sections.js";

export type MetricsListener = (values: Record<string, number>, phase: string) => void;

export interface Internals {
  meter: Meter;
  sections: Sections;
  recording: Recording | null;
  identity: RankIdentity;
  logger: Logger | undefined;
  metricsListeners: Set<MetricsListener>;
}

export const internals = new WeakMap<object, Internals>();

export const internalsOf = (profiler: object) => internals.get(profiler) as Internals;

export const aProfiler = { allowed: "a GpuProfiler", accepts: (value: unknown) => internals.has(value as object) };

/** An option that only `tensorglass run` passes: the command whose processes are watched in place of this one. */
export const LAUNCHES = Symbol("launches");

export function publishMetrics(
  parts: Internals,
  values: Record<string, number>,
  phase: string,
  step: number | undefined,
): void {
  parts.recording?.file.write("metrics", { phase, step, values });
  for (const listener of parts.metricsListeners) listener(values, phase);
}
