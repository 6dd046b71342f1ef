import type { Advice } from "./advice.js";

export const tfjsAdvice: Advice = {
  leaks: {
    model:
      "These are a model's weights, which tf.tidy does not free. Make or load the model once, or call model.dispose() when you are done with it.",
    optimizer:
      "This is an optimizer's state. Make the optimizer and compile the model once, or call optimizer.dispose(): model.dispose() frees only one that was given by name.",
    variable: "These are variables, which tf.tidy does not free. Make each once and assign to it, or dispose of it.",
    kept: "tf.keep takes a tensor out of every tidy. Dispose of it when you are done, as when a newer one replaces it.",
    framework:
      "tfjs makes these inside that call, and never hands them to you. Put tf.engine().startScope() before the call and endScope() after it has settled, with no other tensor work in between.",
  },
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
  nearlyFull: "A section's option peakCensus lists what was alive.",
  prefetch:
    "Start loading the next batches while this one trains: with tf.data's prefetch, or by holding their promises.",
};
