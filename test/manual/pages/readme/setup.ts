import { cpSync } from "node:fs";
import { join } from "node:path";
import { prepareTraining } from "../training/project.js";

export { describeTfjsNode as describeWhere } from "../training/project.js";

export function prepare(folder) {
  cpSync(new URL("../slow/train.mjs", import.meta.url), join(folder, "train.mjs"));
  return prepareTraining(folder);
}
