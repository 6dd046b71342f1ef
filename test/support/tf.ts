// The tfjs of this test project: the pure package, or the real tfjs-node-gpu.
import { afterEach, beforeEach, describe, expect } from "vitest";
import { hasTfjsNode, loadTfjs } from "../../scripts/load-tfjs.mjs";
import { describeWith } from "./tools.js";

export const onNode = process.env.TEST_TFJS_NODE === "1";
export const tf = onNode && !hasTfjsNode ? null : loadTfjs(onNode);

export function describeTf(title, body) {
  return onNode ? describeWith("tfjs-node-gpu", hasTfjsNode, title, body) : describe(title, body);
}

export function smallModel(optimizer = tf.train.adam(0.01), metrics = undefined) {
  const seeded = (seed) => tf.initializers.glorotUniform({ seed });
  const model = tf.sequential({
    layers: [
      tf.layers.dense({ inputShape: [4], units: 6, activation: "relu", kernelInitializer: seeded(1) }),
      tf.layers.dense({ units: 3, kernelInitializer: seeded(2) }),
    ],
  });
  model.compile({ optimizer, loss: "meanSquaredError", metrics });
  return model;
}

export const smallData = (count = 8) => ({
  xs: tf.randomNormal([count, 4], 0, 1, "float32", 3),
  ys: tf.randomNormal([count, 3], 0, 1, "float32", 4),
});

/** Runs `body`, and fails if the number of live tensors has changed. */
export function leavingNoTensor(body) {
  const before = tf.memory().numTensors;
  const result = body();
  expect(tf.memory().numTensors).toBe(before);
  return result;
}

const engineMethods = () => [
  ...Object.values(Object.getOwnPropertyDescriptors(Object.getPrototypeOf(tf.engine()))).map(({ value }) => value),
  ...tf.getKernelsForBackend(onNode ? "tensorflow" : "cpu").map(({ kernelFunc }) => kernelFunc),
];
const originalMethods = tf && engineMethods();

export const engineIsWrapped = () => engineMethods().some((method, index) => method !== originalMethods[index]);

/** Frees what each test of the enclosing block makes. */
export function disposeAfterEachTest() {
  beforeEach(() => tf.engine().startScope());
  afterEach(() => {
    tf.engine().endScope();
    tf.disposeVariables();
  });
}
