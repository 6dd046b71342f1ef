// The sections that `tensorglass run` adds, and its flags.
import { describe, expect, test } from "vitest";
import { cli } from "../../support/cli.js";
import { runJob } from "../../support/job.js";

const countsOf = (sections) => Object.fromEntries(Object.values(sections).map(({ path, count }) => [path, count]));
const secondsOf = (rows) => rows.reduce((sum, row) => sum + (row.totalSeconds.value ?? 0) + row.unfinishedSeconds, 0);

describe("rows", () => {
  test("cover start-up, saving, loading, evaluation and callbacks, and add up to the run", async () => {
    const { job, report, sections, stderr } = await runJob(`(async () => { let saved;
      await model.fit(xs, ys, { epochs: 2, batchSize: 4, verbose: 0, validationData: [xs, ys], callbacks: { onBatchEnd() { SPIN(50); } } });
      model.evaluate(xs, ys); await sleep(300);
      await model.save(tf.io.withSaveHandler(async (artifacts) => { saved = artifacts; await sleep(100); return {}; }));
      await tf.loadLayersModel(tf.io.fromMemory(saved)); })();`);
    expect(countsOf(sections)).toMatchObject({ "start-up": 1, "epoch/callbacks": 4, evaluate: 1, save: 1, load: 1 });
    expect(sections["epoch/callbacks"].totalSeconds.value).toBeGreaterThan(0.19);
    expect(sections.save.totalSeconds.value).toBeGreaterThan(0.099);

    const top = job.sections.filter(({ depth }) => depth === 0);
    expect(job.remainderSeconds).toMatchObject({ quality: "measured" });
    expect(job.remainderSeconds.value).toBeGreaterThan(0.299);
    expect(secondsOf(top) + job.remainderSeconds.value).toBeCloseTo(report.durationSeconds, 6);
    const inEpoch = job.sections.filter(({ path, depth }) => depth === 1 && path.startsWith("epoch/"));
    expect(secondsOf(inEpoch) + sections.epoch.remainderSeconds.value).toBeCloseTo(
      sections.epoch.totalSeconds.value,
      6,
    );
    expect(stderr).toMatch(/^ {2}\(remainder\) +[\d.]+ .?s\n(.*\n)*\(remainder\) +[\d.]+ m?s$/m);
  });

  test("give the optimizer its time and the run's peak", async () => {
    const { sections, job } = await runJob(`(async () => {
      const wide = tf.sequential({ layers: [tf.layers.dense({ units: 400, inputShape: [400], kernelInitializer: "zeros" })] });
      wide.compile({ optimizer: "adam", loss: "meanSquaredError" }); const x = tf.ones([2, 400]);
      for (let i = 0; i < 10; i++) await wide.trainOnBatch(x, x); })();`);
    const optimizer = sections["step/optimizer"];
    expect(optimizer.tensorPeakBytes.value).toBe(job.tensorPeakBytes.value);
    expect(optimizer.totalSeconds.value).toBeGreaterThan(sections.step.totalSeconds.value / 2);
    expect(countsOf(sections)).toMatchObject({ step: 10, "between steps": 9 });
    expect(job.sections.filter(({ unfinished }) => unfinished > 0)).toEqual([]);
  });

  test("make one step of the passes whose gradients go into one update", async () => {
    const { sections } = await runJob(`const optimizer = tf.train.sgd(0.1);
      const gradients = () => tf.variableGrads(() => model.apply(xs).mean()).grads;
      for (let i = 0; i < 6; i++) tf.tidy(() => { gradients(); optimizer.applyGradients(gradients()); });`);
    expect(countsOf(sections)).toEqual({
      "start-up": 1,
      step: 6,
      "step/forward and backward": 12,
      "step/optimizer": 6,
      "between steps": 5,
    });
  });

  test("and findings number the updates, not the passes", async () => {
    const { report } = await runJob(`const optimizer = tf.train.sgd(0.1);
      const gradients = (scale) => tf.variableGrads(() => model.apply(xs).mean().mul(scale)).grads;
      for (let i = 1; i <= 6; i++) tf.tidy(() => { gradients(1); gradients(i === 5 ? NaN : 1); optimizer.applyGradients(gradients(1)); });`);
    expect(report.findings).toMatchObject([
      { kind: "nonFinite", evidence: expect.stringContaining("first NaN at step 5;"), where: { firstStep: 5 } },
    ]);
  });

  test("and losses are each model's own", async () => {
    const { job, sections } =
      await runJob(`(async () => { const [a, b] = [modelOf(0), modelOf(0)]; const zeros = tf.zeros([8, 4]);
      for (let i = 0; i < 3; i++) { await a.trainOnBatch(zeros, ys); await b.trainOnBatch(zeros, ys.mul(10)); }
      await b.fit(zeros, ys.mul(10), { verbose: 0 }); })();`);
    expect(job.metrics).toMatchObject([
      { name: "loss", count: 3, last: 1 },
      { name: "loss (sequential_3)", count: 4, last: 100 },
    ]);
    expect(countsOf(sections)).toMatchObject({ step: 3, "step (sequential_3)": 3, "epoch (sequential_3)/step": 1 });
  });

  test("leave a failed save that nobody awaits to end the job, as it does alone", async () => {
    const { code, stderr } = await runJob(
      `model.save(tf.io.withSaveHandler(async () => { throw new Error("disk full"); }));`,
    );
    expect([code, stderr]).toEqual([1, expect.stringContaining("Error: disk full")]);
  });
});

