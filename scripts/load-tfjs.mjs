// For tests and benchmarks: pure tfjs, or the tfjs-node-gpu that install-test-tools.sh has built.
import { existsSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { root } from "./steps.mjs";

const nodePackage = join(root, "test/tfjs-node/node_modules/@tensorflow/tfjs-node-gpu");

export const hasTfjsNode = existsSync(join(nodePackage, "lib/napi-v8/tfjs_binding.node"));

export function loadTfjs(native = hasTfjsNode) {
  const require = createRequire(import.meta.url);
  process.env.TF_CPP_MIN_LOG_LEVEL ??= "2";
  require("node:util").isNullOrUndefined ??= (value) => value == null; // tfjs-node needs it on Node 24
  const tf = require(native ? nodePackage : "@tensorflow/tfjs");
  tf.env().set("PROD", !native); // silences the advice to install tfjs-node
  return tf;
}
