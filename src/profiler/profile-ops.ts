import type { ModelLike } from "../adapters/framework.js";
import { framework, NO_FRAMEWORK } from "../adapters/index.js";
import { aFunction, anObject, check, checkOptions } from "../base/arguments.js";
import { ProfilingUnavailable } from "../base/errors.js";
import { silentLogger } from "../base/logger.js";
import { afterSettling } from "../base/settling.js";
import { recordOps } from "../model/op-records.js";
import { type OpProfile, OpRecorder } from "../model/ops.js";
import { GpuProfiler } from "./gpu-profiler.js";
import { internalsOf } from "./internals.js";
import { type ProfilerOptions, profilerRules } from "./options.js";

export interface ProfileOpsOptions extends Pick<ProfilerOptions, "device" | "sync"> {
  /** Needed for layer names only where tfjs is part of a bundle. */
  model?: ModelLike;
}

/** The op and layer table of one function, sync or async. */
export function profileOps(body: () => PromiseLike<unknown>, options?: ProfileOpsOptions): Promise<OpProfile>;
export function profileOps(body: () => unknown, options?: ProfileOpsOptions): OpProfile;
export function profileOps(body: () => unknown, options: ProfileOpsOptions = {}): OpProfile | Promise<OpProfile> {
  check("the first argument of profileOps", body, aFunction);
  checkOptions("profileOps", options, { device: profilerRules.device, sync: profilerRules.sync, model: anObject });
  const { model, ...rest } = options;
  const backend = framework.describe();
  // A profiler is needed only for waiting on the GPU.
  const mayWait = options.sync ?? (!backend?.backend || backend.onGpu);
  const profiler = mayWait
    ? new GpuProfiler({ ...rest, intervalMs: 60_000, leakSites: false, runDir: false, logger: silentLogger })
    : null;
  const recorder = new OpRecorder(() => profiler !== null && internalsOf(profiler).meter.waitForDevice(), model);
  const stop = () => {
    recorder.stop();
    profiler?.stop();
  };
  return afterSettling(body, stop, () => {
    if (!framework.describe()) throw new ProfilingUnavailable(`There are no kernels to time. ${NO_FRAMEWORK}`);
    recordOps("profileOps", recorder);
    return recorder.result();
  });
}
