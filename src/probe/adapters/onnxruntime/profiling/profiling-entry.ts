// The entry of dist/onnx-profiling.js, which only `profileOnnx` and `run --ops` load.
export { firstRuns } from "./first-runs.js";
export { profileInOwnSession } from "./own-session.js";
