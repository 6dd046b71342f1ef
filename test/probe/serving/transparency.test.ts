import { expect, test } from "vitest";
import { runIn } from "../../support/job.js";
import { describeOnnx, OCR_MODELS, ORT_PACKAGES } from "../../support/onnx.js";
import { runNode } from "../../support/process.js";
import { countsOf, library, onnxProject, setUp, tinyBert } from "./support.js";

const SHOW = `const show = (label, promise) => promise.then(
  (value) => console.log(label, value), (error) => console.log(label, "threw", error.name, error.message));`;

const { path, shape } = OCR_MODELS.classifier;
const CLASSIFIER = "ch_ppocr_mobile_v2.0_cls_infer";

const everyCall = `${SHOW}
  const { InferenceSession, Tensor } = ort;
  const options = { executionProviders: ["cpu"], logSeverityLevel: 4 };
  const session = await InferenceSession.create(${JSON.stringify(path)}, options);
  const image = (seed) => ({ x: new Tensor(Float32Array.from({ length: ${shape.join("*")} }, (_, i) => Math.sin(seed * i)), [${shape}]) });
  console.log(session, options);
  await Promise.all([1, 2, 3].map((seed) => show(seed, session.run(image(seed)))));
  await show("wrong rank", session.run(rows()));
  await show("no input", session.run({}));
  await show("no tensor", session.run({ x: 1 }));
  await show("no file", InferenceSession.create("missing.onnx"));
  await show("no model", InferenceSession.create(new Uint8Array([1, 2, 3])));
  await show("no provider", InferenceSession.create("tiny.onnx", { executionProviders: ["none"] }));
  await show("no source", InferenceSession.create(5));
  const bytes = process.getBuiltinModule("node:fs").readFileSync("tiny.onnx");
  const tiny = await InferenceSession.create(bytes.buffer, bytes.byteOffset, bytes.length);
  const order = [];
  await Promise.all([
    new Promise((done) => setImmediate(() => done(order.push("before")))),
    tiny.run(rows(2), ["y"]).then(({ y }) => order.push(y.data.join())),
    new Promise((done) => setImmediate(() => done(order.push("after")))),
  ]);
  console.log(order);
  await show("release", session.release());
  await show("release again", session.release());
  await show("released", session.run(image(1)));
  tiny.run({ x: image(1).x }, { logSeverityLevel: 4 }); // which nobody awaits, so it ends the job`;

const outcomeOf = ({ stdout, code }) => ({ stdout, code });

