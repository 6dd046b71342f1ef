import type { Framework } from "./framework.js";
import { findEngine, isOnGpu } from "./tfjs/engine.js";
import { watchKernels } from "./tfjs/kernels.js";
import { TfjsTensorWatch } from "./tfjs/tensor-watch.js";
import { isDisposed, isTensor, sumOnDevice, valuesOf } from "./tfjs/values.js";
import { asWeight, watchGradients, weightsOf } from "./tfjs/weights.js";

export const framework: Framework = {
  describe() {
    const engine = findEngine();
    return engine ? { name: "tfjs", backend: engine.backendName ?? null, onGpu: isOnGpu(engine) } : null;
  },
  watchTensors: (cells) => new TfjsTensorWatch(cells),
  watchKernels,
  isTensor,
  isDisposed,
  valuesOf,
  sumOnDevice,
  weightsOf,
  asWeight,
  watchGradients,
};
