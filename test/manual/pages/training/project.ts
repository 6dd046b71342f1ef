// What the pages about training share: tfjs-node, a small model with its data, and stored runs of an H100.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { hasTfjsNode } from "../../../../scripts/load-tfjs.mjs";
import { describeWith, describeWithShared, sharedPath } from "../../../support/tools.js";

export const describeTfjsNode = (title, body) => describeWith("tfjs-node-gpu", hasTfjsNode, title, body);

export const describeWithH100 = (title, body) =>
  describeWithShared("h100/runs", title, () => describeTfjsNode("on tfjs-node", body));

/** Unlike `cpSync`, this leaves the copy writable. */
const copy = (from, to) => writeFileSync(to, readFileSync(from));

/** `runs` maps the name that a page gives a run to its name among the H100's. */
export function prepareTraining(folder, runs = {}) {
  for (const file of ["context.mjs", "model.mjs", "old-util.cjs"])
    copy(join(import.meta.dirname, file), join(folder, file));
  for (const [name, stored] of Object.entries(runs)) {
    const [from, to] = [sharedPath(`h100/runs/${stored}`), join(folder, "runs", name)];
    mkdirSync(to, { recursive: true });
    for (const file of readdirSync(from)) copy(join(from, file), join(to, file));
  }
  return { TF_CPP_MIN_LOG_LEVEL: "3", NODE_OPTIONS: `--require ${JSON.stringify(join(folder, "old-util.cjs"))}` };
}
