// What the rest of the package asks of the frameworks. Each function covers all active adapters.
import { outputBytesOf, watchKernels, watchTransfers } from "./ops.js";
import { adapters, describe, whenLoaded } from "./registry.js";
import { homeOfTensors, watchAllocationFailures, watchTensors } from "./tensors.js";
import { isInTrainingCallback, watchTraining } from "./training.js";

export { KNOWN_VERSIONS as KNOWN_ONNX_VERSIONS } from "./onnxruntime/binding.js";
export { onnxProbeScript } from "./onnxruntime/probe.js";
export { adviceFor, NO_FRAMEWORK } from "./registry.js";
export { probeScript } from "./tfjs/probe.js";

export const frameworks = {
  describe,
  whenLoaded,
  packageNames: () => adapters().flatMap(({ packageNames = [] }) => packageNames),
  watchTensors,
  homeOfTensors,
  watchAllocationFailures,
  watchKernels,
  watchTransfers,
  watchTraining,
  isInTrainingCallback,
  outputBytesOf,
};
