import { aFunction, anObject, check, checkOptions } from "../../base/arguments.js";
import { ProfilingUnavailable } from "../../base/errors.js";
import { silentLogger } from "../../base/logger.js";
import { afterSettling } from "../../base/settling.js";
import { NO_FRAMEWORK } from "../../figures/gaps.js";
import type { ModelLike } from "../../probe/adapters/adapter-types.js";
import { reportsKernels } from "../../probe/adapters/framework-kernels.js";
import { frameworks } from "../../probe/adapters/frameworks.js";
import { Core } from "../../probe/core.js";
import { type OpProfile, OpRecorder } from "../../probe/model/op-recorder.js";
import { recordOps } from "../../probe/model/op-records.js";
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
  const backend = frameworks.describe();
  // A core is needed only for waiting on the GPU.
  const mayWait = options.sync ?? (!backend?.backend || backend.onGpu);
  const core = mayWait ? new Core({ ...rest, intervalMs: 60_000, runDir: false, logger: silentLogger }) : null;
  const recorder = new OpRecorder(() => core?.waitForDevice() ?? false, model);
  const stop = () => {
    recorder.stop();
    core?.stop(() => {});
  };
  return afterSettling(body, stop, () => {
    if (!reportsKernels()) throw new ProfilingUnavailable(`There are no kernels to time. ${NO_FRAMEWORK}`);
    recordOps("profileOps", recorder);
    return recorder.result();
  });
}
