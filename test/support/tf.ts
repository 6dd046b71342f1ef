// The tfjs of this test project: the pure package, or the real tfjs-node-gpu.
import { describe } from "vitest";
import { hasTfjsNode, loadTfjs } from "../../scripts/load-tfjs.mjs";
import { describeWith } from "./tools.js";

export const onNode = process.env.TEST_TFJS_NODE === "1";
export const tf = onNode && !hasTfjsNode ? null : loadTfjs(onNode);

export function describeTf(title, body) {
  return onNode ? describeWith("tfjs-node-gpu", hasTfjsNode, title, body) : describe(title, body);
}
