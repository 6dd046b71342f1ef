// The adapter for onnxruntime-node, and so for transformers.js. It imports neither, but finds what the job has loaded.

import { ONNX_RUNTIME } from "../../../format/framework-info.js";
import type { Adapter } from "../adapter.js";
import { bindingState, whenBindingLoads } from "./binding.js";
import { watchFileCopies } from "./file-copies.js";
import { watchSessions } from "./onnx-sessions.js";
import { values } from "./onnx-values.js";
import { backend } from "./providers.js";

export const onnxruntime: Adapter = {
  name: ONNX_RUNTIME,
  title: "ONNX Runtime",
  packageNames: ["onnxruntime-node", "@huggingface/transformers"],
  describe: () => (bindingState.isLoaded ? { ...backend } : null),
  whenLoaded: whenBindingLoads,
  values,
  // A run waits for its own work. Where that cannot be followed, nothing is known.
  cuda: {
    isInUse: () => !bindingState.gap && /^(cuda|tensorrt)$/.test(backend.backend ?? ""),
    ownFiles: /onnxruntime/,
    mayRunAhead: false,
  },
  inference: { watch: watchSessions, gap: () => bindingState.gap, watchFileCopies },
};
