// What the rest of the package asks of the frameworks. Each function covers all active adapters.
import type { TensorLike } from "./framework.js";
import { watchKernels } from "./ops.js";
import { describe, whenLoaded } from "./registry.js";
import { watchTensors } from "./tensors.js";
import { costOf } from "./tfjs/costs.js";
import { isInTrainingCallback, watchTraining } from "./training.js";
import { bytesOf, tensorOf, valuesOf } from "./values.js";

export { adviceFor, NO_FRAMEWORK } from "./registry.js";
export { probeScript } from "./tfjs/probe.js";

export const framework = {
  describe,
  whenLoaded,
  watchTensors,
  watchKernels,
  watchTraining,
  isInTrainingCallback,
  bytesOf,
  /** False for a tensor that needs a view; `tensorOf` takes those too. */
  isTensor: (value: unknown): value is TensorLike => value !== null && tensorOf(value) === value,
  valuesOf,
  /** The formulas of tfjs alone. `builtInCostOf` asks the framework that ran the kernel. */
  costOf,
};
