// Each fault is planted in a real job, most of them recorded, and its finding goes when the advice is followed.

import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, describe, expect, test } from "vitest";
import { generateRun } from "../../../scripts/generate-run.mjs";
import { RunModel } from "../../../src/reader/model/run-model.js";
import { buildReport } from "../../../src/reader/report.js";
import { projectOf, runIn, runJob, SETUP, withSpins } from "../../support/job.js";
import { scratchDir } from "../../support/process.js";
import { replayJobs, runJobsLive } from "../../support/recordings.js";

beforeEach(replayJobs);

// A step whose 60 ms are spent inside tfjs, on any machine. On a GPU the thread would be as free as it is here.
const STEP =
  `const heavy = model.optimizer.applyGradients.bind(model.optimizer), cell = new Int32Array(new SharedArrayBuffer(4));
  model.optimizer.applyGradients = (gradients) => { tf.tidy(Atomics.wait.bind(null, cell, 0, 0, 60)); heavy(gradients); };`.replace(
    "\n",
    "",
  );
const loopOf = (body) =>
  `(async () => { for (let i = 0; i < 20; i++) { ${body}; await model.trainOnBatch(xs, ys); } })();`;
const fitOn = (
  next,
) => `model.fitDataset({ iterator: async () => ({ next: async () => ({ done: false, value: (${next}, { xs: xs.clone(), ys: ys.clone() }) }) }) },
  { epochs: 1, batchesPerEpoch: 20, verbose: 0 })`;
const textOf = ({ report: { findings } }) =>
  findings.map(({ title, evidence, advice }) => `${title}. ${evidence} ${advice}`).join("\n");
/** Of the first finding: the share of the whole run that it loses. */
const costOf = ({ report: { findings } }) => findings[0].cost;

test("slowCode names the caller of a helper in another file, and goes when the work is done once", async () => {
  runJobsLive();
  const folder = projectOf({
    "helper.cjs": "exports.spin = function spin(ms) { SPIN(ms); };",
    "job.cjs": `${SETUP} const { spin } = require("./helper.cjs");\nfunction augment() { spin(100); }\n${loopOf("augment()")}`,
  });
  const slow = await runIn(folder);
  expect(slow.kinds).toEqual(["slowCode"]);
  expect(costOf(slow)).toBeGreaterThan(0.5);
  expect(textOf(slow)).toMatch(
    /^augment \(job.cjs:2\) takes \d+% of the loop.*in spin \(helper.cjs:1\).*once before the loop/,
  );
  expect((await runJob(`${STEP} function augment() { SPIN(100); } augment(); ${loopOf("")}`)).kinds).toEqual([]);
});

test("slowCode names the helper itself where its caller also trains the model", async () => {
  const folder = projectOf({
    "helper.cjs": "exports.spin = function spin(ms) { SPIN(ms); };",
    "job.cjs": `${SETUP} ${STEP} const { spin } = require("./helper.cjs"), loss = () => model.apply(xs).mean();
      function learn() { spin(80); model.optimizer.minimize(loss); }
      for (let i = 0; i < 20; i++) learn();`,
  });
  const slow = await runIn(folder);
  const text = textOf(slow);
  expect(costOf(slow)).toBeCloseTo(0.5, 0.6);
  expect(text).toMatch(/^spin \(helper.cjs:1\) takes \d+% of the loop.*It is called from learn \(job.cjs:2\)\./);
  expect(text).not.toMatch(/Garbage collection/);
});

