// The adapter for TensorFlow.js 4. It never imports tfjs, but finds the copy that the job has loaded.
import { messageOf } from "../../../base/errors.js";
import { TFJS } from "../../../format/framework-info.js";
import type { Adapter } from "../adapter.js";
import { watchAllocationFailures } from "./allocation-failures.js";
import { batchesOf, beginTemporaries } from "./batches.js";
import { isInTrainingCallback } from "./callback-frames.js";
import { followFit } from "./callback-list.js";
import { type Engine, findEngine, isOnGpu, whenEngineExists } from "./engine.js";
import { canFit, stopFit } from "./fit.js";
import { costOf } from "./kernel-costs.js";
import { watchKernels } from "./kernel-runs.js";
import { modelSettingsOf } from "./settings.js";
import { TfjsTensorWatch } from "./tensor-watch.js";
import { bytesOf, isDisposed, isTensor, sumOnDevice, valuesOf } from "./tfjs-values.js";
import { watchTraining } from "./training-watch.js";
import { watchTransfers } from "./transfers.js";
import { infer } from "./trial-pass.js";
import { asWeight, watchGradients, weightsOf } from "./weights.js";

export const tfjs: Adapter = {
  name: TFJS,
  title: "TensorFlow.js",
  disposedWeightHint: "tfjs disposes gradients after each step: use captureGradients.",
  failedInferenceHint: (error) =>
    /executeAsync/.test(messageOf(error)) ? "Count it with `await countFlops(() => model.executeAsync(x))`." : null,
  packageNames: ["tfjs-core", "tfjs-node", "tfjs-node-gpu"].map((name) => `@tensorflow/${name}`),
  describe() {
    const engine = findEngine();
    return engine ? { backend: engine.backendName ?? null, onGpu: isOnGpu(engine) } : null;
  },
  whenLoaded: whenEngineExists,
  tensors: {
    watch: (cells) => new TfjsTensorWatch(cells),
    beginTemporaries,
    watchAllocationFailures,
  },
  ops: { watch: watchKernels, costOf, watchTransfers },
  values: { tensorOf: (value) => (isTensor(value) ? value : null), isDisposed, bytesOf, read: valuesOf, sumOnDevice },
  models: { weightsOf, asWeight, infer },
  cuda: { isInUse: () => tfjs.describe()?.onGpu ?? false, ownFiles: /tensorflow|tfjs/, mayRunAhead: true },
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
