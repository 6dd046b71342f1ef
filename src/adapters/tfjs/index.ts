// The adapter for TensorFlow.js 4. It never imports tfjs, but finds the copy that the job has loaded.
import type { Adapter } from "../adapter.js";
import { advice } from "./advice.js";
import { watchAllocationFailures } from "./allocation-failures.js";
import { batchesOf, beginTemporaries } from "./batches.js";
import { isInTrainingCallback } from "./callback-frames.js";
import { followFit } from "./callback-list.js";
import { costOf } from "./costs.js";
import { type Engine, findEngine, isOnGpu, NAME, whenEngineExists } from "./engine.js";
import { canFit, stopFit } from "./fit.js";
import { infer } from "./inference.js";
import { watchKernels } from "./kernels.js";
import { modelSettingsOf } from "./settings.js";
import { TfjsTensorWatch } from "./tensor-watch.js";
import { watchTraining } from "./training-watch.js";
import { watchTransfers } from "./transfers.js";
import { bytesOf, isDisposed, isTensor, sumOnDevice, valuesOf } from "./values.js";
import { asWeight, watchGradients, weightsOf } from "./weights.js";

export const tfjs: Adapter = {
  name: NAME,
  title: "TensorFlow.js",
  advice,
  packageNames: ["tfjs-core", "tfjs-node", "tfjs-node-gpu"].map((name) => `@tensorflow/${name}`),
  describe() {
    const engine = findEngine();
    return engine ? { backend: engine.backendName ?? null, onGpu: isOnGpu(engine) } : null;
  },
  whenLoaded: whenEngineExists,
  tensors: {
    watch: (cells) => new TfjsTensorWatch(cells),
    beginTemporaries,
    homeOf: ({ backend, onGpu }) =>
      backend === "tensorflow" && !onGpu ? "native" : backend === "cpu" || backend === "wasm" ? "buffers" : "device",
    watchAllocationFailures,
  },
  ops: { watch: watchKernels, costOf, watchTransfers },
  values: { tensorOf: (value) => (isTensor(value) ? value : null), isDisposed, bytesOf, read: valuesOf, sumOnDevice },
  models: { weightsOf, asWeight, infer },
  training: {
    watch: (observer) => watchTraining(findEngine() as Engine, observer),
    isInCallback: isInTrainingCallback,
    canFit,
    followFit,
    stopFit,
    settingsOf: modelSettingsOf,
    watchGradients,
    batchesOf,
  },
};
