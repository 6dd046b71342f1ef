import { messageOf } from "../../base/errors.js";
import type { Advice } from "../adapter.js";

export const advice: Advice = {
  cpuBackend({ backend, onGpu }) {
    if (!backend || onGpu || /^web(gl|gpu)/.test(backend)) return null;
    return {
      title: "TensorFlow.js runs on the CPU, though a GPU is there",
      advice:
        backend === "tensorflow"
          ? "Import @tensorflow/tfjs-node-gpu, not tfjs-node. If you do, it found no CUDA 11 and cuDNN 8: its first lines of output name what is missing."
          : "Install @tensorflow/tfjs-node-gpu, and import it in place of @tensorflow/tfjs.",
    };
  },
  disposedWeight: "tfjs disposes gradients after each step: use captureGradients.",
  failedInference: (error) =>
    /executeAsync/.test(messageOf(error)) ? "Count it with `await countFlops(() => model.executeAsync(x))`." : null,
};