describeOnnx("with and without the adapter", () => {
  test.each(ORT_PACKAGES.flatMap((name) => ["require", "import"].map((form) => [name, form])))(
    "outputs, errors, order and exit code are identical on %s, through %s",
    async (name, form) => {
      const file = form === "import" ? "job.mjs" : "job.cjs";
      const folder = onnxProject({ [file]: `${setUp(name, form)} (async () => { ${everyCall}\n})();` });
      const alone = await runNode([file], { cwd: folder });
      expect(alone.stdout.match(/ threw /g)).toHaveLength(9);
      expect(alone.code).toBe(1);
      const watched = await runIn(folder, [file]);
      expect(outcomeOf(watched)).toEqual(outcomeOf(alone));
      expect(watched.job.models.find((model) => model.name === CLASSIFIER)).toMatchObject({
        framework: "onnxruntime",
        providers: ["cpu"],
        runs: { count: 5, failed: 2 },
      });
    },
  );

  test.each([
    ["job.mjs", 'import { env, pipeline } from "@huggingface/transformers";'],
    ["job.cjs", 'const { env, pipeline } = require("@huggingface/transformers");'],
  ])("a transformers.js pipeline gives the same outputs and errors, in %s", async (file, loading) => {
    const job = `${loading} ${SHOW}
      Object.assign(env, { allowRemoteModels: false, localModelPath: "models", useFSCache: false });
      (async () => {
        const embed = await pipeline("feature-extraction", "tiny-bert", { dtype: "fp32" });
        for (const text of ["the card is idle", "idle", "busy"])
          await show(text, embed(text, { pooling: "cls", normalize: true }).then((tensor) => tensor.tolist()));
        await embed.dispose();
      })();`;
    const folder = onnxProject({ ...tinyBert, [file]: job });
    const alone = await runNode([file], { cwd: folder });
    expect(alone.stdout).toMatch(/^idle \[\s+\[\s+-?0\.\d+.*^busy threw Error .*Gather/ms);
    const watched = await runIn(folder, [file]);
    expect(outcomeOf(watched)).toEqual(outcomeOf(alone));
    expect(countsOf(watched.job.sections)).toEqual({ "load (tiny-bert)": 1, "run (tiny-bert)": 3 });
    expect(watched.job.models[0].inputs).toEqual([
      { shapes: "input_ids int64[1,3]", runs: 2 },
      { shapes: "input_ids int64[1,6]", runs: 1 },
    ]);
  });

  test.each(ORT_PACKAGES)("a session older than the profiler gives the same, and is followed, on %s", async (name) => {
    const job = `${setUp(name)} ${SHOW} (async () => {
      const session = await ort.InferenceSession.create("tiny.onnx", { logSeverityLevel: 4 });
      const profiler = process.argv[2] && new (require(${library}).GpuProfiler)({ logger: { ...console, warn() {} } });
      await Promise.all([rows(1), { x: rows().x.reshape([2, 2]) }, {}, rows(3)].map((feeds) => show("run", session.run(feeds))));
      await (await ort.InferenceSession.create("tiny.onnx")).run(rows());
      if (profiler) console.error(JSON.stringify(profiler.sections()));
    })();`;
    const cwd = onnxProject({ "job.cjs": job });
    const [alone, watched] = await Promise.all([[], ["watch"]].map((args) => runNode(["job.cjs", ...args], { cwd })));
    expect(alone.stdout.match(/ threw /g)).toHaveLength(2);
    expect(outcomeOf(watched)).toEqual(outcomeOf(alone));
    expect(countsOf(JSON.parse(watched.stderr))).toEqual({
      "run (model giving y)": 3,
      "load (tiny)": 1,
      "run (tiny)": 1,
    });
  });
});

describeOnnx("an unknown version of the binding", () => {
  // Each turns the real binding into one that a later release might have, before tensorglass sees it.
  const CHANGES = {
    "has no InferenceSession with loadModel": "binding.InferenceSession = function () { return new Native(); }",
    "cannot be wrapped": "Object.freeze(binding)",
    "do not end before they return": `binding.InferenceSession = class extends Native {
      async run(...args) { await null; return super.run(...args); } }`,
  };

  test.each(Object.entries(CHANGES))("that %s runs unprofiled, and the report says so", async (how, change) => {
    const folder = onnxProject({
      "later.cjs": `const { dlopen } = process;
        process.dlopen = (module, file) => {
          dlopen(module, file);
          const binding = module.exports, Native = binding.InferenceSession;
          if (Native) ${change};
        };`,
      "job.cjs": `${setUp()} ort.InferenceSession.create("tiny.onnx").then(async (session) => {
        for (const count of [1, 2]) console.log((await session.run(rows(count))).y.data); });`,
    });
    const alone = await runNode(["job.cjs"], { cwd: folder });
    const watched = await runIn(folder, undefined, { env: { NODE_OPTIONS: "--require ./later.cjs" } });
    expect(outcomeOf(watched)).toEqual({ stdout: expect.stringContaining("Float32Array(8)"), code: 0 });
    expect(watched.stdout).toBe(alone.stdout);
    expect(watched.report.warnings).toEqual([expect.stringMatching(`onnxruntime-node is not profiled: .*${how}`)]);
    expect(watched.stderr).toContain("Note: This version of onnxruntime-node is not profiled");
    expect(watched.stderr).not.toContain("No problems found");
    expect(watched.sections).not.toHaveProperty(["run (tiny)"]);
    expect(watched.job.models.flatMap(({ runs }) => runs ?? [])).toEqual([]);
  });
});
