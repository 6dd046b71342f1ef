import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { root } from "../../../scripts/steps.mjs";
import { bundleOf } from "../../support/bundle.js";
import { runNode } from "../../support/process.js";

const PROGRAM = `
  import * as tg from "tensorglass";
  import * as tf from "@tensorflow/tfjs";
  const errors = [];
  const logger = { info() {}, warn() {}, error: (message) => errors.push(message) };
  const failureOf = async (body) => { try { await body(); } catch (error) { return error.message; } };
  async function main() {
    tf.enableProdMode();
    const profiler = new tg.GpuProfiler({ logger });
    const model = tf.sequential({ layers: [tf.layers.dense({ inputShape: [1], units: 1 })] });
    model.compile({ optimizer: "sgd", loss: "meanSquaredError" });
    const callbacks = [0, 1].map((index) => tg.fitCallback(model, { logger, profiler: index ? undefined : profiler }));
    const { epoch } = await model.fit(tf.ones([4, 1]), tf.ones([4, 1]), { epochs: 2, batchSize: 2, callbacks });
    console.log(JSON.stringify({
      epoch,
      errors,
      steps: profiler.sections().find(({ path }) => path === "epoch/step").count,
      leak: await failureOf(() => tg.assertNoLeaks(() => tf.zeros([2]))),
      advice: [
        profiler.summary().gpuError,
        await failureOf(() => tg.writeReport("run")),
        await failureOf(() => tg.serveMetrics(profiler, { port: 0 })),
      ],
    }));
  }
  main();`;

const TFJS = join(root, "node_modules/@tensorflow/tfjs/dist/tf.node.js");
const withoutTfjs = { alias: { "@tensorflow/tfjs": TFJS }, external: [TFJS] };

test.each([
  ["CommonJS", { format: "cjs", ...withoutTfjs }],
  ["an ES module", { format: "esm", ...withoutTfjs }],
  ["CommonJS with tfjs inside", { format: "cjs" }],
  ["an ES module with tfjs inside and a source map", { format: "esm", sourcemap: true }],
])("a program that bundles tensorglass as %s runs, and is told to keep it external", async (_, options) => {
  const file = await bundleOf(PROGRAM, options);
  const env = { NODE_PATH: "" };
  const { stdout, stderr } = await runNode([file], { cwd: dirname(file), env });
  expect(stderr).toBe("");
  const { advice, leak, ...rest } = JSON.parse(stdout);
  expect(rest).toEqual({ epoch: [0, 1], errors: [], steps: 4 });
  expect(advice).toEqual(Array(3).fill(expect.stringContaining("--external:tensorglass")));
  expect(leak).toContain("1 tensor leaked");
  // Without a map, our own frames look like the user's, and no line is better than a wrong one.
  expect(leak.match(/app\.\w+:\d+/g)).toEqual(options.sourcemap ? ["app.js:18"] : null);
});

test("a feature whose library is not beside the bundle gives the same advice", async () => {
  const file = await bundleOf(`
    import { TensorBoardHook } from "tensorglass";
    try { new TensorBoardHook({ logDir: "logs" }); } catch (error) { console.log(error.message); }`);
  expect((await runNode([file], { cwd: dirname(file), env: { NODE_PATH: "" } })).stdout).toContain(
    "--external:tensorglass",
  );
});
