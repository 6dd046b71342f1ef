// Jobs under `tensorglass run` whose main thread loads no framework, and leaves the work to worker threads.

import { expect, test } from "vitest";
import { projectOf, runIn, SETUP } from "../../support/job.js";
import { replayJobs } from "../../support/recordings.js";

/** In `main`, `start(data)` gives a worker and `ended(worker)` waits for it. `worker` begins on line 2, and has `data`. */
const runWorkers = (main, worker) =>
  runIn(
    projectOf({
      "job.cjs": `const { Worker } = require("node:worker_threads"), { once } = require("node:events");
        const start = (workerData, options) => new Worker("./worker.cjs", { workerData, ...options });
        const ended = (worker) => new Promise((done) => worker.on("exit", done));
        (async () => { ${main} })();`,
      "worker.cjs": `${SETUP} const { parentPort, workerData: data } = require("node:worker_threads"); (async () => {\n${worker}\n})();`,
    }),
  );
const textOf = ({ findings }) => findings.map(({ kind, title, evidence }) => `${kind}: ${title}. ${evidence}`);

const THREE_THAT_MAY_FAIL = (options = "{}") =>
  `for (let i = 0; i < 3; i++) await ended(start(i, ${options}).on("error", () => {}));`;

test.each([
  [
    'if (data > 0) throw new Error("bad row");',
    [/^failedWorkers: A worker died of an uncaught error at worker.cjs:2. 2 worker threads died.*"Error: bad row"/],
  ],
  ['try { throw new Error("bad row"); } catch {}', []],
])("workers that do %s while the job goes on", async (code, expected) => {
  const { report, code: exitCode } = await runWorkers(THREE_THAT_MAY_FAIL(), `await sleep(100); ${code}`);
  expect(exitCode).toBe(0);
  expect(textOf(report)).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
});

test("the count of workers that died is exact past a hundred", async () => {
  const { report } = await runWorkers(
    `require("@tensorflow/tfjs");
    const failing = () => new Worker("throw new Error('bad row')", { eval: true, execArgv: [], env: {} });
    for (let i = 0; i < 103; i++) await ended(failing().on("error", () => {}));`,
    "",
  );
  expect(textOf(report)).toEqual([expect.stringMatching(/^failedWorkers: .* 103 worker threads died/)]);
});

test("a worker's full heap is a finding, though the job goes on", async () => {
  const { report } = await runWorkers(
    THREE_THAT_MAY_FAIL("{ resourceLimits: { maxOldGenerationSizeMb: 80 } }"),
    "await sleep(100); for (const kept = []; data === 1; ) kept.push(new Array(1000).fill(0.5));",
  );
  expect(textOf(report)[0]).toMatch(/^failedWorkers: A worker's JS heap ran out of memory. 1 worker thread died/);
});

test.each([
  ["does not listen for", "start()"],
  ["throws on", 'start().on("error", (error) => { throw error; })'],
])("a worker's error that the job %s ends it, and is one finding", async (_, main) => {
  const { code, kinds } = await runWorkers(main, 'await sleep(100); throw new Error("bad row");');
  expect({ code, kinds }).toEqual({ code: 1, kinds: ["failed"] });
});

test("a job that terminates its workers has finished, and their open sections end with them", async () => {
  const { job, sections, stdout, report } = await runWorkers(
    `let ms = 0;
    for (let i = 0; i < 3; i++) {
      const worker = start(); await once(worker, "message"); const from = performance.now();
      await new Promise((done) => setTimeout(done, 1000)); await worker.terminate(); ms += performance.now() - from;
    }
    console.log(ms / 1000);`,
    `await model.fit(xs, ys, { verbose: 0, callbacks: { onEpochBegin: () => (parentPort.postMessage(0), sleep(1e5)) } });`,
  );
  expect([job.state, report.state]).toEqual(["finished", "finished"]);
  const open = Object.values(sections).filter(({ depth, unfinished }) => depth === 0 && unfinished > 0);
  expect(open).toMatchObject([{ unfinished: 3 }]);
  // A worker is last seen up to 0.2 s before its end.
  expect(open[0].unfinishedSeconds / Number(stdout)).toBeCloseTo(0.9, 0.3);
});

test("workers that train models of other sizes, one after another, neither diverge nor slow down", async () => {
  const { job, kinds } = await runWorkers(
    "for (let i = 0; i < 5; i++) await ended(start(i));",
    `const targets = ys.mul(10 ** data), cell = new Int32Array(new SharedArrayBuffer(4));
    const update = model.optimizer.applyGradients.bind(model.optimizer);
    model.optimizer.applyGradients = (gradients) => { tf.tidy(Atomics.wait.bind(null, cell, 0, 0, 2 ** data)); update(gradients); };
    for (let i = 0; i < 40; i++) await model.trainOnBatch(xs, targets);`,
  );
  expect(job.metrics.map(({ name, count }) => [name, count])).toEqual(
    ["loss", ...[2, 3, 4, 5].map((thread) => `loss (worker ${thread})`)].map((name) => [name, 40]),
  );
  expect(kinds).toEqual([]);
  expect(job.tensorPeakBytes).toMatchObject({
    quality: "estimated",
    reason: expect.stringMatching(/^Several threads/),
  });
});

test.each([
  [50, [expect.stringMatching(/^\w+ \(job.cjs:5\) takes \d+% of the main thread's time/)]],
  [0, []],
])("a main thread that spends %i ms on each task of its worker", async (ms, unseen) => {
  replayJobs();
  const { report, job } = await runWorkers(
    `\nfunction prepare() { SPIN(${ms}); }\nconst worker = start();
    await once(worker, "message"); await new Promise((done) => setTimeout(done, 500));
    for (let i = 0; i < 60; i++) { prepare(); worker.postMessage(0); await once(worker, "message"); }
    await worker.terminate();`,
    'parentPort.on("message", () => parentPort.postMessage(model.predict(xs).dispose())).postMessage("ready");',
  );
  expect(report.unseen).toEqual([expect.stringContaining("--nan"), ...unseen]);
  expect(job.tensorPeakBytes.quality).toBe("measured");
});
