import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { doubleEnv } from "../../doubles/build.mjs";
import { bundleOf } from "../../support/bundle.js";
import { HOSTILE_NAMES } from "../../support/cli.js";
import { runIn } from "../../support/job.js";
import { describeOnnx, OCR_MODELS, ORT_PACKAGES, onnxModules } from "../../support/onnx.js";
import { runNode } from "../../support/process.js";
import { replayJobs } from "../../support/recordings.js";
import { describeWebGpu, webGpuEnv } from "../adapters/onnxruntime/support.js";
import { countsOf, library, ORT_OF_TRANSFORMERS, onnxProject, runCode, setUp, tinyBert, tinyModel } from "./support.js";

const { path, shape } = OCR_MODELS.detector;
const detector = (options = {}) =>
  `const session = await ort.InferenceSession.create(${JSON.stringify(path)}, ${JSON.stringify(options)}); const image = { x: new ort.Tensor(new Float32Array(${shape.join("*")}), [${shape}]) };`;

describeOnnx("a model", () => {
  test("has its native time apart from its wait, and blocks the loop for all the runs of one turn", async () => {
    const { job, stdout } = await runCode(`${detector()}
      const start = performance.now();
      const runs = [1, 2, 3, 4].map(() => session.run(image).then(() => performance.now() - start));
      while (performance.now() - start < 300);
      const ends = await Promise.all(runs);
      await sleep(20);
      const again = performance.now();
      await session.run(image);
      console.log(JSON.stringify([ends, performance.now() - again].flat().map((ms) => ms / 1000)));`);
    const [, , third, fourth, alone] = JSON.parse(stdout);
    const [{ runs, waits, longestBlockSeconds, inputs, loads }] = job.models;
    expect([loads.count, runs.count, waits.count]).toEqual([1, 5, 5]);
    expect(inputs).toEqual([{ shapes: "x float32[1,3,320,320]", runs: 5 }]);
    // By the job's own clock, the four ran from 0.3 s until the fourth ended.
    expect(longestBlockSeconds).toBeLessThan(fourth - 0.3);
    expect(longestBlockSeconds).toBeGreaterThan(runs.seconds - alone);
    expect(longestBlockSeconds).toBeGreaterThan((fourth - 0.3) / 2);
    expect(waits.p50Seconds).toBeGreaterThan(0.3);
    expect(waits.maxSeconds).toBeLessThan(fourth);
    expect(waits.maxSeconds).toBeGreaterThan(third - 0.05);
  });

  test.each([
    ["alone", "{ logger }"],
    ["under run", "{ logger }"],
    ["under run", '{ logger, runDir: "own" }'],
  ])("is nested in the caller's section, and counted once, %s with %s", async (how, options) => {
    const folder = onnxProject({
      "job.cjs": `const logger = { ...console, warn() {} }; const profiler = new (require(${library}).GpuProfiler)(${options});
        ${setUp()} (async () => {
          const session = await profiler.measure("set up", () => ort.InferenceSession.create("tiny.onnx"));
          await Promise.all(["a", "b", "a"].map((name) => profiler.measure(name, () => session.run(rows()))));
          const section = profiler.section("c");
          await session.run(rows());
          section.end();
          await session.run(rows());
          console.log(JSON.stringify(profiler.sections()));
        })();`,
    });
    const expected = {
      ...{ "set up": 1, "set up/load (tiny)": 1, a: 2, "a/run (tiny)": 2, b: 1, "b/run (tiny)": 1 },
      ...{ c: 1, "c/run (tiny)": 1, "run (tiny)": 1 },
    };
    const ran = await (how === "alone" ? runNode(["job.cjs"], { cwd: folder }) : runIn(folder));
    expect(countsOf(JSON.parse(ran.stdout))).toEqual(expected);
    if (how === "alone") return;
    expect(countsOf(ran.job.sections)).toEqual(expected);
    expect(ran.job.models).toMatchObject([{ name: "tiny", runs: { count: 5 } }]);
  });

  test("is followed in a worker, whose loop it blocks", async () => {
    const worker = `${setUp()} ort.InferenceSession.create("tiny.onnx").then((session) => session.run(rows(7)));`;
    const job = 'new (require("node:worker_threads").Worker)("./worker.cjs");';
    const ran = await runIn(onnxProject({ "job.cjs": job, "worker.cjs": worker }));
    expect(ran.job.models).toMatchObject([
      { name: "tiny", thread: 1, inputs: [{ shapes: "x float32[7,4]", runs: 1 }] },
    ]);
    expect(ran.stderr).toContain("worker 1: tiny");
  });

  test("is named by its folder where its file's name says nothing, and any name stays text", async () => {
    const names = ["a/model.onnx", "b/onnx/model_q4.onnx", "c/1/model.onnx", "d/tiny.onnx", `${HOSTILE_NAMES[2]}.onnx`];
    const { job, stderr } = await runCode(
      `for (const name of ${JSON.stringify(["tiny.onnx", "./tiny.onnx", ...names])}) await ort.InferenceSession.create(name);`,
      { files: Object.fromEntries(names.map((name) => [name, tinyModel])) },
    );
    expect(job.models.map(({ name }) => name)).toEqual(["tiny", "a", "b model_q4", "c", "tiny #2", HOSTILE_NAMES[2]]);
    expect(stderr).not.toMatch(/(?!\n)\p{Cc}/u);
  });

  test("tells inputs apart that differ only in one size, even in one tensor that is changed in place", async () => {
    const { job } = await runCode(`const session = await ort.InferenceSession.create("tiny.onnx");
      const feeds = rows(2);
      for (const _ of [1, 2]) await session.run(feeds);
      Object.assign(feeds.x, { cpuData: new Float32Array(12), size: 12 }).dims[0] = 3;
      await session.run(feeds);`);
    expect(job.models[0].inputs).toEqual([
      { shapes: "x float32[2,4]", runs: 2 },
      { shapes: "x float32[3,4]", runs: 1 },
    ]);
  });

  test("with ever new input shapes keeps only a few, and counts the rest", async () => {
    const { job, stderr } = await runCode(`const session = await ort.InferenceSession.create("tiny.onnx");
      for (let count = 1; count <= 500; count++) await session.run(rows(count));`);
    expect(job.models[0].inputs).toHaveLength(32);
    expect(stderr).toMatch(/\(others\) +497/);
  });

  test("whose runtime is bundled has its runs, and a wait that is unknown and not 0", async () => {
    const ort = join(onnxModules, "onnxruntime-node");
    const loader = join(ort, "dist/binding.js");
    const addon = JSON.stringify(join(ort, `bin/napi-v6/${process.platform}/${process.arch}/onnxruntime_binding.node`));
    const contents = readFileSync(loader, "utf8").replace(/`\.\.\/bin.*?`/, addon);
    const addonInPlace = {
      name: "addon",
      setup: (build) => build.onLoad({ filter: /binding\.js$/ }, () => ({ contents })),
    };
    const code = `${setUp(ort)} ort.InferenceSession.create("tiny.onnx").then((session) => session.run(rows()));`;
    const bundle = await bundleOf(code, { plugins: [addonInPlace], external: ["*.node"] });
    const { job, stderr } = await runIn(onnxProject({}), [bundle]);
    expect(job.models).toMatchObject([{ name: "tiny", runs: { count: 1 }, waits: null }]);
    expect(stderr).toMatch(/n\/a unavailable \(Queue p50, Queue p99\): The runtime's JavaScript is part of a bundle/);
  });

  test("does not keep a dropped profiler alive", async () => {
    const job = `${setUp()} (async () => {
      const held = new WeakRef(new (require(${library}).GpuProfiler)({ logger: { ...console, warn() {} } }));
      const threads = () => require("node:fs").readdirSync("/proc/self/task").filter((id) => {
        try { return require("node:fs").readFileSync("/proc/self/task/" + id + "/comm", "utf8").startsWith("tg-host"); } catch {} }).length;
      const session = await ort.InferenceSession.create("tiny.onnx");
      while (held.deref() || threads() > 0) { await session.run(rows()); await new Promise((done) => setTimeout(done, 20)); gc(); }
      console.log((await session.run(rows())).y.size);
    })();`;
    const ran = await runNode(["--expose-gc", "job.cjs"], { cwd: onnxProject({ "job.cjs": job }), timeout: 30_000 });
    expect(ran).toMatchObject({ code: 0, stdout: "4\n" });
  });
});

describeOnnx("a session made for each request", () => {
  // These jobs do load their model again and again. On a busy machine, that takes long enough to be a finding too.
  // So is it where each session spins threads of its own.
  const besideReloads = ({ findings }) =>
    findings.filter(({ kind }) => kind !== "reloadedModel" && kind !== "tooManyThreads");
  const serverThat = (ends) => `const kept = []; const shared = await ort.InferenceSession.create("tiny.onnx");
    const server = await serve(async (request, response) => {
      const session = await ort.InferenceSession.create("tiny.onnx");
      await session.run(rows());
      ${ends};
      response.end();
    });
    await Promise.all(Array.from({ length: 16 }, async () => { for (let i = 0; i < 5; i++) await server.ask("/"); }));
    server.close();`;

  test.each(ORT_PACKAGES)("and kept is a leak at its line, on %s", async (name) => {
    const { report, job } = await runCode(serverThat("kept.push(session)"), { name });
    expect(besideReloads(report)).toMatchObject([{ kind: "leak", title: "Sessions leak at job.cjs:4" }]);
    expect(besideReloads(report)[0].advice).toMatch(/^(?!.*tf\.).*session\.release\(\)/);
    expect(job.unreleased).toMatchObject([{ kind: "session", made: 80, alive: 80, site: { line: 4 } }]);
  });

  test.each(ORT_PACKAGES)("and released, as the advice says, gives no finding, on %s", async (name) => {
    const { report, job } = await runCode(serverThat("await session.release()"), { name });
    expect(job.models).toMatchObject([{ loads: { count: 81 }, runs: { count: 80 } }]);
    expect(besideReloads(report)).toEqual([]);
  });

  test("is no leak where it is one of a pool, or of a cache that releases the oldest", async () => {
    const { report, job } = await runCode(`const [pool, cache] = [[], []];
      for (let i = 0; i < 24; i++) pool.push(await ort.InferenceSession.create("tiny.onnx"));
      for (let i = 0; i < 60; i++) {
        if (cache.push(await ort.InferenceSession.create("tiny.onnx")) > 12) await cache.shift().release();
        await pool[i % 24].run(rows());
      }`);
    expect(job.models[0].loads.count).toBe(84);
    expect(besideReloads(report)).toEqual([]);
  });

  test.each([
    ["", ["Sessions leak at job.cjs:5"]],
    ["await embed.dispose();", []],
  ])("through a transformers.js pipeline, followed by '%s', gives %j", async (end, titles) => {
    const { report } = await runCode(
      `const { env, pipeline } = require("@huggingface/transformers");
      Object.assign(env, { allowRemoteModels: false, localModelPath: "models", useFSCache: false });
      for (let i = 0; i < 20; i++) {
        const embed = await pipeline("feature-extraction", "tiny-bert", { dtype: "fp32" });
        await embed("idle"); ${end}
      }`,
      { files: tinyBert, name: ORT_OF_TRANSFORMERS },
    );
    expect(besideReloads(report).map(({ title }) => title)).toEqual(titles);
  });
});

describeOnnx("a model that takes longer to load than to run,", () => {
  const load = `await ort.InferenceSession.create(${JSON.stringify(path)})`;
  const run = "await session.run({ x: new ort.Tensor(new Float32Array(3 * 32 * 32), [1, 3, 32, 32]) })";

  test("loaded for each use, is a finding at that line", async () => {
    const { report, stdout } = await runCode(`let loadMs = 0;
      for (let i = 0; i < 40; i++) { const start = performance.now();
        const session = ${load};
        if (i > 0) loadMs += performance.now() - start;
        ${run}; await session.release(); }
      console.log(loadMs / 1000);`);
    expect(report.findings).toMatchObject([{ kind: "reloadedModel", title: expect.stringMatching(/ at job.cjs:4$/) }]);
    const { reloads } = report.processes[1].models[0];
    expect(reloads.count).toBe(39);
    expect(reloads.seconds / Number(stdout)).toBeCloseTo(0.9, 0.6);
  });

  test.each([
    ["shared, as the advice says", `const session = ${load}; for (let i = 0; i < 40; i++) ${run};`],
    [
      "loaded many times for a pool, before its first run",
      `const pool = []; for (let i = 0; i < 20; i++) { pool.push(${load}); await sleep(200); } for (const session of pool) ${run};`,
    ],
  ])("%s, is none", async (_, code) => {
    replayJobs();
    expect((await runCode(code)).kinds).toEqual([]);
  });
});

const IDLE_CARD = doubleEnv("utilization 0 0 -5; power 0 30 -5");

describeOnnx("a model on the CPU", () => {
  const job = `${detector()} for (const end = Date.now() + 600; Date.now() < end; ) await session.run(image);`;

  test("beside an idle GPU is a finding, with this runtime's advice", async () => {
    const { report } = await runCode(job, { env: IDLE_CARD });
    expect(report.findings).toMatchObject([{ kind: "cpuBackend", title: expect.stringMatching(/^ONNX Runtime/) }]);
    expect(report.findings[0].evidence).toContain('"ch_PP-OCRv4_det_infer" has the provider "cpu"');
    expect(report.findings[0].advice).toContain("executionProviders");
    expect(JSON.stringify(report.findings)).not.toMatch(/tfjs|TensorFlow|tf\./);
  });

  test.each([
    ["with no GPU", job, {}],
    ["beside a busy GPU", job, doubleEnv("utilization 0 95 -5")],
    ["that takes no time", 'await (await ort.InferenceSession.create("tiny.onnx")).run(rows());', IDLE_CARD],
  ])("%s is none", async (_, code, env) => {
    const { kinds, job } = await runCode(code, { env });
    expect(job.models[0].runs.count).toBeGreaterThan(0);
    expect(kinds).toEqual([]);
  });
});

describeWebGpu("on WebGPU", () => {
  const loop = (end) => `const options = { executionProviders: ["webgpu"], preferredOutputLocation: "gpu-buffer" };
    const session = await ort.InferenceSession.create("tiny.onnx", options);
    const first = await session.run(rows());
    for (let i = 0; i < 40; i++) {
      const { y } = await session.run(rows(8));
      ${end}
    }`;

  test("outputs that are never disposed are a leak at the line of their run", async () => {
    const { report, job, code } = await runCode(loop(""), { env: webGpuEnv() });
    expect(code).toBe(0);
    expect(report.findings).toMatchObject([{ kind: "leak", title: "GPU buffers leak at job.cjs:6" }]);
    expect(job.unreleased).toMatchObject([{ made: 41, alive: 41, bytes: 16 + 40 * 8 * 16 }]);
  });

  test("the advice mends that, and the provider that cpuBackend advises mends that finding", async () => {
    replayJobs();
    const env = webGpuEnv();
    const LD_LIBRARY_PATH = `${IDLE_CARD.LD_LIBRARY_PATH}:${env.LD_LIBRARY_PATH}`;
    const code = `${loop("y.dispose();")}
      for (const end = Date.now() + 600; Date.now() < end; ) (await session.run(rows(4096))).y.dispose();`;
    const { kinds, job } = await runCode(code, { env: { ...env, ...IDLE_CARD, LD_LIBRARY_PATH } });
    expect(job).toMatchObject({ framework: { backend: "webgpu", onGpu: true }, models: [{ providers: ["webgpu"] }] });
    expect(job.models[0].runs.seconds).toBeGreaterThan(0.1);
    expect(kinds).toEqual([]);
  });

  test("checkFinite and healthStats say that an output is on the GPU, and do not read it", async () => {
    const { stdout, stderr, code } = await runCode(
      `${loop("y.dispose();")}
      const { checkFinite, healthStats } = require(${library});
      first.y.downloader = () => process.exit(9);
      console.log(JSON.stringify(checkFinite(first)));
      try { healthStats({ params: first }); } catch (error) { console.log(error.message); }`,
      { env: webGpuEnv() },
    );
    expect(code).toBe(0);
    expect(stdout.split("\n")).toEqual([
      '[{"path":"y","nan":null,"inf":null,"shape":[1,4],"onGpu":true}]',
      expect.stringMatching(/params\["y"\] of healthStats is on the GPU/),
      "",
    ]);
    expect(stderr).toContain("y: on the GPU, so it was not read");
  });
});
