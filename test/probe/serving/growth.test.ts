// Memory and time that grow in jobs that serve models: what is a leak, and what only looks like one.

import { beforeEach, expect, test } from "vitest";
import { describeOnnx } from "../../support/onnx.js";
import { replayJobs, runJobsLive } from "../../support/recordings.js";
import { modelOf, node } from "../adapters/onnxruntime/models.js";
import { LOAD_BERT, ORT_OF_TRANSFORMERS, runCode, tinyBert } from "./support.js";

beforeEach(replayJobs);

const MB = 2 ** 20;

describeOnnx("a server that lies idle after its load", () => {
  const serverThat = (keeps, paths = ["/embed"]) => `const kept = []; let count = 0;
    const server = await serve((request, response) => {
      if (request.url === "/embed") ${keeps};
      setTimeout(() => response.end(), 12);
    });
    for (let i = 0; i < 400; i++) await Promise.all(${JSON.stringify(paths)}.map((path) => server.ask(path)));
    await sleep(3000); server.close();`;
  const LEAKS = "kept.push(new Array(2 ** 17).fill(0.5))";

  test("has the leak of its requests", async () => {
    const { job, report } = await runCode(serverThat(LEAKS));
    expect(report.findings.map(({ title }) => title)).toEqual(["The JS heap keeps growing at job.cjs:4"]);
    expect(job.hostLeaks).toMatchObject([{ path: "GET /embed" }]);
    expect(job.hostLeaks[0].bytesPerStep / MB).toBeCloseTo(1, 0.4);
  });

  test("has no route named for it where an innocent one is asked for as often", async () => {
    const { job, report } = await runCode(serverThat(LEAKS, ["/health", "/embed"]));
    expect(job.hostLeaks).toMatchObject([{ kind: "heap", path: null, bytesPerStep: null }]);
    expect(JSON.stringify(report.findings)).not.toContain("/health");
  });

  test("has none where its cache is bounded", async () => {
    expect((await runCode(serverThat("kept[count++ % 60] = new Array(2 ** 17).fill(0.5)"))).kinds).toEqual([]);
  });
});

describeOnnx("a server", () => {
  test("that builds an index with its model before it serves has no leak", async () => {
    const { kinds } = await runCode(`const session = await ort.InferenceSession.create("tiny.onnx"), index = [];
      for (let i = 0; i < 150; i++) { await session.run(rows()); index.push(new Array(2 ** 17).fill(0.5)); await sleep(20); }
      const server = await serve((_, response) => setTimeout(() => response.end(String(index.length)), 25));
      for (let i = 0; i < 100; i++) await server.ask("/search");
      server.close();`);
    expect(kinds).toEqual([]);
  });
});

describeOnnx("the copy that transformers.js makes of a large model's file", () => {
  const file = "models/tiny-bert/onnx/model.onnx";
  // Field 6 of a model is its description, which the runtime skips. This one's length is 2 ** 27, as a varint.
  const padded = () =>
    Buffer.concat([tinyBert[file], Buffer.from([0x32, 0x80, 0x80, 0x80, 0x40]), Buffer.alloc(2 ** 27)]);
  const runBert = (each) =>
    runCode(
      `${LOAD_BERT} const embed = await loadBert(), kept = [], pause = new Int32Array(new SharedArrayBuffer(4));
      for (let i = 0; i < 1500; i++) { await embed("idle"); ${each}; Atomics.wait(pause, 0, 0, 3); }
      process.exit();`,
      { files: { ...tinyBert, [file]: padded() }, name: ORT_OF_TRANSFORMERS },
    );

  test("is no leak, and the report says what it is", async () => {
    runJobsLive();
    const { job, report } = await runBert("");
    expect([job.hostLeaks, report.findings.filter(({ kind }) => kind === "hostLeak")]).toEqual([[], []]);
    expect(report.unseen.join()).toContain("copies each model file");
    const [, megabytes] = /transformers.js copies each model file.*got to ([\d.]+) MB/.exec(report.unseen.join());
    // Each run is one turn of the event loop, in which a stream reads 64 KB. Its last tenths of a second are not seen.
    expect(megabytes / ((1500 * 2 ** 16) / MB)).toBeCloseTo(0.95, 0.5);
  });

  test("does not hide a larger leak", async () => {
    const { job } = await runBert("kept.push(Buffer.alloc(2 ** 18, 1))");
    expect(job.hostLeaks).toMatchObject([{ kind: "arrayBuffers", retainer: { lines: [3] } }]);
  });
});

describeOnnx("a model whose runs get slower", () => {
  const files = {
    "attention.onnx": modelOf({
      nodes: [node("Transpose", "x", "t"), node("MatMul", "x,t", "h"), node("MatMul", "h,x", "y")],
      inputs: { x: ["n", 4] },
    }),
  };
  const loopOf = (
    count,
  ) => `const session = await ort.InferenceSession.create("attention.onnx", { intraOpNumThreads: 1 });
    for (let i = 0; i < 300; i++) await session.run(rows(${count}));`;

  test("because its inputs grow is not judged, and the report says so", async () => {
    const { kinds, report, sections } = await runCode(loopOf("100 + 25 * i"), { files });
    const { p50Seconds, p95Seconds } = sections["run (attention)"];
    expect(p95Seconds).toBeGreaterThan(2 * p50Seconds);
    expect(kinds).toEqual([]);
    expect(report.unseen).toEqual([
      expect.stringContaining("--nan"),
      expect.stringMatching(/grew from 400 to 30,300 elements over 300 runs/),
    ]);
  });

  test("has no such excuse where its inputs only vary", async () => {
    runJobsLive();
    const { report, job } = await runCode(loopOf("100 + 100 * (i % 10)"), { files });
    expect(job.models[0].growingInputs).toBeUndefined();
    expect(report.unseen).toEqual([expect.stringContaining("--nan")]);
  });
});
