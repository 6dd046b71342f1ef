import type { Core } from "../../probe/core.js";

const cores = new WeakMap<object, Core>();

/** Lets features find the core behind a public profiler, which shows none. */
export const setCoreOf = (profiler: object, core: Core) => void cores.set(profiler, core);
export const coreOf = (profiler: object) => cores.get(profiler) as Core;
export const aProfiler = { allowed: "a GpuProfiler", accepts: (value: unknown) => cores.has(value as object) };
