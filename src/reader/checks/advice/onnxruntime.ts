import type { Advice } from "./advice.js";

const shareModel = "Make the session once and share it; in transformers.js, the pipeline or the model.";

export const onnxAdvice: Advice = {
  shareModel,
  leaks: {
    session: `${shareModel} Where it is needed only now and then, release it when you are done: await session.release(), or await model.dispose(). The garbage collector does not see a session's memory, so it is in no hurry to free it.`,
    gpuBuffer:
      "Call dispose() on each output that preferredOutputLocation leaves on the GPU, once you are done with it.",
  },
  launchBound: "Give each kernel more to do: run several inputs as one batch.",
  threads: (cores) =>
    `Pass intraOpNumThreads: ${cores} to InferenceSession.create, or fewer where several sessions run at once; in transformers.js, under session_options. By default it counts the machine's cores, not a container's.`,
  memoryJump:
    "The runtime's arena keeps the most that it has ever needed. Split large batches into small ones, and limit the size of an input.",
  cpuBackend: ({ backend }) =>
    backend === "cpu"
      ? {
          title: "ONNX Runtime runs on the CPU, though a GPU is there",
          advice:
            'The CPU is the default. Pass executionProviders: ["cuda"] or ["webgpu"] to InferenceSession.create; in transformers.js, device: "cuda" or "webgpu". CUDA needs the provider that onnxruntime-node\'s install script downloads.',
        }
      : null,
};
