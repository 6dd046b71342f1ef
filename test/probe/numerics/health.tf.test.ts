import { readFileSync } from "node:fs";
import fc from "fast-check";
import { captureGradients, healthStats, mergeHealthStats, toMetrics } from "tensorglass";
import { expect, test, vi } from "vitest";
import { describeTf, leavingNoTensor, smallData, smallModel, tf } from "../../support/tf.js";
import { describeWithShared } from "../../support/tools.js";

describeTf("healthStats", () => {
  describeWithShared("reference/pytorch-values.json", "beside PyTorch", (file) => {
    test("is equal within 1e-6", () => {
      for (const { tensors, expected } of JSON.parse(readFileSync(file, "utf8")).health) {
        const params = tensors.map(({ values, trainable }) => tf.variable(tf.tensor1d(values), trainable));
        const grads = tensors.map(({ grad }) => grad && tf.tensor1d(grad));
        const metrics = leavingNoTensor(() => toMetrics(healthStats({ params, grads }), "eval_"));
        for (const [key, value] of Object.entries(expected))
          expect(Math.abs(metrics[key] / value - 1), key).toBeLessThan(1e-6);
      }
    });
  });

  test("shows each tensor, so that a dead one stands out", () => {
    const { grads, params } = healthStats({ grads: { live: tf.tensor([[3, -4]]), dead: new Float32Array(6) } });
    expect(grads).toMatchObject({ count: 8, maxAbs: 4, meanAbs: 7 / 8, mean: -1 / 8, l2Norm: 5, zeroShare: 0.75 });
    expect(grads.tensors).toMatchObject([
      { name: "live", shape: [1, 2], zeroShare: 0 },
      { name: "dead", zeroShare: 1, l2Norm: 0 },
    ]);
    expect(params).toMatchObject({ count: 0, maxAbs: null, mean: null });
  });

  test("hides no NaN, wherever it lies", () => {
    for (const index of [0, 7, 4095, 4096, 9999]) {
      const values = new Float32Array(10_000).fill(1).with(index, Number.NaN).with(5000, Number.NEGATIVE_INFINITY);
      const { params } = healthStats({ params: [new Float32Array([9]), values] });
      expect(params).toMatchObject({ nan: 1, inf: 1, maxAbs: Number.NaN, mean: Number.NaN, meanAbs: Number.NaN });
    }
  });

  test("gives the range and the mean of the finite values, also when merged", () => {
    const value = fc.oneof(fc.integer({ min: -999, max: 999 }), fc.constantFrom(Number.NaN, Infinity, -Infinity));
    const arrays = fc.array(fc.oneof(fc.array(value), fc.array(fc.integer({ min: -9, max: 9 }), { minLength: 40 })));
    fc.assert(
      fc.property(arrays, (lists) => {
        const { params } = mergeHealthStats(lists.map((list) => healthStats({ params: [Float32Array.from(list)] })));
        const finite = lists.flat().filter(Number.isFinite);
        const mean = expect.closeTo(finite.reduce((a, b) => a + b, 0) / finite.length, 9);
        expect([params.finiteMin, params.finiteMax, params.finiteMean]).toEqual(
          finite.length > 0 ? [Math.min(...finite), Math.max(...finite), mean] : [null, null, null],
        );
      }),
      { seed: 15 },
    );
  });

  test("takes a model's trainable weights", () => {
    const model = smallModel();
    model.layers[0].trainable = false;
    expect(healthStats({ params: model }).params.tensors.map((each) => each.shape)).toEqual([[6, 3], [3]]);
  });

  test("merges to what one process would get, for every kind of array", () => {
    const kinds = fc.constantFrom(Float32Array, Float64Array, Int32Array, Int16Array);
    const shards = fc.array(fc.array(fc.integer({ min: -999, max: 999 }), { maxLength: 40 }), { minLength: 1 });
    const property = fc.property(kinds, shards, (Kind, lists) => {
      const merged = mergeHealthStats(lists.map((list) => healthStats({ grads: { w: Kind.from(list) } }))).grads;
      const all = lists.flat();
      fc.pre(all.length > 0);
      expect(merged).toMatchObject({
        maxAbs: Math.max(...all.map(Math.abs)),
        mean: all.reduce((a, b) => a + b) / all.length,
        l2Norm: Math.sqrt(all.reduce((a, b) => a + b * b, 0)),
        zeros: all.filter((value) => value === 0).length,
        tensors: [{ name: "w", count: all.length }],
      });
    });
    fc.assert(property, { seed: 6 });
  });

  test("on a GPU fetches only scalars, unless they show a NaN", () => {
    const x = tf.tidy(() => tf.randomNormal([200, 200], 0, 1, "float32", 1).relu());
    const broken = tf.tidy(() => x.div(x));
    const [host, hostBroken] = [x, broken].map((tensor) => healthStats({ params: [tensor] }).params);
    const backend = tf.backend();
    backend.isUsingGpuDevice = true;
    try {
      using reads = vi.spyOn(backend, "readSync");
      const device = leavingNoTensor(() => healthStats({ params: [x] }).params);
      // The pure backend's own kernels read through readSync too, so look at the last read.
      expect(reads.mock.results.at(-1).value).toHaveLength(6);
      for (const key of ["mean", "meanAbs", "l2Norm", "maxAbs", "finiteMax", "finiteMean", "zeros"])
        expect(device[key] / host[key]).toBeCloseTo(1, 5);
      expect(healthStats({ params: [broken] }).params.nan).toBe(hostBroken.nan);
    } finally {
      backend.isUsingGpuDevice = false;
    }
  });

  test("names a disposed gradient and the way to get it, and anything that is no tensor", () => {
    const gone = tf.ones([1]);
    gone.dispose();
    expect(() => healthStats({ grads: { w: gone } })).toThrow(/grads\["w"\].* disposed.*captureGradients/);
    expect(() => healthStats({ params: [[1, 2]] })).toThrow(/params\["0"\].* a tensor of numbers or a typed array/);
  });
});

describeTf("captureGradients", () => {
  test("gives the gradients of the next step alone, and then leaves the optimizer as it was", () => {
    const w = tf.variable(tf.tensor([3, -4]));
    const optimizer = tf.train.sgd(0.25);
    const step = () => optimizer.minimize(() => w.square().sum());
    using capture = captureGradients(optimizer);
    expect(capture.stats).toBeNull();
    leavingNoTensor(step);
    step();
    expect(capture.stats).toMatchObject({ params: { l2Norm: 5 }, grads: { l2Norm: 10, tensors: [{ name: w.name }] } });
    expect(Object.hasOwn(optimizer, "applyGradients")).toBe(false);
  });

  test("works through a model's trainOnBatch", async () => {
    const [model, { xs, ys }] = [smallModel(), smallData()];
    const { grads } = tf.variableGrads(() => tf.losses.meanSquaredError(ys, model.apply(xs)));
    using capture = captureGradients(model);
    await model.trainOnBatch(xs, ys);
    expect(capture.stats.grads.l2Norm).toBeCloseTo(healthStats({ grads }).grads.l2Norm, 5);
    expect(capture.stats.grads.count).toBe(51);
  });
});