describe("with no change of code,", () => {
  const LOOP =
    "(async () => { for (let i = 0; i < 12; i++) { await model.trainOnBatch(xs, ys); xs.arraySync(); } })();";

  test.each([
    [["--ops"], "steps 4 to 8", 5],
    [["--ops", "2"], "steps 4 to 5", 2],
    [["--ops=50"], "steps 4 to 12", 9],
  ])("%j times the ops of %s", async (flags, section, steps) => {
    const { job, stderr } = await runJob(LOOP, { flags });
    expect(job.ops).toContainEqual(
      expect.objectContaining({ section, kernel: "_FusedMatMul", phase: "forward", calls: steps }),
    );
    expect(job.ops).toContainEqual(expect.objectContaining({ kernel: null, layer: "dense_Dense1", phase: "backward" }));
    expect(job.opSections[0].transfers).toContainEqual(
      expect.objectContaining({ name: "arraySync", site: expect.objectContaining({ line: 2 }) }),
    );
    expect(stderr).toMatch(/^Kernel +Pass[\s\S]*^Layer +Pass/m);
  });

  test("--ops keeps training out of the predictions that lie between its steps", async () => {
    const { job } = await runJob(LOOP.replace("xs.arraySync()", "model.predict(xs).dispose()"), { flags: ["--ops"] });
    const predicted = job.ops.filter(({ section }) => section === "predictions");
    expect([...new Set(predicted.map(({ phase }) => phase))]).toEqual(["forward"]);
    expect(predicted).toContainEqual(expect.objectContaining({ kernel: "_FusedMatMul", calls: 5 }));
  });

  test("--ops keeps validation, callbacks and predictions out of the steps, with their time", async () => {
    const { job } = await runJob(
      `const onEpochEnd = () => { tf.tidy(() => model.predict(xs).square()); SPIN(300); };
      model.fit(xs, ys, { epochs: 5, batchSize: 4, validationData: [xs, ys], verbose: 0, callbacks: { onEpochEnd } });`,
      { flags: ["--ops"] },
    );
    const ofSteps = job.ops.filter(({ section }) => section === "steps 4 to 8");
    expect(ofSteps).toContainEqual(expect.objectContaining({ kernel: "_FusedMatMul", phase: "forward", calls: 5 }));
    expect(job.opSections.find(({ section }) => section === "steps 4 to 8").wallSeconds).toBeLessThan(0.5);
  });

  test("--ops says when there was nothing to time, and when its number is the command", async () => {
    expect((await runJob("", { flags: ["--ops"] })).report.warnings).toEqual([expect.stringContaining("warm-up")]);
    expect(await cli(["run", "--ops", "node", "job.js"])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining("Put --"),
    });
  });

  test("--nan names the op and the line, as the advice without it promises", async () => {
    const job =
      "for (let i = 0; i < 6; i++) tf.tidy(() => model.optimizer.minimize(() =>\n  model.apply(xs).mean().mul(0).add(2.5 - i).log()));";
    expect((await runJob(job)).report.findings[0].advice).toContain("run --nan");
    expect((await runJob(job, { flags: ["--nan"] })).report.findings[0].evidence).toMatch(
      /First NaN: Log, in the forward pass at \S+job.cjs:3/,
    );
  });

  test.each([
    ["off", /^Tensors leak$/],
    ["on", /job.cjs:4$/],
    ["full", /job.cjs:3$/],
  ])("--leak-sites %s titles the leak %s", async (mode, title) => {
    const job =
      "function make() { const made =\n  xs.add(1); return made; }\nfor (let i = 0; i < 60; i++) { tf.tidy(make); model.predict(xs).dispose(); }";
    const { report } = await runJob(job, { flags: ["--leak-sites", mode] });
    expect(report.findings.find(({ kind }) => kind === "leak").title).toMatch(title);
  });
});
