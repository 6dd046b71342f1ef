// Tensor leaks under `tensorglass run`: the user's line, the repeat that owns them, and advice that works.
import { join } from "node:path";
import { buildSync } from "esbuild";
import { expect, test } from "vitest";
import { projectOf, runIn, runJob } from "../../support/job.js";

const SAVED = `const sink = tf.io.withSaveHandler(async (artifacts) => { globalThis.saved = artifacts; return {}; });
  await model.fit(xs, ys, { verbose: 0 }); await model.save(sink);`.replace("\n", "");
const GRAPH = `const input = (name, type) => ({ name, op: "Placeholder", attr: { dtype: { type } } });
  const node = [input("x", "DT_FLOAT"), input("on", "DT_BOOL"), { name: "s", op: "Switch", input: ["x", "on"] },
  { name: "m", op: "Merge", input: ["s", "s:1"] }, { name: "a", op: "Neg", input: ["m"] }, { name: "b", op: "Exp", input: ["m"] }];
  const graph = await tf.loadGraphModel({ load: async () => ({ modelTopology: { node, versions: { producer: 1 } }, weightSpecs: [], weightData: new ArrayBuffer(0) }) });
  const on = tf.scalar(true, "bool");`.replaceAll("\n", "");

/** `each` is line 3. */
const jobOf = (before, each) => `(async () => { ${before} for (let i = 0; i < 24; i++) {
  ${each}
  await model.trainOnBatch(xs, ys); } })();`;
const leaksOf = ({ report }) => report.findings.filter(({ kind }) => kind === "leak");

test.each([
  [
    "saving an optimizer",
    SAVED,
    "await model.save(sink, { includeOptimizer: true });",
    /startScope/,
    "tf.engine().startScope(); await model.save(sink, { includeOptimizer: true }); tf.engine().endScope();",
  ],
  [
    "loading a model",
    SAVED,
    "await tf.loadLayersModel(tf.io.fromMemory(saved));",
    /model.dispose\(\) when/,
    "(await tf.loadLayersModel(tf.io.fromMemory(saved))).dispose();",
  ],
  [
    "a graph's second output",
    GRAPH,
    'const [a] = await graph.executeAsync({ x: xs, on }, ["a", "b"]); a.dispose();',
    /^Dispose of the tensor/,
    'tf.dispose(await graph.executeAsync({ x: xs, on }, ["a", "b"]));',
  ],
  [
    "a new optimizer",
    "",
    "tf.train.adam().minimize(() => model.apply(xs).mean());",
    /optimizer.dispose\(\)/,
    "const adam = tf.train.adam(); adam.minimize(() => model.apply(xs).mean()); adam.dispose();",
  ],
  [
    "a kept tensor",
    "let last;",
    "tf.tidy(() => { last = tf.keep(xs.add(1)); });",
    /^tf.keep/,
    "tf.tidy(() => { last?.dispose(); last = tf.keep(xs.add(1)); });",
  ],
])("%s is traced to its call, with advice that mends it", async (_, before, each, advice, mended) => {
  const [leaking, healthy] = await Promise.all([runJob(jobOf(before, each)), runJob(jobOf(before, mended))]);
  expect(leaksOf(leaking)).toMatchObject([
    { title: "Tensors leak at job.cjs:3", advice: expect.stringMatching(advice) },
  ]);
  expect(leaksOf(healthy)).toEqual([]);
});

test.each(["on", "full"])("with --leak-sites %s, tensors that do not grow are not blamed", async (mode) => {
  const { job } = await runJob(
    `const data = Array.from({ length: 99 }, () => tf.ones([3])); let state = []; for (let i = 0; i < 60; i++) {
      if (i === 5) Array.from({ length: 50 }, () => tf.ones([5]));
      tf.dispose(state); state = Array.from({ length: 80 }, () => tf.ones([7]));
      model.predict(xs); }`,
    { flags: ["--leak-sites", mode] },
  );
  expect(job.leaks).toMatchObject([{ tensorsPerStep: 1, sites: [{ line: 5 }] }]);
});

test.each([
  ["each epoch", 5, "onEpochEnd() {", 'With each "epoch"'],
  ["every eighth step", 2, "onBatchEnd() { if (n++ % 8 === 0)", 'In every 8 repeats of "epoch/step"'],
])("a leak of %s is given in whole tensors", async (_, epochs, handler, rate) => {
  const result = await runJob(`let n = 0; model.fit(tf.ones([${400 / epochs}, 4]), tf.ones([${400 / epochs}, 1]),
    { epochs: ${epochs}, batchSize: 2, verbose: 0, callbacks: { ${handler} tf.ones([1024, 1024]); } } });`);
  expect(leaksOf(result).map(({ evidence }) => evidence.split(", from")[0])).toEqual([
    `${rate}, the job leaks 4.00 MB (1 tensor)`,
  ]);
});

