import type { Framework } from "./framework.js";
import { batchesOf, withTemporaries } from "./tfjs/batches.js";
import { isInTrainingCallback } from "./tfjs/callback-frames.js";
import { followFit } from "./tfjs/callback-list.js";
import { costOf } from "./tfjs/costs.js";
import { type Engine, findEngine, isOnGpu, whenEngineExists } from "./tfjs/engine.js";
import { canFit, stopFit } from "./tfjs/fit.js";
import { infer } from "./tfjs/inference.js";
import { watchKernels } from "./tfjs/kernels.js";
import { TfjsTensorWatch } from "./tfjs/tensor-watch.js";
import { watchTraining } from "./tfjs/training-watch.js";
import { bytesOf, isDisposed, isTensor, sumOnDevice, valuesOf } from "./tfjs/values.js";
import { asWeight, watchGradients, weightsOf } from "./tfjs/weights.js";

export { probeScript } from "./tfjs/probe.js";

export const NO_FRAMEWORK = "TensorFlow.js is not loaded in this process.";

export const framework: Framework = {
  describe() {
    const engine = findEngine();
    return engine ? { name: "tfjs", backend: engine.backendName ?? null, onGpu: isOnGpu(engine) } : null;
  },
  watchTensors: (cells) => new TfjsTensorWatch(cells),
  whenLoaded: whenEngineExists,
  watchTraining: (observer) => watchTraining(findEngine() as Engine, observer),
  isInTrainingCallback,
  watchKernels,
  costOf,
  infer,
  bytesOf,
  isTensor,
  isDisposed,
  valuesOf,
  sumOnDevice,
  weightsOf,
  asWeight,
  watchGradients,
  canFit,
  followFit,
  stopFit,
  batchesOf,
  withTemporaries,
};