describe("slowCode and garbage collection", () => {
  const secondsOf = (text) => Number.parseFloat(text) / (text.endsWith("ms") ? 1000 : 1);
  /** `ms` is how long the collection took. Each step waits for `stepShare` times that, inside tfjs. */
  function runLitter(rest, stepShare = 0) {
    const step = STEP.replace("0, 0, 60", `0, 0, ${stepShare} * ms`);
    const job = `${SETUP} ${step} const kept = Array.from({ length: 1e6 }, (_, i) => ({ i })); let ms = 0;
      function litter() { const start = Date.now(); gc(); ms = Date.now() - start; ${rest}; }
      function other() { SPIN(ms); }
      ${loopOf("litter(kept)").replace("i < 20", "i < 40")}`;
    return runIn(projectOf({ "job.cjs": job }), ["--expose-gc", "job.cjs"]);
  }

  test("a function that is alone in its section reaches the threshold with the collections there", async () => {
    // Of 7.5 parts, 2 are the function's own, which is under 30%, and 1 is the collection.
    const text = textOf(await runLitter("SPIN(2 * ms)", 4.5));
    const [, share, own, collecting] = text.match(
      /^litter .* takes (\d+)% .* ran for (.+?) of .* includes another (.+?) of/,
    );
    expect(Math.abs(share - 40)).toBeLessThan(8);
    expect(Math.abs(Math.log2(secondsOf(own) / secondsOf(collecting) / 2))).toBeLessThan(1);
  });

  test("where other code runs beside it, they are given to no function", async () => {
    const text = textOf(await runLitter("SPIN(2 * ms); other()"));
    const [, own, collecting] = text.match(/^litter .* ran for (.+?) of .* collection took another (.+?), which/);
    expect(Math.abs(Math.log2(secondsOf(own) / secondsOf(collecting) / 2))).toBeLessThan(1);
    expect(text).not.toContain("includes");
  });

  test("a small function is not blamed for long collections that fall beside it", async () => {
    expect((await runLitter("SPIN(ms / 5)")).kinds).toEqual([]);
  });
});

test("slowCode says for how long the function also read tensors back", async () => {
  const inspect = `const backend = tf.backend(), slowRead = Atomics.wait.bind(null, new Int32Array(new SharedArrayBuffer(4)), 0, 0, 40);
    function inspect() { backend.readSync = slowRead; xs.dataSync(); delete backend.readSync; SPIN(80); }`;
  const text = textOf(await runJob(`${inspect}\n${loopOf("inspect()")}`));
  const [, told, unit] = text.match(/It also read tensors back for ([\d.]+) (m?s), which its share leaves out/);
  expect(Math.abs(Math.log2(told / (unit === "s" ? 1 : 1000) / (20 * 0.04)))).toBeLessThan(0.5);
});

test("dataWait names the package where no function of the user's is above the loader's work", async () => {
  const folder = projectOf({
    "job.cjs": `${SETUP} const { load } = require("./lib/node_modules/decoder"); ${fitOn("await load()")}`,
  });
  mkdirSync(join(folder, "lib/node_modules/decoder"), { recursive: true });
  writeFileSync(
    join(folder, "lib/node_modules/decoder/index.js"),
    withSpins("exports.load = async () => { await null; SPIN(50); };"),
  );
  expect(textOf(await runIn(folder))).toMatch(
    /The loader computes, (8\d|9\d|100)% of the time in the code of decoder\./,
  );
});

