import type { Advice } from "./advice.js";

const LARGER_OPS = "raise the batch size, and put loops over samples or time steps into single tensor ops.";

const STEP_KERNEL = `tf.unregisterKernel("Step", "tensorflow"); tf.registerKernel({ kernelName: "Step", backendName: "tensorflow", kernelFunc: ({ inputs: { x }, attrs: { alpha } }) => tf.tidy(() => tf.where(x.lessEqual(0), tf.fill(x.shape, alpha, x.dtype), x.sign())) });`;

export const tfjsAdvice: Advice = {
  tinyOps: `Give each op more to do: work on many inputs at once, ${LARGER_OPS}`,
  launchBound: `Give each kernel more to do: ${LARGER_OPS}`,
  backwardPass:
    "A common cause is the gradient of relu, which tfjs-node fills on the host in its op Step. These stacks do not reach the op: record the job again, and the report names it and its cure.",
  opHabits: {
    Step: {
      frames: /^(ones|makeOnesTypedArray)$/,
      evidence:
        "It is the gradient of relu. At each call tfjs-node fills a tensor of ones in JavaScript, and copies it to the backend.",
      advice: `Replace that kernel before training, which leaves the results as they are: ${STEP_KERNEL}`,
    },
  },
  plainBackend: {
    name: "cpu",
    title: "TensorFlow.js computes in plain JavaScript",
    advice:
      "Install @tensorflow/tfjs-node, or @tensorflow/tfjs-node-gpu, and import it in place of @tensorflow/tfjs. Its native kernels are many times faster.",
  },
  threads: (cores) =>
    `Start the job with TF_NUM_INTRAOP_THREADS=${cores} and TF_NUM_INTEROP_THREADS=1. By default TensorFlow counts the machine's cores, not a container's.`,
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
