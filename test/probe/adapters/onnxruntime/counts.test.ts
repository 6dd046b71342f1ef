import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { describeOnnx, OCR_MODELS, ORT_PACKAGES } from "../../../support/onnx.js";
import { describeWith } from "../../../support/tools.js";
import { graph, int64s, node, scalar, sizeOf } from "./models.js";
import { describeWebGpu, lightModels, profilesOf, webGpuEnv } from "./support.js";

const countsOf = ({ error, params, macs, flops, uncounted }) => error ?? { params, macs, flops, uncounted };
const exactly = ({ params, macs }) => ({ params, macs, flops: 2 * macs, uncounted: [] });
const kernelsOf = ({ ops }) => ops.byKernel.map(({ kernel }) => kernel);

/** Each case has its own `params` and `macs`. */
async function expectCounts(ortPackage, cases, env = {}) {
  const profiles = await profilesOf(ortPackage, cases, env);
  expect(profiles.map(countsOf)).toEqual(cases.map(exactly));
  return profiles;
}

const withOptions = (cases, ...options) =>
  options.flatMap((sessionOptions) => cases.map((each) => ({ ...each, sessionOptions })));
const atBothEnds = (cases) => withOptions(cases, {}, { graphOptimizationLevel: "disabled" });

// The expected values of the real models are from the shape inference and the evaluator of Python's onnx.
const TRAINED = [
  { ...OCR_MODELS.classifier, params: 133_664, macs: 16_315_376 },
  { ...OCR_MODELS.detector, params: 1_171_841, macs: 575_567_744 },
].map((each) => ({ ...each, inputs: { x: each.shape } }));

const [B, S, HEADS, HEAD] = [2, 5, 4, 16];
const D = HEADS * HEAD;
const int32s = (...values) => ({ type: "int32", dims: [values.length], values });

/** Each of B × S rows meets a K × N matrix, whose weights are packed two to a byte, in blocks of 32 with one scale. */
const matMulNBits = (K, N) => ({
  nodes: [node("ms.MatMulNBits", "x,w,scales", "y", { K, N, bits: 4, block_size: 32 })],
  inputs: { x: [B, S, K] },
  weights: { w: { type: "uint8", dims: [N, K / 32, 16] }, scales: [(N * K) / 32] },
  params: K * N,
  macs: B * S * K * N,
});

/** Three projections of B × S rows; then in each head S × T scores of `key` terms, and S × `value` sums of T terms. */
function attention({ input = D, key = HEAD, value = HEAD, past = 0 }) {
  const [width, T] = [HEADS * (2 * key + value), past + S];
  const sizes = key === value ? {} : { qkv_hidden_sizes: [HEADS * key, HEADS * key, HEADS * value] };
  return {
    nodes: [
      node("ms.Attention", past ? "x,w,b,,past" : "x,w,b", past ? "y,present" : "y", { num_heads: HEADS, ...sizes }),
    ],
    inputs: { x: [B, S, input], ...(past && { past: [2, B, HEADS, past, key] }) },
    weights: { w: [input, width], b: [width] },
    outputs: { y: {}, ...(past && { present: {} }) },
    params: (input + 1) * width,
    macs: B * S * input * width + B * HEADS * (S * T * key + S * value * T),
  };
}

/** Every query head meets T keys and T values, however few heads those have. */
function groupQueryAttention({ queries, past, room = past, isPacked = false }) {
  const [kvHeads, T] = [2, past + queries];
  const [kv, cache] = [
    [1, queries, kvHeads * HEAD],
    [1, kvHeads, room, HEAD],
  ];
  const heads = { num_heads: HEADS, kv_num_heads: kvHeads };
  return {
    nodes: [node("ms.GroupQueryAttention", `q,${isPacked ? "," : "k,v"},pk,pv,last,total`, "y,nk,nv", heads)],
    inputs: {
      ...(isPacked ? { q: [1, queries, D + 2 * kvHeads * HEAD] } : { q: [1, queries, D], k: kv, v: kv }),
      ...{ pk: cache, pv: cache, last: int32s(T - 1), total: int32s(T) },
    },
    outputs: { y: {}, nk: {}, nv: {} },
    params: 0,
    macs: HEADS * (queries * T * HEAD + queries * HEAD * T),
  };
}

