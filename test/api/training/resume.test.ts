import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fitCallback, TensorBoardHook } from "tensorglass";
import { expect, test } from "vitest";
import { root } from "../../../scripts/steps.mjs";
import { cli } from "../../support/cli.js";
import { silent } from "../../support/logger.js";
import { runProgram, scratchDir } from "../../support/process.js";
import { tf } from "../../support/tf.js";
import { describeWith, python } from "../../support/tools.js";

/** Trains a new model, as after a restart, on four batches an epoch. It is also copied into a script, as text. */
async function train(tf, options, callbacksOf) {
  const model = tf.sequential({ layers: [tf.layers.dense({ inputShape: [1], units: 1 })] });
  model.compile({ optimizer: "sgd", loss: "meanSquaredError" });
  const ofUnknownSize = tf.data.generator(function* () {
    for (let batch = 0; batch < 4; batch++) yield { xs: tf.ones([2, 1]), ys: tf.ones([2, 1]) };
  });
  await model.fitDataset(ofUnknownSize, { ...options, verbose: 0, callbacks: callbacksOf?.(model) });
}

const range = (first, last) => Array.from({ length: last - first + 1 }, (_, index) => first + index);

describeWith("TensorBoard", python, "A job that resumes on a dataset of unknown size", () => {
  async function stepsAfter(fits) {
    const logDir = scratchDir();
    const callbacksOf = (model) => fitCallback(model, { logger: silent, hooks: [new TensorBoardHook({ logDir })] });
    for (const options of fits) await train(tf, options, callbacksOf);
    const { stdout } = await runProgram(python, ["test/api/training/read_events.py", join(logDir, "rank-0")]);
    return JSON.parse(stdout)["loss/train"].map(([step]) => step);
  }

  test("goes on from where the log folder has that epoch's end, though later steps are there", async () => {
    const fits = [{ epochs: 3 }, { initialEpoch: 3, epochs: 6 }, { initialEpoch: 4, epochs: 5 }];
    expect(await stepsAfter(fits)).toEqual([...range(1, 24), ...range(17, 20)]);
  });

  test("counts right from its second epoch on, in a new log folder", async () => {
    expect(await stepsAfter([{ initialEpoch: 3, epochs: 6 }])).toEqual([...range(1, 4), ...range(17, 24)]);
  });
});

test("under run, a fit goes on from the one that ended at its initialEpoch", async () => {
  const out = scratchDir();
  const file = join(scratchDir(), "job.mjs");
  writeFileSync(
    file,
    `import { loadTfjs } from ${JSON.stringify(join(root, "scripts/load-tfjs.mjs"))};
    for (const initialEpoch of [0, 3]) await (${train})(loadTfjs(false), { initialEpoch, epochs: initialEpoch + 3 });`,
  );
  await cli(["run", "--out", out, "--", process.execPath, file]);
  const csv = join(out, "metrics.csv");
  const { stderr } = await cli(["export", out, "--format", "csv", "--table", "metrics", "--out", csv]);
  const steps = [...readFileSync(csv, "utf8").matchAll(/,train,(\d+),loss,/g)].map(([, step]) => Number(step));
  expect(steps, stderr).toEqual(range(1, 24));
});
