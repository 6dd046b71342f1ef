// A job with a profiler of its own, under `tensorglass run`.
import { expect, test } from "vitest";
import { cli, reportOf } from "../../support/cli.js";
import { resultOf, scenarioArgs, scratchDir } from "../../support/process.js";
import { describeTf, onNode } from "../../support/tf.js";

/** Runs `job({ tf, model, x, profiler, ...kit })`, which is copied as text. */
async function profile(job) {
  const scenario = `async (kit) => {
    const tf = (await import("./scripts/load-tfjs.mjs")).loadTfjs(${onNode});
    const model = tf.sequential({ layers: [tf.layers.dense({ units: 4, inputShape: [4] })] });
    model.compile({ optimizer: "sgd", loss: "meanSquaredError" });
    const profiler = new kit.GpuProfiler({ logger: kit.logger });
    return (await (${job})({ ...kit, tf, model, x: tf.ones([8, 4]), profiler })) ?? null;
  }`;
  const out = scratchDir();
  const result = resultOf(await cli(["run", "--out", out, "--", process.execPath, ...scenarioArgs(scenario)]));
  const { processes, findings } = await reportOf(out);
  expect(processes).toHaveLength(2);
  const [startUp, ...sections] = processes[1].sections;
  expect(startUp).toMatchObject({ path: "start-up", count: 1 });
  const counts = Object.fromEntries(sections.map(({ path, count }) => [path, count]));
  return { ...processes[1], sections, result, counts, findings };
}

describeTf("one process has one account:", () => {
  test("a call that the job wraps under the same name counts once", async () => {
    const { counts, sections, result } = await profile(({ profiler, model, x }) => {
      for (let i = 0; i < 50; i++) profiler.measure("predict", () => model.predict(x).dispose());
      return profiler.sections()[0].totalSeconds;
    });
    expect(counts).toEqual({ predict: 50 });
    expect(sections[0].totalSeconds).toEqual(result);
  });

  test("automatic sections lie inside the job's, and the job's profiler sees only its own", async () => {
    const { counts, result } = await profile(async ({ profiler, model, x }) => {
      for (let i = 0; i < 5; i++) profiler.measure("request", () => model.predict(x).dispose());
      model.predict(x).dispose();
      await profiler.measure("train", () => model.fit(x, x, { epochs: 2, batchSize: 4, verbose: 0 }));
      return profiler.sections().map(({ path }) => path);
    });
    expect(result).toEqual(["request", "train"]);
    expect(counts).toEqual({
      request: 5,
      "request/predict": 5,
      predict: 1,
      train: 1,
      "train/epoch": 2,
      "train/epoch/data wait": 4,
      "train/epoch/step": 4,
      "train/epoch/step/forward and backward": 4,
      "train/epoch/step/optimizer": 4,
    });
  });

  test("a fit with the job's own callback has its steps and losses once", async () => {
    const { counts, metrics } = await profile(async ({ profiler, model, x, fitCallback }) => {
      const callbacks = fitCallback(model, { profiler, hooks: [] });
      await model.fit(x, x, { epochs: 2, batchSize: 4, verbose: 0, callbacks });
    });
    expect(counts).toEqual({
      epoch: 2,
      "epoch/data wait": 4,
      "epoch/step": 4,
      "epoch/step/forward and backward": 4,
      "epoch/step/optimizer": 4,
    });
    expect(metrics).toMatchObject([{ name: "loss", count: 4 }]);
  });

  test("ops count once", async () => {
    const { ops, result } = await profile(({ profileOps, model, x }) => {
      const profile = profileOps(() => {
        for (let i = 0; i < 7; i++) model.predict(x).dispose();
      });
      return profile.byKernel;
    });
    const callsOf = (list) => Object.fromEntries(list.map(({ kernel, calls }) => [kernel, calls]));
    expect(Object.values(callsOf(result))).toContain(7);
    expect(callsOf(ops.filter(({ kernel }) => kernel))).toEqual(callsOf(result));
  });

  test("a leak is found once", async () => {
    const { findings } = await profile(({ profiler, model, x }) => {
      for (let i = 0; i < 60; i++) profiler.measure("request", () => model.predict(x));
    });
    expect(findings.filter(({ kind }) => kind === "leak")).toHaveLength(1);
  });
});
