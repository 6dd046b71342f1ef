import { readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as tf from "@tensorflow/tfjs";
import { fitCallback, GpuProfiler, healthStats, TensorBoardHook, TrainingMonitor } from "tensorglass";
import { expect, test, vi } from "vitest";
import { silent } from "../../support/logger.js";
import { runNode, runProgram, scenarioArgs, scratchDir, start } from "../../support/process.js";
import { describeWith, python } from "../../support/tools.js";

async function readScalars(logDir) {
  const { stdout, stderr, code } = await runProgram(python, [
    "test/api/training/read_events.py",
    join(logDir, "rank-0"),
  ]);
  if (code !== 0) throw new Error(stderr);
  const number = (text) => Number(text.replace("inf", "Infinity"));
  return Object.fromEntries(
    Object.entries(JSON.parse(stdout)).map(([tag, rows]) => [tag, rows.map(([step, text]) => [step, number(text)])]),
  );
}

describeWith("TensorBoard", python, "TensorBoard's loader", () => {
  test("gives back every tag, step and value", async () => {
    const logDir = scratchDir();
    const monitor = new TrainingMonitor({ hooks: [new TensorBoardHook({ logDir, everyN: 2 })], logger: silent });
    const longName = "é\n".repeat(200);
    monitor.training({ initialStep: 2 ** 32, initialEpoch: 6 });
    for (const loss of [1, Number.NaN, Number.POSITIVE_INFINITY, 2]) {
      using step = monitor.step({ size: 4 });
      step.log({ loss, [longName]: -0.5 });
      step.log({ auc: 0.75 }, { epochOnly: true });
      if (loss === 2) step.logHealth(healthStats({ grads: [new Float32Array([3, -4])] }));
    }
    monitor.testing().log({ f1: 0.25 });
    monitor.step().log({ loss: 8 });
    monitor.stop();
    const scalars = await readScalars(logDir);
    const steps = [1, 2, 3, 4].map((step) => 2 ** 32 + step);
    expect(scalars).toMatchObject({
      "loss/train": [1, Number.NaN, Number.POSITIVE_INFINITY, 2].map((loss, i) => [steps[i], loss]),
      [`${longName}/train`]: steps.map((step) => [step, -0.5]),
      "auc/train": [[7, 0.75]],
      "l2_norm_grad/train": [[steps[3], 5]],
      "loss/test": [[1, 8]],
      "f1/test": [[7, 0.25]],
    });
    expect(scalars["cpu_mem_gb/train"].map(([step]) => step)).toEqual([steps[1], steps[3]]);
    expect(Object.keys(scalars)).not.toContain("avg_param/train");
  });

  const readHistograms = async (logDir) =>
    JSON.parse(
      (await runProgram(python, ["test/api/training/read_events.py", join(logDir, "rank-0"), "histograms"])).stdout,
    );

  test("gives back histograms of the finite weights and gradients, with the counts and sums of closed forms", async () => {
    const [logDir, n] = [scratchDir(), 601];
    const whole = Array.from({ length: n }, (_, index) => index);
    const weights = tf.variable(tf.tensor1d([...whole, Number.NaN, -Infinity]), true, "ramp");
    const optimizer = tf.train.sgd(0);
    const monitor = new TrainingMonitor({
      hooks: [new TensorBoardHook({ logDir, histogramEvery: 2, optimizer })],
      logger: silent,
    });
    for (let index = 1; index <= 5; index++) {
      using _ = monitor.step();
      optimizer.minimize(() => weights.mul(index).sum(), false, [weights]);
    }
    monitor.stop();
    const histograms = await readHistograms(logDir);
    const ofRamp = {
      ...{ min: 0, max: n - 1, num: n, sum: (n * (n - 1)) / 2, sum_squares: ((n - 1) * n * (2 * n - 1)) / 6 },
      bucket_limit: Array.from({ length: 60 }, (_, index) => 10 * (index + 1)),
      bucket: [...Array(59).fill(10), 11],
    };
    const ofConstant = (step) => ({
      step,
      min: step,
      max: step,
      num: n + 2,
      sum: step * (n + 2),
      sum_squares: step ** 2 * (n + 2),
      bucket_limit: [step],
      bucket: [n + 2],
    });
    expect(histograms).toEqual({
      "weights/ramp": [2, 4].map((step) => ({ step, ...ofRamp })),
      "gradients/ramp": [2, 4].map(ofConstant),
    });
  });

  test("has histograms of a fitted model with no optimizer named, which a loop of one's own must name", async () => {
    const logDir = scratchDir();
    const model = tf.sequential({ layers: [tf.layers.dense({ name: "only", units: 3, inputShape: [4] })] });
    model.compile({ optimizer: "adam", loss: "meanSquaredError" });
    const hooks = [new TensorBoardHook({ logDir, histogramEvery: 3 })];
    await model.fit(tf.ones([6, 4]), tf.ones([6, 3]), {
      batchSize: 1,
      verbose: 0,
      callbacks: fitCallback(model, { hooks, logger: silent }),
    });
    const counts = Object.entries(await readHistograms(logDir)).map(
      ([tag, rows]) => `${tag} ${rows.map(({ step, num }) => `${step}:${num}`)}`,
    );
    expect(counts).toEqual(
      ["weights", "gradients"].flatMap((group) => [`${group}/only/kernel 3:12,6:12`, `${group}/only/bias 3:3,6:3`]),
    );
    expect(() => new TrainingMonitor({ hooks, logger: silent })).toThrow(
      /option optimizer of TensorBoardHook, with histogramEvery/,
    );
  });

  const oneStep = ({ TrainingMonitor, TensorBoardHook, logger, input, block }) => {
    const step = new TrainingMonitor({ hooks: [new TensorBoardHook({ logDir: input.logDir })], logger }).step();
    step.log({ loss: 1.5 });
    step.end();
    if (input.exits) process.exit(0);
    block(100_000);
  };

  test("finds what was logged just before process.exit()", async () => {
    const logDir = scratchDir();
    await runNode(scenarioArgs(oneStep, { logDir, exits: true }));
    expect(await readScalars(logDir)).toEqual({ "loss/train": [[1, 1.5]] });
  });

  test("finds what a job logged before it blocked its event loop", async () => {
    const logDir = scratchDir();
    const { child } = start(process.execPath, scenarioArgs(oneStep, { logDir }));
    const folder = join(logDir, "rank-0");
    await vi.waitFor(() => expect(statSync(join(folder, readdirSync(folder)[0])).size).toBeGreaterThan(60), 30_000);
    child.kill("SIGKILL");
    expect(await readScalars(logDir)).toEqual({ "loss/train": [[1, 1.5]] });
  });
});

test("a folder that cannot be written is an error before training starts", () => {
  const file = join(scratchDir(), "file");
  writeFileSync(file, "");
  expect(() => new TensorBoardHook({ logDir: join(file, "logs") })).toThrow(
    /cannot be written in .*file\/logs.*Choose another logDir/,
  );
});

test.each([
  [undefined, ["rank-0"]],
  [
    [1, 2],
    ["rank-1", "rank-2"],
  ],
  ["all", ["rank-0", "rank-1", "rank-2"]],
])("with ranks %j, the folders are %j", (ranks, folders) => {
  const logDir = scratchDir();
  for (const rank of [0, 1, 2]) {
    using profiler = new GpuProfiler({ rank, worldSize: 3, logger: silent });
    using monitor = new TrainingMonitor({ profiler, hooks: [new TensorBoardHook({ logDir, ranks })] });
    monitor.step().log({ loss: 1 });
  }
  expect(readdirSync(logDir)).toEqual(folders);
});
