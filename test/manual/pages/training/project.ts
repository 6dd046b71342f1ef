// What the pages about training share: tfjs-node, and a small model with its data.
import { cpSync } from "node:fs";
import { join } from "node:path";
import { hasTfjsNode } from "../../../../scripts/load-tfjs.mjs";
import { describeWith } from "../../../support/tools.js";

export const describeTfjsNode = (title, body) => describeWith("tfjs-node-gpu", hasTfjsNode, title, body);

export function prepareTraining(folder) {
  for (const file of ["context.mjs", "model.mjs", "old-util.cjs"])
    cpSync(join(import.meta.dirname, file), join(folder, file));
  return { TF_CPP_MIN_LOG_LEVEL: "3", NODE_OPTIONS: `--require ${JSON.stringify(join(folder, "old-util.cjs"))}` };
}
