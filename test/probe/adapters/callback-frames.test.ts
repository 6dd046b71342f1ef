import { expect, test } from "vitest";
import { root } from "../../../scripts/steps.mjs";
import { bundleOf } from "../../support/bundle.js";
import { runNode } from "../../support/process.js";

const PROGRAM = `
  import * as tf from "@tensorflow/tfjs";
  import { frameworks } from "./src/probe/adapters/frameworks.ts";
  const seen = {};
  const note = (where, depth = 100) => {
    if (depth > 0) note(where, depth - 1);
    else (seen[where] ??= new Set()).add(frameworks.isInTrainingCallback());
  };
  class Own extends tf.Callback {
    async onBatchEnd() { note("subclass"); }
    async onTrainBegin() { note("subclass"); }
  }
  async function main() {
    tf.enableProdMode();
    const model = tf.sequential({ layers: [tf.layers.dense({ inputShape: [1], units: 1 })] });
    model.compile({ optimizer: "sgd", loss: (a, b) => (note("loss"), a.sub(b).square().mean()) });
    const batch = () => ({ xs: tf.ones([1, 1]), ys: tf.ones([1, 1]) });
    const data = tf.data.generator(function* () { note("dataset"); yield batch(); note("dataset"); yield batch(); });
    const plain = { onEpochEnd: () => note("plain"), onBatchBegin() { note("plain"); }, onYield: () => note("plain") };
    for (const callbacks of [plain, new Own()]) {
      await model.fitDataset(data, { epochs: 2, callbacks, yieldEvery: 1e-9 });
      await model.fit(batch().xs, batch().ys, { epochs: 2, callbacks });
    }
    ({ onEpochEnd() { note("own loop"); } }).onEpochEnd();
    console.log(JSON.stringify(seen, (_, value) => (value instanceof Set ? [...value] : value)));
  }
  main();`;

test.each([
  ["as installed", { packages: "external" }],
  ["in a minified bundle", { minify: true }],
  ["in a minified bundle of its ES modules", { minify: true, mainFields: ["module", "main"] }],
])("a callback of fit is told from the rest of the job, with tfjs %s", async (_, options) => {
  const env = { NODE_PATH: `${root}node_modules` };
  const { stdout, stderr } = await runNode([await bundleOf(PROGRAM, { format: "cjs", ...options })], { env });
  expect(stderr).toBe("");
  expect(JSON.parse(stdout)).toEqual({
    plain: [true],
    subclass: [true],
    loss: [false],
    dataset: [false],
    "own loop": [false],
  });
});