/** Counted position by position, with no formula for the output's size. */
function convolution({ groups, depth, filters, window, stride, side, isTransposed }) {
  let positions = 0;
  for (let at = 0; isTransposed ? at < side : at + window <= side; at += isTransposed ? 1 : stride) positions++;
  const w = isTransposed ? [groups * depth, filters, window, window] : [groups * filters, depth, window, window];
  const attributes = { group: groups, strides: [stride, stride] };
  return {
    nodes: [node(isTransposed ? "ConvTranspose" : "Conv", "x,w,b", "c", attributes), node("Relu", "c", "y")],
    inputs: { x: [2, groups * depth, side, side] },
    weights: { w, b: [groups * filters] },
    params: sizeOf(w) + groups * filters,
    macs: 2 * positions ** 2 * groups * filters * depth * window ** 2,
  };
}

const between = (min, max) => fc.integer({ min, max });
const CONVOLUTIONS = fc
  .sample(
    fc.record({
      groups: fc.constantFrom(1, 1, 3, 20),
      depth: fc.constantFrom(1, 3, 16, 20),
      filters: fc.constantFrom(1, 5, 16, 24),
      window: between(1, 3),
      stride: between(1, 2),
      side: between(3, 6),
      isTransposed: fc.boolean(),
    }),
    { seed: 18, numRuns: 40 },
  )
  .map(convolution);

const one = (op, inputs, weights, macs, attributes = {}) => ({
  nodes: [node(op, Object.keys({ ...inputs, ...weights }).join(), "y", attributes)],
  inputs,
  weights,
  params: Object.values(weights).reduce((total, dims) => total + sizeOf(dims), 0),
  macs,
});

const transposed = (perm, x, w, macs) => ({
  nodes: [node("Transpose", "x", "t", { perm }), node("MatMul", "t,w", "y")],
  inputs: { x, w },
  params: 0,
  macs,
});

const PRODUCTS = [
  one("MatMul", { x: [2, 1, 3, 7] }, { w: [5, 7, 11] }, 2 * 5 * 3 * 7 * 11),
  one("MatMul", { x: [7] }, { w: [7, 11] }, 7 * 11),
  one("MatMul", { x: [3, 7] }, { w: [7] }, 3 * 7),
  // The filter is an input, and has the shape of the output.
  one("Conv", { x: [1, 1, 5, 5], w: [1, 1, 3, 3] }, {}, 9 * 9),
  one("Gemm", { x: [7, 3] }, { w: [11, 7], b: [11] }, 3 * 7 * 11, { transA: 1, transB: 1 }),
  one("Einsum", { a: [2, 3, 7], b: [2, 7, 11] }, {}, 2 * 3 * 7 * 11, { equation: "bij,bjk->bik" }),
  one("Einsum", { a: [3, 7], b: [7, 11] }, {}, 3 * 7 * 11, { equation: "ij,jk" }),
  // Each of 6 steps takes 3 rows through four gates, in two directions.
  one("LSTM", { x: [6, 3, 7] }, { w: [2, 20, 7], r: [2, 20, 5] }, 6 * 3 * 2 * 20 * (7 + 5), {
    hidden_size: 5,
    direction: "bidirectional",
  }),
  one("GRU", { x: [6, 3, 7] }, { w: [1, 15, 7], r: [1, 15, 5] }, 6 * 3 * 15 * (7 + 5), { hidden_size: 5 }),
  one("ms.MultiHeadAttention", { q: [B, S, D], k: [B, 9, D], v: [B, 9, 2 * D] }, {}, B * S * 9 * 3 * D, {
    num_heads: HEADS,
  }),
  // The runtime fuses each of these into one FusedMatMul.
  transposed([0, 2, 1], [2, 7, 3], [2, 7, 11], 2 * 3 * 7 * 11),
  transposed([1, 0, 2], [3, 2, 7], [2, 7, 11], 2 * 3 * 7 * 11),
  transposed([1, 2, 0], [7, 2, 3], [2, 7, 11], 2 * 3 * 7 * 11),
  transposed([1, 2, 0], [2, 2, 3], [2, 2, 11], 2 * 3 * 2 * 11),
];

