import type { Advice } from "./advice.js";

const shareModel = "Make the session once and share it; in transformers.js, the pipeline or the model.";

export const onnxAdvice: Advice = {
  shareModel,
  leaks: {
    session: `${shareModel} Where it is needed only now and then, release it when you are done: await session.release(), or await model.dispose(). The garbage collector does not see a session's memory, so it is in no hurry to free it.`,
    gpuBuffer:
      "Call dispose() on each output that preferredOutputLocation leaves on the GPU, once you are done with it.",
  },
  cpuBackend: ({ backend }) =>
    backend === "cpu"
      ? {
          title: "ONNX Runtime runs on the CPU, though a GPU is there",
          advice:
            'The CPU is the default. Pass executionProviders: ["cuda"] or ["webgpu"] to InferenceSession.create; in transformers.js, device: "cuda" or "webgpu". CUDA needs the provider that onnxruntime-node\'s install script downloads.',
        }
      : null,
};