test("the profiler's own work is given to no function, and the report says where it distorts the times", async () => {
  const job = `function tiny() { for (let i = 0; i < 500; i++) xs.add(xs).dispose(); }
    for (const end = Date.now() + 4000; Date.now() < end; ) { tiny(); model.predict(xs).dispose(); }`;
  const traced = await runJob(job, { flags: ["--leak-sites", "full"] });
  const { user, library, native } = traced.job.sampledSeconds;
  expect(traced.job.hotspots.reduce((sum, { seconds }) => sum + seconds, 0)).toBeLessThan(
    user + library + native + 0.1,
  );
  expect(traced.report.warnings).toContainEqual(expect.stringMatching(/^tensorglass's own work took \d+%/));
  expect((await runJob(job)).report.warnings).toEqual([]);
});

test("dataWait gives a loader none of the profiler's own work", async () => {
  const job = `function tiny() { for (let i = 0; i < 3000; i++) xs.add(xs).dispose(); }\n${fitOn("tiny()")}`;
  const traced = await runJob(job, { flags: ["--leak-sites", "full"] });
  const secondsOf = (all) => all.reduce((sum, { seconds }) => sum + seconds, 0);
  const inHotspots = secondsOf(traced.job.hotspots.filter(({ name }) => name === "tiny"));
  const loading = traced.job.sections.find(({ path }) => path.endsWith("data wait")).totalSeconds.value;
  expect(traced.kinds).toContain("dataWait");
  // The stacks that --leak-sites full takes are most of the loader's time. A function with under a fifth is not named.
  expect(inHotspots / loading).toBeLessThan(0.5);
  const told = textOf(traced).match(/(\d+)% of the time in tiny/);
  expect(told && told[1] / 100).toEqual(inHotspots / loading < 0.2 ? null : expect.closeTo(inHotspots / loading, 1));
});

test("slowCode adds up a function's own callbacks, none of which is large alone", async () => {
  const prepare = `function prepare() {\n${"  [1].map(() => { SPIN(20); });\n".repeat(5)}}`;
  const slow = await runJob(`${prepare}\n${loopOf("prepare()")}`);
  expect(costOf(slow)).toBeGreaterThan(0.7);
  expect(textOf(slow)).toMatch(/^prepare \(job.cjs:3\) takes \d+% of the loop.*is in its callbacks/);
  expect((await runJob(`${STEP}\n${prepare} prepare();\n${loopOf("")}`)).kinds).toEqual([]);
});

test("slowCode finds a callback, and goes when that runs less often", async () => {
  const fitWith = (every) => `${STEP}\nfunction log(batch) { if (batch % ${every} === 0) SPIN(100); }
    model.fit(tf.ones([20, 4]), tf.ones([20, 1]), { batchSize: 1, verbose: 0, callbacks: { onBatchEnd: log } });`;
  const slow = await runJob(fitWith(1));
  expect(slow.kinds).toEqual(["slowCode"]);
  expect(costOf(slow)).toBeCloseTo(0.57, 0.7);
  expect(textOf(slow)).toMatch(/^log \(job.cjs:3\) takes \d+% .*"epoch\/callbacks".*less often/);
  expect((await runJob(fitWith(10))).kinds).toEqual([]);
});

test("slowCode finds a callback that waits, and goes when fit does not await it", async () => {
  const fitWith = (callback) => `${STEP} model.fit(tf.ones([20, 4]), tf.ones([20, 1]),
    { batchSize: 1, verbose: 0, callbacks: { onBatchEnd: ${callback} } });`;
  const slow = await runJob(fitWith("() => sleep(100)"));
  expect(slow.kinds).toEqual(["slowCode"]);
  expect(costOf(slow)).toBeCloseTo(0.57, 0.7);
  expect(slow.sections["epoch/callbacks"].totalSeconds.value).toBeCloseTo(2.1, 0.4);
  expect(textOf(slow)).toMatch(/^Callbacks that wait take \d+% .* took [\d.]+ s of.*without awaiting/);
  expect((await runJob(fitWith("() => void sleep(100)"))).kinds).toEqual([]);
});

test("the time of onEpochBegin is the callbacks', and no wait for data", async () => {
  const { kinds, sections } = await runJob(`function plot() { SPIN(50); }
    model.fit(xs, ys, { epochs: 20, verbose: 0, callbacks: { onEpochBegin: plot } });`);
  expect(kinds).toEqual(["slowCode"]);
  expect(sections["epoch/callbacks"].totalSeconds.value).toBeGreaterThan(0.95);
  expect(sections["epoch/data wait"].count).toBe(20);
});

test("slowCode gives the whole length of a loop, also where it judged a part", async () => {
  const result = await runJob(`function prepare() { SPIN(100); }
    for (let i = 0; i < 16; i++) { prepare(); model.predict(xs).dispose(); }`);
  const [, seconds] = textOf(result).match(/(?:the loop's|in a loop of) ([\d.]+) s/);
  expect(Number(seconds)).toBeGreaterThan(0.95 * 15 * 0.1);
});

test("slowCode counts the tensor ops of a function that runs between steps", async () => {
  const slow = await runJob(
    `const big = tf.ones([200000, 4]);\nfunction probe() { for (const end = Date.now() + 50; Date.now() < end; ) model.apply(big).dispose(); }\n${loopOf("probe()")}`,
  );
  expect(textOf(slow)).toMatch(/^probe \(job.cjs:3\) takes/);
});

test("dataWait sends a loader that computes to a worker, where it no longer holds training up", async () => {
  const slow = await runJob(`${STEP}\nfunction decode() { SPIN(40); }\n${fitOn("decode()")};`);
  expect(slow.kinds).toEqual(["dataWait"]);
  expect(textOf(slow)).toMatch(
    /The loader computes, \d+% of the time in decode \(job.cjs:3\).*worker thread.*Prefetching gains nothing/,
  );
  const folder = projectOf({
    "worker.cjs": `const { parentPort } = require("node:worker_threads"); parentPort.on("message", () => { SPIN(40); parentPort.postMessage(0); });`,
    "job.cjs": `${SETUP} ${STEP} const worker = new (require("node:worker_threads").Worker)("./worker.cjs");
      const ask = () => new Promise((resolve) => worker.once("message", resolve).postMessage(0));
      let next = ask(); const take = async () => { await next; next = ask(); };
      next.then(() => ${fitOn("await take()")}).then(() => worker.terminate());`,
  });
  expect((await runIn(folder)).kinds).toEqual([]);
});

test.each([
  ["fitDataset", fitOn],
  ["a hand-written loop", loopOf],
])("dataWait has a loader that waits prefetch, in %s, which ends the wait", async (_, jobOf) => {
  const slow = await runJob(`${STEP} ${jobOf("await sleep(40)")}`);
  expect(slow.kinds).toEqual(["dataWait"]);
  expect(textOf(slow)).toMatch(/the thread was idle.*prefetch/);
  const ahead = "let next = sleep(40); const take = async () => { await next; next = sleep(40); };";
  expect((await runJob(`${STEP} ${ahead} ${jobOf("await take()")}`)).kinds).toEqual([]);
});

test("readback gives the line, and goes when only the result is read", async () => {
  runJobsLive();
  const jobOf = (read) =>
    `const big = tf.ones([1200, 1200]); const look = () => tf.tidy(() =>\n  ${read});\n${loopOf("look()")}`;
  const slow = await runJob(jobOf("big.arraySync().length"));
  expect(slow.kinds).toEqual(["readback"]);
  expect(textOf(slow)).toMatch(/at job.cjs:3 takes \d+%.*20 calls of arraySync read 110 MB/);
  expect((await runJob(STEP + jobOf("big.max().dataSync()[0]"))).kinds).toEqual([]);
});

test("readback counts the time in which an awaited array is nested, as the job measures it", async () => {
  const { kinds, job, stdout } = await runJob(`const big = tf.ones([1200, 1200]); let ms = 0;
    async function look() { const from = performance.now(); await big.array(); ms += performance.now() - from; }
    (async () => { for (let i = 0; i < 30; i++) { await look(); await model.trainOnBatch(xs, ys); } console.log(ms / 1000); })();`);
  expect(kinds).toEqual(["readback"]);
  expect(job.transfers[0]).toMatchObject({ name: "array", calls: 30, site: { line: 3 } });
  expect(job.transfers[0].seconds / Number(stdout)).toBeCloseTo(0.95, 0.7);
});

test("readback gives the line of reads that are too short and too many for a stack each", async () => {
  const jobOf = (read) =>
    `const small = tf.ones([400, 20]); for (const end = Date.now() + 5000; Date.now() < end; ) tf.tidy(() => {\n${read}; });`;
  const slow = await runJob(jobOf("small.arraySync()"));
  expect(slow.kinds).toEqual(["readback"]);
  expect(textOf(slow)).toMatch(/at job.cjs:3 takes \d+%.*About [\d,]+ calls of arraySync/);
  const [{ calls, untracedCalls }] = slow.job.transfers;
  expect(untracedCalls).toBeGreaterThan(calls / 2);
  expect((await runJob(jobOf("small.square().max().dataSync()"))).kinds).toEqual([]);
});

test("slowingDown names the function that grew, and not one that is merely slow", async () => {
  const { report } = await runJob(`function steady() { SPIN(25); }\nfunction growing(i) { SPIN(i); }
    (async () => { for (let i = 0; i < 70; i++) { steady(); growing(i); await model.trainOnBatch(xs, ys); } })();`);
  expect(report.findings.find(({ kind }) => kind === "slowingDown").evidence).toMatch(
    /growing \(job.cjs:3\) grew by about [3-7]\d/,
  );
});

test.each([
  [
    "more",
    "4 + i",
    "1",
    false,
    [/^"step" takes longer .* more of "forward and backward": \d+ at first, [45]\d at the end/],
  ],
  ["slower", "10", "1 + i / 5", true, []],
  ["more and slower", "4 + i / 2", "1 + i / 5", true, []],
])("a step that holds ever %s passes", async (_, passes, ms, isFinding, remarks) => {
  const { kinds, report } = await runJob(`const cell = new Int32Array(new SharedArrayBuffer(4));
    const passOf = (ms) => tf.variableGrads(() => { tf.tidy(Atomics.wait.bind(null, cell, 0, 0, 2 * ms)); return model.apply(xs).mean(); });
    for (let i = 0; i < 50; i++) tf.tidy(() => {
      model.optimizer.applyGradients(Array.from({ length: ${passes} }, () => passOf(${ms})).at(-1).grads); });`);
  expect(kinds.includes("slowingDown")).toBe(isFinding);
  expect(report.unseen.filter((text) => text.includes("takes longer"))).toEqual(
    remarks.map((each) => expect.stringMatching(each)),
  );
});

/** `loadAt(t)` gives the thread's shares of running and of being queued, and the machine's of being busy. */
function kindsWith(step, loadAt) {
  const totals = { cpuSeconds: 0, queuedSeconds: 0, machineTicks: 0, machineIdleTicks: 0 };
  const extra = Array.from({ length: loadAt ? 61 : 0 }, (_, t) => {
    const [running, queued, busy] = loadAt(t - 1);
    for (const [key, rise] of Object.entries({
      cpuSeconds: running,
      queuedSeconds: queued,
      machineTicks: 200,
      machineIdleTicks: 200 * (1 - busy),
    }))
      totals[key] += rise;
    return { type: "load", t, ...totals };
  });
  return buildReport(new RunModel(generateRun(scratchDir(), { step, extra }))).findings.map(({ kind }) => kind);
}

const halved = (i) => ({ train: i < 60 ? 0.25 : 0.5 + i / 5000 });
const rising = (i) => ({ train: 0.2 + i / 150 });

test.each([
  ["another process takes half of the core", halved, (t) => (t < 16 ? [1, 0, 0.5] : [0.5, 0.5, 1]), []],
  [
    "the core's twin gets busy",
    (i) => ({ train: i < 60 ? 0.25 : 0.4 + i / 5000 }),
    (t) => [1, 0, t < 16 ? 0.5 : 1],
    [],
  ],
  ["a buffer drains", (i) => ({ train: 0.3, data: i < 60 ? 0.0001 : 0.2 + i / 5000 }), null, []],
  ["a buffer drains inside the step", halved, (t) => (t < 16 ? [1, 0, 0.5] : [0.5, 0, 0.25]), []],
  ["nothing is known of the thread", halved, null, ["slowingDown"]],
  ["the thread has more to do", halved, () => [1, 0, 0.5], ["slowingDown"]],
  [
    "it has much more to do on a machine that gets busier",
    rising,
    (t) => [t < 16 ? 1 : 0.8, t < 16 ? 0 : 0.2, 1],
    ["slowingDown"],
  ],
  ["it waits ever longer", rising, (t) => [0.2 / (0.2 + t / 70), 0, 0.2], ["slowingDown"]],
])("where %s, the findings are as they should be", (_, step, loadAt, kinds) => {
  expect(kindsWith(step, loadAt)).toEqual(kinds);
});

test.each([
  ["doubles within a second", 1, (i) => 0.008 + i / 6000, []],
  ["doubles over ten", 10, (i) => 0.08 + i / 600, ["slowingDown"]],
  ["grows eightfold within a second", 1, (i) => 0.001 + i / 2500, ["slowingDown"]],
])("a step that %s has the findings that it should", (_, seconds, trainAt, kinds) => {
  const folder = generateRun(scratchDir(), { seconds, step: (i) => ({ data: 0.0001, train: trainAt(i) }) });
  expect(buildReport(new RunModel(folder)).findings.map(({ kind }) => kind)).toEqual(kinds);
});

test("slowCode names the library's functions that hold a function's time, and the line of their call", async () => {
  const folder = projectOf({
    "job.cjs": `${SETUP} const { encode } = require("./lib/node_modules/words");
    for (let i = 0; i < 20; i++) { encode(); model.optimizer.minimize(() => model.apply(xs).mean()); }`,
  });
  mkdirSync(join(folder, "lib/node_modules/words"), { recursive: true });
  writeFileSync(
    join(folder, "lib/node_modules/words/index.js"),
    withSpins("function merge() { SPIN(100); }\nexports.encode = function encode() { merge(); };"),
  );
  expect(textOf(await runIn(folder))).toMatch(/^code at job.cjs:2 takes .* its calls of words: encode > merge\./);
});

test("slowCode says where the function itself ran, and calls no half of it most", async () => {
  const result = await runJob(`function augment() { SPIN(60); }
    function log() { SPIN(40); }
    (async () => { for (let i = 0; i < 60; i++) { if (i % 5 < 2) { model.predict(xs).dispose(); log(); log(); }
    augment(); await model.trainOnBatch(xs, ys); } })();`);
  // Three gaps in five hold no prediction, and so are "between steps". All of log is in the other two.
  expect(textOf(result)).toMatch(/^augment \(job.cjs:2\) .* s, [56]\d% of it in "between steps"\./);
});
