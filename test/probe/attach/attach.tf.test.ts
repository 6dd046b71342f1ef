import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { root } from "../../../scripts/steps.mjs";
import { doubleEnv } from "../../doubles/build.mjs";
import { cli, reportOf } from "../../support/cli.js";
import { runNode, scratchDir } from "../../support/process.js";
import { describeTf, onNode } from "../../support/tf.js";

/** A script whose own code is on line 2. */
function scriptOf(code) {
  const file = join(scratchDir(), "train.mjs");
  const setup = `import { loadTfjs } from ${JSON.stringify(join(root, "scripts/load-tfjs.mjs"))};
    const tf = loadTfjs(${onNode});
    const model = tf.sequential({ layers: [tf.layers.dense({ inputShape: [2], units: 1, kernelInitializer: "ones" })] });
    model.compile({ optimizer: "adam", loss: "meanSquaredError" });
    const [xs, ys] = [tf.ones([40, 2]), tf.zeros([40, 1])];
    const settings = { epochs: 3, batchSize: 4, verbose: 0 };`;
  writeFileSync(file, `${setup.replaceAll("\n", "")}\n${code}`);
  return file;
}

async function profile(file, { flags = [], env } = {}) {
  const out = scratchDir();
  const { stdout, code } = await cli(["run", "--out", out, ...flags, "--", process.execPath, file], { env });
  const { processes, findings } = await reportOf(out);
  const counts = Object.fromEntries(
    processes.flatMap(({ sections }) => sections.map(({ path, count }) => [path, count])),
  );
  return { stdout, code, counts, processes, findings: findings.filter(({ kind }) => kind !== "slowingDown") };
}

describeTf("tensorglass run, on a script that knows nothing of it,", () => {
  test("follows fit, finds nothing wrong, and changes nothing that the script sees", async () => {
    const file =
      scriptOf(`const { history } = await model.fit(xs, ys, { ...settings, callbacks: { onEpochEnd: (_, logs) => console.log(logs) } });
      console.log(history, tf.memory().numTensors, process.argv.length, process.execArgv);`);
    const { stdout, counts, findings, processes } = await profile(file);
    expect(stdout).toBe((await runNode([file])).stdout);
    expect(counts).toEqual({
      "start-up": 1,
      epoch: 3,
      "epoch/data wait": 30,
      "epoch/step": 30,
      "epoch/step/forward and backward": 30,
      "epoch/step/optimizer": 30,
      callbacks: 3,
    });
    expect(processes[1].metrics).toMatchObject([{ name: "loss", count: 30 }]);
    expect(findings).toEqual([]);
    expect((await profile(file, { flags: ["--no-attach"] })).counts).toEqual({});
  });

  test.each([
    ["the scalars that fit's history holds until the end", "", []],
    ["one tensor that each epoch leaves", "tf.scalar(1);", ["leak"]],
  ])("judges %s", async (_, inEachEpoch, expected) => {
    const file =
      scriptOf(`const rows = () => tf.data.array([0, 1, 2, 3]).map((x) => ({ xs: [x, x], ys: [x] })).batch(2);
      const iterator = () => { ${inEachEpoch} return rows().iterator(); };
      await model.fitDataset({ iterator }, { epochs: 12, verbose: 0, validationData: rows() });`);
    const { findings } = await profile(file);
    expect(findings.map(({ kind }) => kind).filter((kind) => kind !== "dataWait")).toEqual(expected);
  });

  test("follows a hand-written loop, and finds its leak, its NaN, and that it leaves the GPU unused", async () => {
    const file = scriptOf(`for (let i = 0; i < 40; i++) { model.predict(xs);
      tf.tidy(() => model.optimizer.minimize(() => model.apply(xs).mean().add(30 - i).log())); }`);
    const { counts, findings } = await profile(file, { env: doubleEnv("") });
    expect(counts).toEqual({
      "start-up": 1,
      predict: 40,
      step: 40,
      "step/forward and backward": 40,
      "step/optimizer": 40,
    });
    expect(findings.map(({ kind }) => kind)).toEqual(["nonFinite", "cpuBackend", "leak"]);
    expect(findings[2].evidence).toContain(`160 B (1 tensor), from ${file}:2.`);
  });

  test("shows where a job crashed", async () => {
    const file = scriptOf(
      `await model.fit(xs, ys, { ...settings, callbacks: { onEpochEnd(epoch) { if (epoch === 1) throw new Error("boom"); } } });`,
    );
    expect(await profile(file)).toMatchObject({ code: 1, counts: { "epoch/step": 20 } });
  });

  test("keeps the faults of its own profiler from the script", async () => {
    // The attached profiler is out of a script's reach, so it is caught as it publishes its first loss.
    const library = JSON.stringify(join(root, "dist/index.js"));
    const file = scriptOf(`const { GpuProfiler, TrainingMonitor } = await import(${library});
      let Core, core, refused = 0;
      const own = new GpuProfiler({ runDir: false, logger: { info() {}, warn() {}, error() {} } });
      new TrainingMonitor({ profiler: own, hooks: [{ attach(state) { Core = state.core.constructor; } }] });
      own.stop();
      Core.prototype.publishMetrics = function () { core = this; };
      await model.fit(xs, ys, settings);
      const { dataSync } = tf.Tensor.prototype;
      tf.Tensor.prototype.dataSync = () => { throw new Error("broken"); };
      const { epoch } = await model.fit(xs, ys, settings);
      core.sections.begin = () => { refused++; throw new Error("broken"); };
      const cost = model.optimizer.minimize(() => model.predict(xs).mean(), true);
      console.log(epoch, dataSync.call(cost).length, model.predict(xs).shape);
      console.error("refused:", refused > 0);`);
    const { stdout, stderr, code } = await cli(["run", "--out", scratchDir(), "--", process.execPath, file]);
    expect([stdout, code]).toEqual(["[ 0, 1, 2 ] 1 [ 40, 1 ]\n", 0]);
    expect(stderr).toContain("Figures of fit are incomplete, and the job goes on: broken");
    expect(stderr).toContain("refused: true");
  });

  test.each(["fitCallback(model)", "[new tf.CustomCallback(fitCallback(model))]"])(
    "does not count steps twice where the script has %s",
    async (callbacks) => {
      const file = scriptOf(`const { fitCallback } = await import(${JSON.stringify(join(root, "dist/index.js"))});
      await model.fit(xs, ys, { ...settings, callbacks: ${callbacks} });`);
      const { counts, processes } = await profile(file);
      expect(counts["epoch/step"]).toBe(30);
      expect(processes.map(({ label }) => label)).toEqual(["process tree", "rank 0"]);
    },
  );
});
