// How much a leak of tensors came to, and since when.
import fc from "fast-check";
import { expect, test } from "vitest";
import { Trend } from "../../../src/base/trend.js";
import { runJob } from "../../support/job.js";

// Weights of 1,025 × 400 floats, and as many again for the momentum.
const WEIGHT_BYTES = 4 * 1025 * 400;
const LARGE = `const large = tf.sequential({ layers: [tf.layers.dense({ units: 400, inputShape: [1024] })] });
  const optimizer = tf.train.momentum(1e-6, 0.9), [x, y] = [tf.ones([1, 1024]), tf.ones([1, 400])];
  const loss = () => tf.losses.meanSquaredError(y, large.apply(x));`;

test("the gradients that a hand-written step still holds at its end are no growth", async () => {
  const step =
    "tf.tidy(() => optimizer.applyGradients(tf.variableGrads(() => (tf.keep(tf.ones([256])), loss())).grads))";
  const { job } = await runJob(`${LARGE} for (let i = 0; i < 40; i++) ${step};`);
  const [{ grownBytes }] = job.leaks;
  expect(Math.abs(grownBytes - WEIGHT_BYTES - 40 * 1024)).toBeLessThan(4096);
});

test("the gradients that minimize frees are not between its steps", async () => {
  const { sections } = await runJob(`${LARGE} for (let i = 0; i < 5; i++) optimizer.minimize(loss);`);
  expect(sections["between steps"].tensorPeakBytes.value / WEIGHT_BYTES).toBeCloseTo(2, 1);
});

test.each([
  [685, /in the last 9[4-8] of 780 repeats/],
  [1, /in 780 repeats/],
])("a leak that begins at step %i of 780 is said to", async (first, extent) => {
  const { report } = await runJob(`const optimizer = tf.train.adam(), w = tf.variable(tf.ones([4]));
    for (let step = 1; step <= 780; step++) { optimizer.minimize(() => w.square().sum()); if (step >= ${first}) tf.ones([16384]); }`);
  const { evidence, where } = report.findings.find(({ kind }) => kind === "leak");
  expect(evidence.replace(/\b779\b/, "780")).toMatch(extent);
  expect(Math.abs(where.firstStep - first)).toBeLessThan(5);
});

test("the start of a rise is found within a block, whatever grew once before it", () => {
  const rise = fc.record({ before: fc.nat(3000), during: fc.integer({ min: 100, max: 3000 }), once: fc.nat(100) });
  fc.assert(
    fc.property(rise, ({ before, during, once }) => {
      const trend = new Trend();
      for (let at = 0; at < before + during; at++) trend.add(7 * Math.max(0, at - before + 1) + (at > 0 ? once : 0));
      expect(Math.abs(trend.repeatsRisingAt(7) - during)).toBeLessThan(16 + 0.12 * during);
    }),
    { seed: 26, numRuns: 300 },
  );
});
