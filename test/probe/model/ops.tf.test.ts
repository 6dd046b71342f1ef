import { countParameters, GpuProfiler, profileOps, summarizeModel, toMetrics, toTable } from "tensorglass";
import { expect, test } from "vitest";
import { silent } from "../../support/logger.js";
import { describeTf, engineIsWrapped, leavingNoTensor, smallData, smallModel, tf } from "../../support/tf.js";

const total = (rows, key) => rows.reduce((sum, row) => sum + row[key], 0);

/** A dense layer used twice, once inside a nested model; then batch norm. */
function sharingModel() {
  const shared = tf.layers.dense({ units: 4, inputShape: [4], name: "shared" });
  const inner = tf.sequential({ layers: [shared, tf.layers.dense({ units: 4, useBias: false, name: "inner" })] });
  const input = tf.input({ shape: [4] });
  const outputs = tf.layers.batchNormalization({ name: "norm" }).apply(inner.apply(shared.apply(input)));
  return { inner, model: tf.model({ inputs: input, outputs }) };
}

describeTf("parameters, ops and layers", () => {
  test("a shared weight counts once; frozen weights and moving statistics are not trainable", () => {
    const { model, inner } = sharingModel();
    expect(countParameters(model)).toMatchObject({
      params: 20 + 16 + 16,
      trainableParams: 44,
      bytes: 208,
      trainableBytes: 176,
    });
    inner.layers[1].trainable = false;
    expect(toMetrics(countParameters(model))).toMatchObject({
      params: 52,
      params_m: 52e-6,
      trainable_params: 28,
      trainable_params_m: 28e-6,
    });
    model.trainable = false;
    expect(countParameters(model)).toMatchObject({ params: 52, trainableParams: 0 });

    const [a, b] = [tf.variable(tf.ones([2, 3])), tf.variable(tf.ones([5]), false)];
    expect(countParameters([a, b, a])).toMatchObject({ params: 11, trainableParams: 6 });
    expect(() => countParameters([a, 5])).toThrow(/a list of variables/);
  });

  test("the summary has the layers of nested models, and a shared layer's calls added up", () => {
    const { model } = sharingModel();
    const summary = leavingNoTensor(() => summarizeModel(model, () => tf.ones([3, 4])));
    expect(summary.layers).toEqual([
      { name: "shared", type: "Dense", calls: 2, outputShapes: [[3, 4]], params: 20, flops: 192, activationBytes: 96 },
      { name: "inner", type: "Dense", calls: 1, outputShapes: [[3, 4]], params: 16, flops: 96, activationBytes: 48 },
      {
        name: "norm",
        type: "BatchNormalization",
        calls: 1,
        outputShapes: [[3, 4]],
        params: 16,
        flops: 0,
        activationBytes: 48,
      },
    ]);
    expect(toTable(summary)).toMatch(/shared ×2 +Dense +\[3,4\] +20 +192 +96 B/);
    expect(model.layers.flatMap((layer) => layer.layers ?? layer).some((layer) => Object.hasOwn(layer, "call"))).toBe(
      false,
    );
  });

  test("each layer has its forward and its backward FLOPs, and every grouping adds up to the total", async () => {
    const model = smallModel();
    const { xs, ys } = smallData(8);
    const ops = await profileOps(() => model.trainOnBatch(xs, ys));
    const flops = (layer, phase) =>
      ops.byLayer.find((row) => row.layer === model.layers[layer].name && row.phase === phase).flops;
    // The first layer's input needs no gradient.
    expect([flops(0, "forward"), flops(0, "backward"), flops(1, "forward"), flops(1, "backward")]).toEqual([
      384, 384, 288, 576,
    ]);
    expect(ops).toMatchObject({ timing: "host", timingReason: null, flops: { flops: 1632 } });
    for (const rows of [ops.byKernel, ops.byShapes, ops.byLayer]) {
      expect(total(rows, "flops")).toBe(1632);
      expect(total(rows, "seconds")).toBeCloseTo(ops.seconds, 9);
      expect(rows.map((row) => row.seconds)).toEqual(rows.map((row) => row.seconds).sort((a, b) => b - a));
    }
    expect(toTable(ops, { by: "layer", sort: "flops", top: 1 })).toMatch(
      /Host time.*\n.*\n\S+ +backward.* 576 .*\n\(remainder\).*\nand \d+ more rows/,
    );
  });

  test("a section gives calls, output bytes and the peak by input shapes, and only while it is open", () => {
    using profiler = new GpuProfiler({ logger: silent });
    const [small, large] = [tf.ones([10]), tf.ones([1000])];
    const base = profiler.census().bytes;
    const section = profiler.section("ops", { ops: true });
    for (const x of [small, large, small]) x.neg().dispose();
    tf.dispose(tf.topk(small));
    section.end();
    small.neg();
    const rows = section.ops().byShapes.toSorted((a, b) => a.outputBytes - b.outputBytes);
    expect(rows).toMatchObject([
      { kernel: "TopK", flops: null, uncountedCalls: 1 },
      { kernel: "Neg", inputShapes: [[10]], calls: 2, outputBytes: 80, peakBytes: base + 40 },
      { kernel: "Neg", inputShapes: [[1000]], calls: 1, outputBytes: 4000, peakBytes: base + 4000 },
    ]);
    expect(profiler.section("plain").ops()).toBeNull();
  });

  test("the engine is restored when the function throws", async () => {
    await expect(profileOps(() => Promise.reject(new Error("mine")))).rejects.toThrow("mine");
    expect(() => profileOps(() => null.x)).toThrow(TypeError);
    expect(engineIsWrapped()).toBe(false);
  });
});
