import { readFileSync } from "node:fs";
import fc from "fast-check";
import {
  countFlops,
  countParameters,
  ProfilingUnavailable,
  registerFlopFormula,
  summarizeModel,
  toMetrics,
  toTable,
} from "tensorglass";
import { expect, test } from "vitest";
import { costOf } from "../../../src/probe/adapters/tfjs/kernel-costs.js";
import { describeTf, leavingNoTensor, onNode, tf } from "../../support/tf.js";
import { describeWithShared } from "../../support/tools.js";
import { pretrained, resNet18, vgg16 } from "./networks.js";

const count = (body) => countFlops(() => tf.tidy(() => void body()));
const flops = (body) => count(body).flops;
const withGradients = (op, ...shapes) =>
  count(() => tf.grads((...all) => op(...all).sum())(shapes.map((shape) => tf.ones(shape))));

describeTf("FLOPs", () => {
  describeWithShared("reference/pytorch-values.json", "equal PyTorch's", (path) => {
    const reference = JSON.parse(readFileSync(path, "utf8"));
    test.each(reference.ops)("$op of $x", ({ op, x, w, out, stride = 1, pad = 0, forward, forwardAndBackward }) => {
      const padded = (input) =>
        input.pad([
          [0, 0],
          [pad, pad],
          [pad, pad],
          [0, 0],
        ]); // tfjs-node takes no numeric padding
      const run =
        {
          matMul: (a, b) => tf.matMul(a, b),
          conv2dTranspose: (a, b) => tf.conv2dTranspose(a, b, out, stride, "valid"),
        }[op] ?? ((a, b) => tf[op](padded(a), b, stride, "valid"));
      expect(flops(() => expect(run(tf.ones(x), tf.ones(w)).shape).toEqual(out))).toBe(forward);
      const both = withGradients(run, x, w);
      expect([both.forward.flops, both.flops]).toEqual([forward, forwardAndBackward ?? 3 * forward]);
    });

    // Pure tfjs takes minutes for the arithmetic of these, so its kernels are swapped for ones that only give shapes.
    test.each([resNet18, vgg16].map((build, i) => ({ build, ...reference.models[i] })))(
      "$model",
      ({ build, trainable, forward }) => {
        using _ = onNode ? null : shapesOnly();
        const model = build();
        const summary = leavingNoTensor(() => summarizeModel(model));
        expect(summary.parameters.trainableParams).toBe(trainable);
        expect(summary.flops).toMatchObject({ flops: forward, uncounted: [], inputShapes: [[1, 224, 224, 3]] });
        expect(summary.layers.reduce((sum, layer) => sum + layer.flops, 0)).toBe(forward);
        model.dispose();
      },
    );
  });

  test("a multiply-add is two FLOPs, and both are labelled", () => {
    const result = count(() => tf.matMul(tf.ones([4, 100]), tf.ones([100, 10])));
    expect(toMetrics(result)).toMatchObject({ macs: 4000, flops: 8000, flops_g: 8e-6, flops_library: "tensorglass" });
    expect(toTable(result)).toContain("8,000 FLOPs = 4,000 MACs");
    const conv = tf.layers.conv2d({
      filters: 8,
      kernelSize: 3,
      padding: "same",
      useBias: false,
      inputShape: [32, 32, 3],
    });
    expect(countFlops(tf.sequential({ layers: [conv] }))).toMatchObject({ macs: 221_184, flops: 442_368 });
  });

  test("attention counts, and its softmax is reported apart", () => {
    const [q, k, v] = [0, 1, 2].map(() => tf.ones([1, 12, 64, 64]));
    const result = count(() => tf.matMul(tf.matMul(q, k, false, true).div(8).softmax(), v));
    expect(result).toMatchObject({
      flops: 12_582_912,
      elementwiseOps: 49_152,
      normalizationOps: 49_152,
      uncounted: [],
    });
  });

  test("a fused kernel that calls others counts once", async () => {
    const layers = [
      tf.layers.dense({ inputShape: [32], units: 64, activation: "relu" }),
      tf.layers.dense({ units: 10 }),
    ];
    const model = tf.sequential({ layers });
    model.compile({ optimizer: "sgd", loss: "meanSquaredError" });
    const step = await countFlops(() => model.trainOnBatch(tf.ones([8, 32]), tf.ones([8, 10])));
    expect(step.flops).toBe(2 * 8 * (2 * 32 * 64 + 3 * 64 * 10));
    expect(countFlops(model)).toMatchObject({ macs: 32 * 64 + 64 * 10, elementwiseOps: 64 + 64 + 10 });
  });

  test("products of any shape, transposed or broadcast", () => {
    const size = fc.integer({ min: 1, max: 5 });
    fc.assert(
      fc.property(size, size, size, size, fc.boolean(), fc.boolean(), (batch, m, k, n, ta, tb) => {
        const product = () =>
          tf.matMul(tf.ones(ta ? [batch, k, m] : [batch, m, k]), tf.ones(tb ? [1, n, k] : [1, k, n]), ta, tb);
        expect(flops(product)).toBe(2 * batch * m * k * n);
      }),
      { seed: 4, numRuns: 40 },
    );
  });

  test.each([
    [
      "bij,bjk->bik",
      [
        [2, 3, 4],
        [2, 4, 5],
      ],
      { macs: 120 },
    ],
    [
      "ij,jk->i",
      [
        [3, 4],
        [4, 5],
      ],
      { macs: 12, reductionOps: 20 },
    ],
    ["i,j->ij", [[3], [4]], { macs: 0, elementwiseOps: 12 }],
    ["ij->ji", [[3, 4]], { macs: 0, elementwiseOps: 0, reductionOps: 0 }],
  ])("einsum %s", (equation, shapes, expected) => {
    expect(count(() => tf.einsum(equation, ...shapes.map((shape) => tf.ones(shape))))).toMatchObject(expected);
  });

  test.each([
    ["1D", (x, w) => tf.conv1d(x, w, 2, "valid"), [2, 11, 3], [3, 3, 4], 2 * 5 * 4 * 9],
    ["3D", (x, w) => tf.conv3d(x, w, 1, "valid"), [1, 4, 4, 4, 2], [2, 2, 2, 2, 3], 27 * 3 * 16],
    [
      "depthwise with a multiplier",
      (x, w) => tf.depthwiseConv2d(x, w, 1, "same"),
      [1, 6, 6, 3],
      [3, 3, 3, 2],
      36 * 6 * 9,
    ],
    [
      "fused",
      (x, filter) => tf.fused.conv2d({ x, filter, strides: 1, pad: "same" }),
      [1, 6, 6, 3],
      [3, 3, 3, 2],
      36 * 2 * 27,
    ],
    [
      "fused depthwise",
      (x, filter) => tf.fused.depthwiseConv2d({ x, filter, strides: 1, pad: "same" }),
      [1, 6, 6, 3],
      [3, 3, 3, 1],
      36 * 27,
    ],
  ])("a %s convolution, and its two gradients", (_, op, x, w, macs) => {
    expect(withGradients(op, x, w)).toMatchObject({ forward: { macs }, backward: { macs: 2 * macs }, uncounted: [] });
  });

  test("dilated, separable and transposed 3D convolutions", () => {
    const x = tf.ones([1, 9, 9, 2]);
    expect(flops(() => tf.conv2d(x, tf.ones([3, 3, 2, 4]), 1, "valid", "NHWC", 2))).toBe(2 * 25 * 4 * 18);
    expect(flops(() => tf.separableConv2d(x, tf.ones([3, 3, 2, 2]), tf.ones([1, 1, 4, 5]), 1, "same"))).toBe(
      2 * 81 * (36 + 20),
    );
    const up = () =>
      tf.conv3dTranspose(tf.ones([1, 2, 2, 2, 3]), tf.ones([2, 2, 2, 5, 3]), [1, 4, 4, 4, 5], 2, "valid");
    expect(flops(up)).toBe(2 * 24 * 40);
  });

  // Each gate multiplies the input and the state by its own matrix, at every step.
  test.each([
    ["lstm", 4],
    ["gru", 3],
  ])("%s", (kind, gates) => {
    const [steps, features, units] = [7, 5, 6];
    const model = tf.sequential({ layers: [tf.layers[kind]({ units, inputShape: [steps, features] })] });
    const result = countFlops(model, () => tf.ones([3, steps, features]));
    expect(result).toMatchObject({ flops: 2 * 3 * steps * gates * units * (features + units), uncounted: [] });
  });

  test("a transformer block, forward and backward", () => {
    const [b, t, d, heads] = [2, 6, 8, 2];
    const block = (x, wq, wk, wv, wo, up, down) => {
      const split = (w) => x.matMul(w).reshape([b, t, heads, -1]).transpose([0, 2, 1, 3]);
      const mixed = tf.matMul(split(wq), split(wk), false, true).softmax().matMul(split(wv));
      const attended = mixed
        .transpose([0, 2, 1, 3])
        .reshape([b * t, d])
        .matMul(wo)
        .add(x);
      const { mean, variance } = tf.moments(attended, -1, true);
      return attended.sub(mean).mul(variance.add(1e-5).rsqrt()).matMul(up).relu().matMul(down);
    };
    // Four projections of d², a feed-forward of 8d², and two products of t·d, for each token.
    const forward = 2 * b * t * (12 * d * d + 2 * t * d);
    const result = withGradients(block, [b * t, d], [d, d], [d, d], [d, d], [d, d], [d, 4 * d], [4 * d, d]);
    expect(result).toMatchObject({ forward: { flops: forward }, flops: 3 * forward, uncounted: [] });
  });

  test("pretrained models have no uncounted kernel", async () => {
    const layers = await pretrained("mobilenet_v2", tf.loadLayersModel);
    const { parameters, flops: whole, layers: rows } = leavingNoTensor(() => summarizeModel(layers));
    expect(parameters).toMatchObject({ params: 2_619_461, trainableParams: 2_279_365 });
    expect(whole.uncounted).toEqual([]);
    expect(whole.macs / 300e6).toBeCloseTo(1, 1); // the MobileNetV2 paper's 300 million
    expect(rows.reduce((sum, row) => sum + row.flops, 0)).toBe(whole.flops);

    const graph = await pretrained("mobilenet_v2_mid", tf.loadGraphModel);
    expect(countParameters(graph)).toMatchObject({ params: 4_300_775, trainableParams: null });
    expect(leavingNoTensor(() => countFlops(graph))).toMatchObject({ uncounted: [], inputShapes: [[1, 224, 224, 3]] });
  });

  test("every kernel of tfjs is counted, free, or one of those that the docs list as uncounted", () => {
    const docs = readFileSync("docs/reference/model-cost.md", "utf8");
    const listed = /^Built-in kernels with no formula: (.*?)\.$/ms.exec(docs)[1].match(/\w+/g);
    const any = { shape: [1, 1, 1], size: 1, dtype: "float32" };
    const run = {
      inputs: { a: any, x: any, filter: any, 0: any },
      attributes: { equation: "ijk->i", filterSize: 1 },
      outputs: [any],
    };
    const kernels = tf.getKernelsForBackend(tf.getBackend()).map((kernel) => kernel.kernelName);
    expect(kernels.length).toBeGreaterThan(150);
    const uncounted = kernels.filter((name) => costOf({ ...run, name }) === null);
    expect(uncounted.sort()).toEqual(listed.filter((name) => kernels.includes(name)).sort());
  });

  test("a kernel with no formula is listed until one is registered, and a broken formula breaks no op", () => {
    const top = () => tf.topk(tf.ones([10]), 2);
    expect(count(top).uncounted).toEqual([{ kernel: "TopK", calls: 1 }]);
    expect(toTable(count(top))).toMatch(/^At least 0 FLOPs.*Uncounted.*TopK/s);
    for (const broken of [() => 5, () => ({ macs: Number.NaN }), () => ({ flops: 5 }), () => null.x]) {
      using _ = registerFlopFormula("TopK", broken);
      expect(count(top).uncounted).toHaveLength(1);
    }
    using _ = registerFlopFormula("TopK", ({ inputs }) => ({ reduction: inputs.x.size }));
    expect(count(top)).toMatchObject({ reductionOps: 10, uncounted: [] });
  });

  test("the model form takes several inputs, and disposes only those it made", () => {
    const inputs = [tf.input({ shape: [3] }), tf.input({ shape: [null, 2] })];
    const model = tf.model({ inputs, outputs: inputs.map((input) => tf.layers.dense({ units: 4 }).apply(input)) });
    const mine = tf.ones([40, 3]);
    const result = leavingNoTensor(() =>
      countFlops(model, () => [mine, tf.matMul(tf.ones([40, 5, 7]), tf.ones([40, 7, 2]))]),
    );
    expect(toMetrics(result)).toMatchObject({ macs: 40 * (12 + 5 * 8), flops_input_shape: "[40,3] [40,5,2]" });
    expect(mine.isDisposed).toBe(false);
    for (const [factory, reason] of [
      [undefined, /has the shape \[1,\?,2\]\. Pass a function/],
      [() => [tf.ones([1, 9]), tf.ones([1, 1, 2])], /shape/],
      [async () => [], /not a promise/],
    ]) {
      leavingNoTensor(() => expect(() => countFlops(model, factory)).toThrow(ProfilingUnavailable));
      expect(() => countFlops(model, factory)).toThrow(reason);
    }
    expect(() => countFlops({})).toThrow(/a function, a LayersModel or a GraphModel/);
  });

  test("it moves neither a recurrent state nor batch norm's statistics", () => {
    const rnn = tf.layers.lstm({ units: 2, stateful: true, dropout: 0.5, batchInputShape: [2, 3, 4] });
    const model = tf.sequential({ layers: [rnn, tf.layers.batchNormalization()] });
    const state = () => [...rnn.states, ...model.getWeights()].map((tensor) => [...tensor.dataSync()]);
    const before = state();
    leavingNoTensor(() => countFlops(model, () => tf.ones([2, 3, 4])));
    expect(leavingNoTensor(() => countFlops(model)).inputShapes).toEqual([[2, 3, 4]]);
    expect(state()).toEqual(before);
    model.predict(tf.ones([2, 3, 4]));
    expect(state()).not.toEqual(before);
  });
});

function shapesOnly() {
  const convolution = ({ inputs: { x, filter }, attrs: { strides, pad } }) =>
    tf.backend_util.computeConv2DInfo(x.shape, filter.shape, strides, 1, pad).outShape;
  const product = ({ inputs: { a, b } }) => [...a.shape.slice(0, -1), b.shape.at(-1)];
  const shapes = { Conv2D: convolution, FusedConv2D: convolution, _FusedMatMul: product };
  const kernels = Object.keys(shapes).map((name) => [tf.getKernel(name, "cpu"), tf.getKernel(name, "cpu").kernelFunc]);
  for (const [kernel] of kernels) {
    kernel.kernelFunc = (call) => {
      const shape = shapes[kernel.kernelName](call);
      return call.backend.makeTensorInfo(shape, "float32", new Float32Array(tf.util.sizeFromShape(shape)));
    };
  }
  return {
    [Symbol.dispose]() {
      for (const [kernel, kernelFunc] of kernels) kernel.kernelFunc = kernelFunc;
    },
  };
}
