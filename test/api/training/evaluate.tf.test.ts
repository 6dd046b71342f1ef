import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { captureGradients, computeMetrics, toMetrics } from "tensorglass";
import { expect, test } from "vitest";
import { describeTf, smallData, smallModel, tf } from "../../support/tf.js";
import { describeWithShared } from "../../support/tools.js";

const over = (...batches) => computeMetrics({ batches, evaluate: (batch) => batch });

describeWithShared("reference/pytorch-values.json", "evaluation losses", (file) => {
  test("equal PyTorch's", async () => {
    for (const { batches, expected } of JSON.parse(readFileSync(file, "utf8")).evalLoss) {
      const metrics = await computeMetrics({ batches, evaluate: ({ loss, source }) => ({ loss, sources: source }) });
      expect(metrics).toEqual({ ...expected, eval_runtime: expect.any(Number) });
    }
  });
});

describeTf("computeMetrics", () => {
  test("gives the weighted mean over all samples, in total and by source, however they are batched", async () => {
    const sample = fc.record({
      loss: fc.double({ min: 0, max: 20, noNaN: true }),
      source: fc.constantFrom("a", "b c", "__proto__"),
      weight: fc.integer({ min: 1, max: 99 }),
    });
    const mean = (samples) =>
      samples.reduce((sum, each) => sum + each.loss * each.weight, 0) /
      samples.reduce((sum, each) => sum + each.weight, 0);
    const property = fc.asyncProperty(
      fc.array(fc.array(sample, { minLength: 1 }), { minLength: 1 }),
      async (batches) => {
        const field = (batch, key) => batch.map((each) => each[key]);
        const evaluate = (batch) => ({
          loss: field(batch, "loss"),
          sources: field(batch, "source"),
          weights: field(batch, "weight"),
        });
        const metrics = await computeMetrics({ batches, evaluate });
        const all = batches.flat();
        expect(metrics.eval_total_loss).toBeCloseTo(mean(all), 10);
        for (const { source } of all)
          expect(metrics[`eval_${source}_loss`]).toBeCloseTo(mean(all.filter((each) => each.source === source)), 10);
      },
    );
    await fc.assert(property, { seed: 5, numRuns: 50 });
  });

  test("averages further numbers as it does the loss, and names what has no mean", async () => {
    const warnings = [];
    const batches = [
      {
        loss: 1,
        sources: ["a", "a", "b"],
        accuracy: [1, 0, 1],
        top5: 1,
        logits: [1, 2, 3, 4, 5, 6],
        id: "x",
        sometimes: 1,
      },
      { loss: 1, sources: ["b"], accuracy: tf.tensor1d([0], "bool"), top5: tf.scalar(0), sometimes: [1, 2] },
    ];
    const logger = { info() {}, warn: (line) => warnings.push(line), error() {} };
    const { eval_runtime: _, ...means } = await computeMetrics({ batches, evaluate: (batch) => batch, logger });
    expect(means).toEqual({
      ...{ eval_total_loss: 1, eval_a_loss: 1, eval_b_loss: 1 },
      ...{ eval_total_accuracy: 0.5, eval_a_accuracy: 0.5, eval_b_accuracy: 0.5 },
      ...{ eval_total_top5: 0.75, eval_a_top5: 1, eval_b_top5: 0.5 },
    });
    expect(warnings).toEqual([expect.stringContaining("no mean of 'logits', 'id', 'sometimes'")]);
  });

  test("weighs a batch's mean by its size, or by its total weight", async () => {
    expect((await over({ loss: 1, sources: ["a", "a", "a"] }, { loss: 5, sources: ["a"] })).eval_total_loss).toBe(2);
    expect((await over({ loss: 1, sources: "a", size: 3 }, { loss: 5, size: 1 })).eval_total_loss).toBe(2);
    expect((await over({ loss: 1, weights: 30 }, { loss: 5, weights: 10 })).eval_total_loss).toBe(2);
    expect((await over({ loss: [2, Number.NaN], weights: [4, 0] })).eval_total_loss).toBe(2);
    expect((await over({ loss: [2, Number.NaN] })).eval_total_loss).toBeNaN();
  });

  test('keeps a source named "total" apart from the total', async () => {
    expect(toMetrics(await over({ loss: [1, 2, 6], sources: ["total", "source_total", "x"] }))).toMatchObject({
      eval_total_loss: 3,
      eval_source_total_loss: 1,
      eval_source_source_total_loss: 2,
    });
  });

  test("gives null for no batches", async () => expect((await over()).eval_total_loss).toBeNull());

  test.each([
    [{ loss: [1, 2], sources: ["a", "b", "c"] }, /number of the losses.*batch 0 must be 3/],
    [{ loss: 1 }, /nothing tells the size of batch 0/],
    [{ loss: "1", sources: ["a"] }, /the loss .* must be a number/],
    [{ loss: [1], weights: [-1] }, /not negative/],
    [{ loss: [1], sources: [7] }, /the sources .* must be a string/],
    [undefined, /must be \{ loss, sources \}/],
  ])("explains %j", (result, message) => expect(over(result)).rejects.toThrow(message));

  test("leaves no tensor behind, and disposes none of the user's", async () => {
    const own = tf.tensor([1, 3]);
    async function* later() {
      yield* [own, own];
    }
    const cases = [
      [[own, own], (batch) => ({ loss: batch.square().sqrt() })],
      [[own], (batch) => ({ loss: batch })],
      [later(), async (batch) => ({ loss: batch.mul(1).mean(), size: await sleep(1, 2) })],
      [later(), async (batch) => ({ size: await sleep(1, 2), loss: batch.mean() })],
      [tf.data.array([1, 3, 1, 3]).batch(3), (batch) => ({ loss: batch.mul(1) })],
      [tf.data.generator(() => [own].values()), (batch) => ({ loss: batch })],
    ];
    const before = tf.memory().numTensors;
    for (const [batches, evaluate] of cases) {
      expect((await computeMetrics({ batches, evaluate })).eval_total_loss).toBe(2);
      expect(tf.memory().numTensors).toBe(before);
    }
    await expect(
      computeMetrics({ batches: cases[4][0], evaluate: (batch) => batch.square().matMul(own) }),
    ).rejects.toThrow();
    expect(tf.memory().numTensors).toBe(before);
  });

  test("adds the six health keys, with null for gradients that nobody kept", async () => {
    const given = { batches: [0], evaluate: () => ({ loss: [1] }), collectHealthStats: true };
    expect(await computeMetrics({ ...given, model: [new Float32Array([1, -3])] })).toEqual({
      eval_total_loss: 1,
      eval_runtime: expect.any(Number),
      eval_max_abs_param: 3,
      eval_avg_abs_param: 2,
      eval_avg_param: -1,
      eval_max_abs_grad: null,
      eval_avg_abs_grad: null,
      eval_avg_grad: null,
    });
    const model = smallModel();
    using grads = captureGradients(model);
    await model.trainOnBatch(...Object.values(smallData()));
    expect((await computeMetrics({ ...given, model, grads })).eval_max_abs_grad).toBe(grads.stats.grads.maxAbs);
  });
});
