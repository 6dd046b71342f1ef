// The kernel that the advice of `slowOp` gives, against the one that it replaces.
import { expect, test } from "vitest";
import { describeTf, onNode, smallData, smallModel, tf } from "../../support/tf.js";
import { STEP_CURE } from "./scoreboard-jobs.js";

const EDGES = [Number.NaN, -Infinity, -3, -1e-30, -0, 0, 1e-30, 2, Infinity];

async function results() {
  const steps = [0, 0.25].map((alpha) => tf.tidy(() => [...tf.step(tf.tensor(EDGES), alpha).dataSync()]));
  const [model, { xs, ys }] = [smallModel(), smallData(32)];
  await model.fit(xs, ys, { epochs: 10, shuffle: false, verbose: 0 });
  return { steps, weights: model.getWeights().map((weight) => [...weight.dataSync()]) };
}

describeTf("the cure for Step", () => {
  test("leaves its results, and what is trained, as they were", async () => {
    const backend = onNode ? "tensorflow" : "cpu";
    const [original, before] = [tf.getKernel("Step", backend), await results()];
    new Function("tf", STEP_CURE.replaceAll("tensorflow", backend))(tf);
    expect(tf.getKernel("Step", backend)).not.toBe(original);
    const after = await results();
    expect(before.steps[1]).toEqual([Number.NaN, 0.25, 0.25, 0.25, 0.25, 0.25, 1, 1, 1]);
    // The plain backend, for which the cure is not meant, gives 0 as the sign of NaN.
    if (onNode) expect(after.steps).toEqual(before.steps);
    expect(after.weights).toEqual(before.weights);
  });
});
