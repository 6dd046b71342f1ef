import { expect, test } from "vitest";
import { onnxProfileOf } from "../../../../src/probe/model/onnx-ops.js";
import { ORT_PACKAGES } from "../../../support/onnx.js";
import { int64s, node, scalar } from "./models.js";
import { describeWebGpu, jobOf, profilesOf, runWithOps, webGpuEnv } from "./support.js";

const [ort] = ORT_PACKAGES;
const [ROWS, COLUMNS] = [32, 64];
const ON_WEBGPU = { executionProviders: ["webgpu"], logSeverityLevel: 3 };

/** `middle` turns a into b. The nodes that work out y's shape are on the CPU by design. */
const modelWith = (...middle) => ({
  nodes: [
    node("Neg", "x", "a", { name: "before" }),
    ...middle,
    node("Shape", "x", "shape", { name: "shape" }),
    node("Gather", "shape,order", "turned", { name: "turn" }),
    node("Reshape", "b,turned", "c", { name: "reshape" }),
    node("Neg", "c", "y", { name: "after" }),
  ],
  inputs: { x: ["n", COLUMNS] },
  weights: { order: int64s(1, 0), one: scalar("float32", 1) },
});

/** WebGPU has no Softsign. */
const softsign = (from, to, name) => [node("Softsign", from, to, { name })];
/** The same function, as the finding advises: a / (1 + |a|). */
const spelledOut = (from, to, name) => [
  node("Abs", from, `${to} size`, { name: `${name} abs` }),
  node("Add", `${to} size,one`, `${to} divisor`, { name: `${name} add` }),
  node("Div", `${from},${to} divisor`, to, { name }),
];
const [FAULTY, FIXED] = [softsign, spelledOut].map((make) => modelWith(...make("a", "b", "activation")));

/** So many that they outweigh the rest of a run, however the machine is loaded. */
const LAYERS = 200;
const layersOf = (make) =>
  modelWith(
    ...Array.from({ length: LAYERS }).flatMap((_, i) =>
      make(i === 0 ? "a" : `h${i}`, i === LAYERS - 1 ? "b" : `h${i + 1}`, `layer ${i}`),
    ),
  );

const runOf = (net, options = ON_WEBGPU, count = 11, flags = ["--ops", "10"]) =>
  runWithOps(
    jobOf(
      ort,
      { net },
      `const session = await ort.InferenceSession.create("net.onnx", ${JSON.stringify(options)});
      for (let n = 0; n < ${count}; n++) console.log((await session.run({ x: ones(${ROWS}, ${COLUMNS}) })).y.data[7]);`,
    ),
    webGpuEnv(),
    flags,
  );

describeWebGpu("cpuFallback, on WebGPU", () => {
  test("names the nodes and their copies, and goes once the op is replaced", async () => {
    const faulty = await runOf(layersOf(softsign));
    const finding = faulty.report.findings.find(({ kind }) => kind === "cpuFallback");
    expect(finding.title).toMatch(/^net falls back from webgpu to the CPU for \d+% of each run$/);
    // 32 × 64 floats go to the host and back.
    expect(finding.evidence).toMatch(
      /200 nodes took .* on the CPU: "layer \d+" \(Softsign, .* and 197 more\. Copying 16.0 KB /,
    );
    expect(finding.advice).toContain("Softsign");

    const fixed = await runOf(layersOf(spelledOut));
    for (const { stdout } of [faulty, fixed]) expect(Number.parseFloat(stdout)).toBeCloseTo(1 / (1 + LAYERS), 6);
    expect(fixed.kinds).not.toContain("cpuFallback");
    const providers = Object.fromEntries(fixed.job.ops.map(({ layer, provider }) => [layer, provider]));
    expect(providers).toMatchObject({ turn: "cpu", "layer 0": "webgpu" });
  });

  test("is not ruled out by a run that did not look", async () => {
    const { report } = await runOf(FAULTY, ON_WEBGPU, 3, []);
    const checked = await runOf(FIXED);
    const doubts = [report, checked.report].map(({ unseen }) => unseen.some((each) => each.includes("run --ops")));
    expect(doubts).toEqual([true, false]);
  });

  test("is not raised for a model that asked for the CPU", async () => {
    const { job, kinds } = await runOf(FAULTY, {});
    expect(job.ops).toContainEqual(expect.objectContaining({ kernel: "Softsign", provider: "cpu" }));
    expect(kinds).not.toContain("cpuFallback");
  });

  test("does not blame the copies for the compiling of a first run", async () => {
    const { job, kinds } = await runOf(FAULTY, ON_WEBGPU, 1);
    expect(job.ops).toContainEqual(expect.objectContaining({ kernel: "MemcpyToHost", phase: "warm-up" }));
    expect(kinds).not.toContain("cpuFallback");
  });

  test("profileOnnx gives the same, and keeps the GPU's own time out of the copies", async () => {
    const behindProduct = {
      nodes: [node("MatMul", "x,w", "a", { name: "product" }), node("Softsign", "a", "y", { name: "activation" })],
      inputs: { x: [64, 2048] },
      weights: { w: [2048, 64] },
    };
    const sized = [FAULTY, FIXED].map((model) => ({ ...model, inputs: { x: [ROWS, COLUMNS] } }));
    const cases = [...sized, behindProduct].map((model) => ({ ...model, sessionOptions: ON_WEBGPU }));
    const [faulty, fixed, { ops, cpuFallback }] = await profilesOf(ort, cases, webGpuEnv());
    expect(faulty.cpuFallback).toMatchObject({
      provider: "webgpu",
      nodes: [{ name: "activation", kernel: "Softsign" }],
      copyBytes: 2 * 4 * ROWS * COLUMNS,
      copyReason: null,
    });
    expect(faulty.table).toMatch(/Fell back from webgpu to the CPU: activation \(Softsign/);
    expect(fixed.cpuFallback).toBeNull();
    const product = ops.byLayer.find(({ layer }) => layer === "product");
    expect(ops.timing).toBe("device");
    expect(product.seconds + cpuFallback.copySeconds).toBeLessThanOrEqual(ops.wallSeconds);
  });
});

test("where a provider times no kernels, as CUDA's, times are called launches and copies an upper bound", () => {
  const ran = (op, provider, role, seconds) => ({
    ...{ name: op, op, provider, role, seconds },
    ...{ onGpu: provider !== "cpu", clock: "host", inputs: [], outputBytes: 8, cost: {} },
  });
  const nodes = [
    ran("Neg", "cuda", "compute", 1),
    ran("MemcpyToHost", "cuda", "copy", 5),
    ran("Softsign", "cpu", "compute", 2),
  ];
  const { ops, cpuFallback } = onnxProfileOf({
    params: 0,
    accelerator: "cuda",
    isWarm: true,
    runs: [{ seconds: 9, nodes }],
  });
  expect(ops).toMatchObject({ timing: "host", timingReason: expect.stringContaining("launch"), remainderSeconds: 1 });
  expect(cpuFallback).toMatchObject({ copySeconds: 5, copyReason: expect.stringContaining("waits for the kernels") });
});