test("a small leak of each step does not hide a large one of each epoch", async () => {
  const result = await runJob(`for (let epoch = 0; epoch < 12; epoch++) {
    tf.ones([512, 512]);
    for (let i = 0; i < 8; i++) model.predict(xs); }`);
  expect(leaksOf(result)).toMatchObject([
    {
      title: "Tensors leak at job.cjs:3",
      evidence: expect.stringMatching(/job.cjs:3 \(11.0 MB so far\) and \S+job.cjs:4 \(2.\d+ KB/),
    },
  ]);
});

test("shards that are loaded one by one before a short training are no leak", async () => {
  const result =
    await runJob(`const shards = []; for (let i = 0; i < 30; i++) { SPIN(150); shards.push(tf.zeros([4096, 4])); }
    model.fit(xs, ys, { epochs: 3, verbose: 0 });`);
  expect(result.kinds).toEqual([]);
});

test("in a bundle with tfjs and a source map, the line is the source's", async () => {
  const folder = projectOf({
    "job.ts": `import * as tf from "@tensorflow/tfjs";
      const model = tf.sequential({ layers: [tf.layers.dense({ units: 1, inputShape: [4] })] });
      model.compile({ optimizer: "sgd", loss: "meanSquaredError" }); const xs: tf.Tensor = tf.ones([64, 4]);
      model.fit(xs, tf.ones([64, 1]), { epochs: 20, verbose: 0, callbacks: { onEpochEnd() {
        model.predict(xs); } } });`,
  });
  const [entry, outfile] = ["job.ts", "job.cjs"].map((name) => join(folder, name));
  buildSync({ entryPoints: [entry], outfile, bundle: true, platform: "node", sourcemap: true });
  expect(leaksOf(await runIn(folder))).toMatchObject([{ title: "Tensors leak at job.ts:5" }]);
});

test("a leak reaches the file of a job that is killed, though a status is not due for long", async () => {
  const result = await runJob(`const data = Array.from({ length: 2e5 }, () => tf.scalar(1));
    for (let i = 0; i < 100; i++) { model.predict(xs).dispose(); SPIN(5); }
    for (let i = 0; i < 100; i++) { model.predict(xs);
      SPIN(20); } SPIN(1500); process.kill(process.pid, "SIGKILL");`);
  expect(result.report.findings.map(({ title }) => title)).toContain("Tensors leak at job.cjs:4");
});

test.each([
  [0.01, ["diverging"]],
  [0.001, []],
])("SGD at %s on inputs up to 30 gives %j", async (rate, kinds) => {
  const result = await runJob(`const x = tf.range(1, 31).reshape([30, 1]).tile([1, 4]).div(2);
    modelOf(${rate}).fit(x, x.sum(1, true).mul(9), { epochs: 15, verbose: 0 });`);
  expect(result.kinds).toEqual(kinds);
});

test.each([21, 24])(
  "a search over %i models, more than have rows of their own, has one leak, with all its repeats",
  async (count) => {
    const searchOf = (end) => `(async () => { for (let fold = 0; fold < ${count}; fold++) { const made = modelOf();
    await made.fit(xs, ys, { epochs: 30, batchSize: 2, verbose: 0 }); await made.save(tf.io.withSaveHandler(async () => ({})));
    const loss = made.evaluate(xs, ys); ${end}
    made.optimizer.dispose(); made.dispose(); } })();`;
    const [leaking, healthy] = await Promise.all([runJob(searchOf("")), runJob(searchOf("loss.dispose();"))]);
    expect(leaksOf(leaking)).toMatchObject([
      {
        title: "Tensors leak at job.cjs:4",
        evidence: expect.stringMatching(new RegExp(`4 B \\(1 tensor\\).* in ${count} repeats`)),
      },
    ]);
    expect(leaksOf(healthy)).toEqual([]);
  },
);

test.each([
  ["as many tensors", "ys.neg();"],
  ["more tensors", "ys.neg(); ys.abs();"],
])("a short loop that leaks %s as the long loop before it has a finding of its own", async (_, leak) => {
  const result = await runJob(`(async () => {
    for (let i = 0; i < 300; i++) { await model.trainOnBatch(xs, ys); xs.neg(); }
    for (let i = 0; i < 60; i++) { model.predict(xs).dispose(); ${leak} } })();`);
  expect(leaksOf(result).map(({ title }) => title)).toEqual(["Tensors leak at job.cjs:3", "Tensors leak at job.cjs:4"]);
});
