// How a run names the framework of a process, and what follows from that alone.

/** Stored runs have these names, so they never change. */
export const [TFJS, ONNX_RUNTIME] = ["tfjs", "onnxruntime"];
export const [LLAMA, TRANSFORMERS] = ["node-llama-cpp", "transformers.js"];

export interface FrameworkInfo {
  name: string;
  /** Null until the first tensor is made. */
  backend: string | null;
  onGpu: boolean;
}

/** Array buffers, the process's native memory, or a device's. */
export type TensorHome = "buffers" | "native" | "device";

/** Null where there are no tensors, or their place is not known. */
export function homeOfTensors(info: FrameworkInfo | null): TensorHome | null {
  if (info?.name !== TFJS) return null;
  if (info.backend === "tensorflow" && !info.onGpu) return "native";
  return info.backend === "cpu" || info.backend === "wasm" ? "buffers" : "device";
}

/** Whether the framework chooses a device for each model, and not one for the whole process. */
export const hasSessions = (framework: string) => framework === ONNX_RUNTIME || framework === LLAMA;