const SCALES = { s: scalar("float32", 0.1), z: scalar("uint8", 0), zw: scalar("int8", 0) };
const quantized = (op, x, w, macs) => ({
  nodes: [
    node("QuantizeLinear", "x,s,z", "xq"),
    node("DequantizeLinear", "xq,s,z", "xf"),
    node("DequantizeLinear", "w,s,zw", "wf"),
    node(op, "xf,wf", "p"),
    node("QuantizeLinear", "p,s,z", "pq"),
    node("DequantizeLinear", "pq,s,z", "y"),
  ],
  inputs: { x },
  weights: { w: { type: "int8", dims: w }, ...SCALES },
  params: sizeOf(w),
  macs,
});

const branch = (weight, weights = {}) =>
  graph({ nodes: [node("MatMul", `a,${weight}`, "out")], weights, outputs: { out: {} } });
const conditional = (isTrue) => ({
  nodes: [
    node("MatMul", "x,w", "a"),
    node("If", "c", "y", { then_branch: branch("own", { own: [8, 16] }), else_branch: branch("outer") }),
  ],
  inputs: { x: [2, 4], c: scalar("bool", Number(isTrue)) },
  weights: { w: [4, 8], outer: [8, 32] },
  params: 4 * 8 + 8 * 16 + 8 * 32,
  macs: 2 * 4 * 8 + 2 * 8 * (isTrue ? 16 : 32),
});

const FLAG = { type: "bool", dims: [] };
const LOOP = {
  nodes: [
    node("Loop", "times,,x", "y", {
      name: "loop",
      body: graph({
        nodes: [node("Identity", "goOn", "still"), node("MatMul", "h,w", "next", { name: "step" })],
        inputs: { index: { type: "int64", dims: [] }, goOn: FLAG, h: [64, 128] },
        outputs: { still: FLAG, next: [64, 128] },
      }),
    }),
  ],
  inputs: { x: [64, 128] },
  weights: { w: [128, 128], times: scalar("int64", 7) },
  params: 128 * 128,
  macs: 7 * 64 * 128 * 128,
};

