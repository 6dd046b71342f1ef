// Servers that spread their work over the processes of a cluster, or over worker threads.

import { expect, test } from "vitest";
import { cli } from "../../support/cli.js";
import { describeOnnx, OCR_MODELS } from "../../support/onnx.js";
import { replayJobs } from "../../support/recordings.js";
import { runCode, setUp } from "./support.js";

describeOnnx("a cluster", () => {
  test("has a primary whose start-up ends, and a summary that shows a worker's sections and ops", async () => {
    const { report, stderr } = await runCode(
      `const cluster = require("node:cluster");
      if (cluster.isPrimary) return cluster.fork().on("message", () => setTimeout(() => process.exit(), 1500));
      const session = await ort.InferenceSession.create("tiny.onnx");
      for (let i = 0; i < 8; i++) await session.run(rows());
      process.send("done");`,
      { flags: ["--ops"] },
    );
    const [, primary, worker] = report.processes;
    expect(primary.sections).toMatchObject([{ path: "start-up", count: 1 }]);
    expect(primary.durationSeconds - primary.sections[0].totalSeconds.value).toBeGreaterThan(1.4);
    expect(worker.state).toBe("finished");
    expect(stderr).toMatch(/\nrun \(tiny\) +8 /);
    expect(stderr).not.toContain("had no more");
  });
});

describeOnnx("worker threads", () => {
  const runWorkers = (count, code, end = "process.exit()") =>
    runCode(
      `const { Worker } = require("node:worker_threads"); let left = ${count};
      for (let i = 0; i < ${count}; i++) { const worker = new Worker("./worker.cjs").on("message", () => --left || ${end}); }`,
      {
        files: {
          "worker.cjs": `${setUp()} (async () => { const session = await ort.InferenceSession.create("tiny.onnx"), kept = [];
            ${code}
            require("node:worker_threads").parentPort.postMessage(kept.length); setInterval(() => {}, 1000); })();`,
        },
      },
    );
  const runsAfterPause = (count) =>
    `await new Promise((done) => setTimeout(done, 1000)); for (let i = 0; i < ${count}; i++) await session.run(rows());`;

  test.each(["process.exit()", "worker.terminate()"])("lose no run to %s", async (end) => {
    const { job, report, sections } = await runWorkers(1, runsAfterPause(5), end);
    expect([sections["run (tiny)"].count, job.models[0].runs.count, report.warnings]).toEqual([5, 5, []]);
    expect(job.durationSeconds - sections["start-up"].totalSeconds.value).toBeGreaterThan(0.5);
  });

  test("have all of many runs in their sections, and in the model's figures", async () => {
    const { job, report, sections } = await runWorkers(1, runsAfterPause(100));
    expect([sections["run (tiny)"].count, job.models[0].runs.count, report.warnings]).toEqual([100, 100, []]);
  });

  test("whose caches fill up have no leak", async () => {
    replayJobs();
    const { kinds } = await runWorkers(
      2,
      `for (let i = 0; i < 200; i++) { await session.run(rows()); kept[i % 110] ??= new Array(2 ** 16).fill(0.5);
        await new Promise((done) => setTimeout(done, 25)); }`,
    );
    expect(kinds).toEqual([]);
  });

  test("that leak alike have one finding, with the rate of all", async () => {
    replayJobs();
    const { report, job, out } = await runWorkers(
      2,
      `for (let i = 0; i < 400; i++) { await session.run(rows()); kept.push(new Array(2 ** 17).fill(0.5));
        await new Promise((done) => setTimeout(done, 12)); }`,
    );
    expect(job.hostLeaks.map(({ thread }) => thread).sort()).toEqual([1, 2]);
    expect(job.hostLeaks).toMatchObject(Array(2).fill({ kind: "heap", bytesPerStep: null }));
    expect(report.findings).toMatchObject([{ evidence: expect.stringContaining("It grows in 2 threads, by ") }]);
    expect((await cli(["report", out, "--full"])).stdout.replaceAll("\n", " ")).toContain(
      "What worker threads hold is mostly in the native rest.",
    );
  });
});

describeOnnx("a model that takes long to load, for 16 tasks,", () => {
  const files = {
    "worker.cjs": `${setUp()} const { parentPort } = require("node:worker_threads");
      const loading = ort.InferenceSession.create(${JSON.stringify(OCR_MODELS.detector.path)});
      const feeds = { x: new ort.Tensor(new Float32Array(3 * 32 * 32), [1, 3, 32, 32]) };
      parentPort.on("message", async () => parentPort.postMessage((await (await loading).run(feeds), 0)));`,
  };
  const runTasks = (isPooled) =>
    runCode(
      `const { Worker } = require("node:worker_threads"), { once } = require("node:events"); let worker;
      for (let i = 0; i < 16; i++) {
        if (!worker || ${!isPooled}) { await worker?.terminate(); worker = new Worker("./worker.cjs"); }
        worker.postMessage(0); await once(worker, "message"); await sleep(50);
      }
      await worker.terminate();`,
      { files },
    );

  test("in a new worker for each is a finding, with a note of what profiling such workers costs", async () => {
    const { report } = await runTasks(false);
    expect(report.findings).toMatchObject([
      {
        kind: "reloadedModel",
        evidence: expect.stringContaining("15 more times"),
        advice: expect.stringContaining("pool"),
      },
    ]);
    expect(report.warnings).toEqual([expect.stringMatching(/^1\d worker threads each lived for less than 1 s/)]);
  });

  test("in a pool is none", async () => {
    const { findings, warnings } = (await runTasks(true)).report;
    expect({ findings, warnings }).toEqual({ findings: [], warnings: [] });
  });
});
