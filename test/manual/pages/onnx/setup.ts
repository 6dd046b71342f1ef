import { cpSync } from "node:fs";
import { join } from "node:path";
import { OCR_MODELS } from "../../../support/onnx.js";
import { addLoadTest } from "../servers/traffic.js";

export { describeOnnx as describeWhere } from "../../../support/onnx.js";

export async function prepare(folder) {
  cpSync(OCR_MODELS.classifier.path, join(folder, "orientation.onnx"));
  cpSync(OCR_MODELS.detector.path, join(folder, "text-boxes.onnx"));
  return { ORT_DISABLE_TELEMETRY: "1", ...(await addLoadTest(folder)) };
}

export const h100Runs = { resnet: "ort-32-kernels" };