describeOnnx("profileOnnx counts", () => {
  describe.each(ORT_PACKAGES)("on %s", (ort) => {
    test("two trained models exactly, by path and as bytes, optimized or not", async () => {
      await expectCounts(ort, [...atBothEnds(TRAINED), { ...TRAINED[0], asBytes: true }]);
    });

    describeWith("conda-forge's onnx", lightModels, "ResNet-50 and SqueezeNet", () => {
      test("exactly", async () => {
        const image = [1, 3, 224, 224];
        await expectCounts(ort, [
          {
            path: join(lightModels, "light_resnet50.onnx"),
            inputs: { "gpu_0/data_0": image },
            params: 25_610_153,
            macs: 4_089_184_256,
          },
          {
            path: join(lightModels, "light_squeezenet.onnx"),
            inputs: { data_0: image },
            params: 1_235_496,
            macs: 349_151_936,
          },
        ]);
      });
    });

    test("MatMulNBits by its closed form", async () => {
      const [profile] = await expectCounts(ort, [matMulNBits(64, 48), matMulNBits(96, 8)]);
      expect(kernelsOf(profile)).toEqual(["MatMulNBits"]);
    });

    test("Attention by its closed form", async () => {
      const cases = [{}, { input: 40 }, { key: 8, value: 24 }, { past: 7 }].map(attention);
      expect(cases[0].macs).toBe(3 * B * S * D * D + 2 * B * S * S * D);
      await expectCounts(ort, cases);
    });

    test("GroupQueryAttention by its closed form, for a prompt and for one token", async () => {
      const cases = [
        { queries: 6, past: 0 },
        { queries: 1, past: 9 },
        { queries: 1, past: 9, isPacked: true },
      ];
      await expectCounts(ort, cases.map(groupQueryAttention));
    });

    test("convolutions of any grouping, without the channels that the runtime adds", async () => {
      await expectCounts(ort, atBothEnds(CONVOLUTIONS));
    });

    test("products that broadcast, transpose or recur", async () => {
      const profiles = await expectCounts(ort, atBothEnds(PRODUCTS));
      expect(profiles.flatMap(kernelsOf)).toContain("FusedMatMul");
    });

    test("a quantized model as its original", async () => {
      const cases = [
        quantized("Conv", [1, 4, 6, 6], [8, 4, 3, 3], 16 * 8 * 4 * 9),
        quantized("MatMul", [3, 7], [7, 11], 231),
      ];
      const profiles = await expectCounts(ort, atBothEnds(cases));
      expect(profiles.flatMap(kernelsOf)).toEqual(expect.arrayContaining(["QLinearConv", "QLinearMatMul"]));
    });

    test("the branch that ran and each turn of a loop, and their time once", async () => {
      const [, , { ops }] = await expectCounts(ort, [conditional(true), conditional(false), LOOP]);
      expect(ops.byLayer.find(({ layer }) => layer === "step")).toMatchObject({ calls: 7, provider: "cpu" });
      expect(ops.seconds + ops.remainderSeconds).toBeCloseTo(ops.wallSeconds, 9);
    });

    test("weights that are in another file, and a shared weight once", async () => {
      const w = [32, 32];
      const nodes = [node("MatMul", "x,w", "a"), node("MatMul", "a,w", "y")];
      const weights = { w: { dims: w, file: "weights.bin" } };
      await expectCounts(ort, [
        { nodes, inputs: { x: [3, 32] }, weights, files: { "weights.bin": w }, params: 1024, macs: 6 * 1024 },
      ]);
    });

    test("nothing for an op with no formula, or for a cache whose fill is unknown, and lists those", async () => {
      const [topK, buffered] = await profilesOf(ort, [
        {
          nodes: [node("MatMul", "x,w", "a"), node("TopK", "a,k", "y,at")],
          inputs: { x: [2, 4] },
          weights: { w: [4, 8], k: int64s(2) },
        },
        groupQueryAttention({ queries: 1, past: 9, room: 64 }),
      ]);
      expect(topK).toMatchObject({ params: 32, macs: 64, uncounted: [{ kernel: "TopK", calls: 1 }] });
      expect(topK.ops.byKernel.find(({ kernel }) => kernel === "TopK").flops).toBeNull();
      expect(topK.table).toMatch(/At least 128 FLOPs.*Uncounted, for lack of a formula: TopK \(1 call\)/s);
      expect(buffered.uncounted).toEqual([{ kernel: "GroupQueryAttention", calls: 1 }]);
    });
  });
});

describeWebGpu("on WebGPU, whose layout has the channels last", () => {
  test("the counts are the same, and the times are the device's", async () => {
    const cases = [...CONVOLUTIONS.slice(0, 8), matMulNBits(64, 48), attention({})];
    const profiles = await expectCounts(
      ORT_PACKAGES[0],
      withOptions(cases, { executionProviders: ["webgpu"] }),
      webGpuEnv(),
    );
    for (const { ops } of profiles) {
      expect(ops).toMatchObject({ timing: "device", timingReason: null, flops: { onGpu: true } });
      expect(ops.byKernel.find(({ flops }) => flops > 0).provider).toBe("webgpu");
    }
  });
});
