import { LLAMA, ONNX_RUNTIME, TFJS, TRANSFORMERS } from "../../../format/framework-info.js";
import type { Advice } from "./advice.js";
import { llamaAdvice } from "./llama.js";
import { onnxAdvice } from "./onnxruntime.js";
import { tfjsAdvice } from "./tfjs.js";
import { transformersAdvice } from "./transformers.js";

const BY_FRAMEWORK = new Map([
  [TFJS, tfjsAdvice],
  [ONNX_RUNTIME, onnxAdvice],
  [LLAMA, llamaAdvice],
  [TRANSFORMERS, transformersAdvice],
]);

/** `name` is that of a `FrameworkInfo`. Null for one that this version does not know, as a newer run may have. */
export const adviceFor = (name: string): Advice | null => BY_FRAMEWORK.get(name) ?? null;
