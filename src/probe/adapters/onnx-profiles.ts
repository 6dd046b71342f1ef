// Profiles from ONNX Runtime's own profiler. Their code is a bundle of its own, so that no other job pays for it.
import { messageOf, ProfilingUnavailable } from "../../base/errors.js";
import { load, packagePath } from "../../base/package-files.js";
import { observeSessions } from "./onnxruntime/binding.js";
import type {
  FirstRunsListener,
  OnnxRequest,
  ProfiledRuns,
  StartLaunchTrace,
} from "./onnxruntime/profiling/profile-types.js";

export { nameOfModel } from "./model-names.js";
export type { LaunchTrace, NodeRun, OnnxRequest, ProfiledRuns } from "./onnxruntime/profiling/profile-types.js";

type Profiling = typeof import("./onnxruntime/profiling/profiling-entry.js");

const profiling = () => load<Profiling>(packagePath("dist/onnx-profiling.js"));

/** The other bundle would have a class of its own, so the error is made here. */
export const profileInOwnSession = (
  source: string | Uint8Array,
  request: OnnxRequest,
  startTrace: StartLaunchTrace,
): Promise<ProfiledRuns> =>
  profiling()
    .profileInOwnSession(source, request, startTrace)
    .catch((error) => {
      throw new ProfilingUnavailable(messageOf(error), { cause: error.cause });
    });

/** Profiles `count` runs of each model that loads from now on. Returns the function that ends the unfinished ones. */
export function profileFirstRuns(count: number, listener: FirstRunsListener, startTrace: StartLaunchTrace): () => void {
  let firstRuns: ReturnType<Profiling["firstRuns"]> | undefined;
  const stopObserving = observeSessions((session) => {
    firstRuns ??= profiling().firstRuns(count, listener, startTrace);
    return firstRuns.observe(session);
  });
  return () => {
    firstRuns?.finish();
    stopObserving();
  };
}
