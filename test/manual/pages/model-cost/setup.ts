import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { describeOnnx, OCR_MODELS } from "../../../support/onnx.js";
import { describeTfjsNode, prepareTraining } from "../training/project.js";

export const describeWhere = (title, body) => describeOnnx(title, () => describeTfjsNode("on tfjs-node", body));

export function prepare(folder) {
  copyFileSync(OCR_MODELS.detector.path, join(folder, "det.onnx"));
  return prepareTraining(folder);
}
