import { profileOps, toTable } from "tensorglass";
import { expect, test } from "vitest";
import { describeTf, disposeAfterEachTest, engineIsWrapped, tf } from "../../support/tf.js";

const lineHere = () => Number(/:(\d+):\d+\)?$/.exec(new Error().stack.split("\n")[2])[1]);

describeTf("the op table", () => {
  disposeAfterEachTest();

  test("counts each read and upload once, with its bytes and line, and adds up to its wall time", async () => {
    const x = tf.ones([200, 100]);
    const first = lineHere() + 2;
    const profile = await profileOps(async () => {
      for (let i = 0; i < 3; i++) x.arraySync();
      x.mul(2).dataSync();
      await x.data();
      const rows = await x.array();
      tf.tensor2d(rows);
    });
    const found = profile.transfers.map(({ name, calls, bytes, site }) => [site.line - first, name, calls, bytes]);
    expect(found.sort()).toEqual([
      [0, "arraySync", 3, 240_000],
      [1, "dataSync", 1, 80_000],
      [2, "data", 1, 80_000],
      [3, "array", 1, 80_000],
      [4, "upload", 1, 80_000],
    ]);
    const transferred = profile.transfers.reduce((sum, { seconds }) => sum + seconds, 0);
    expect(profile.seconds + transferred + profile.remainderSeconds).toBeCloseTo(profile.wallSeconds, 9);
    expect(toTable(profile)).toMatch(
      /^arraySync at transfers.tf.test.ts:\d+ +transfer +3 [\s\S]*^\(remainder\) [\s\S]*^Wall time/m,
    );
    expect(engineIsWrapped()).toBe(false);
  });

  test("calls the optimizer's kernels by that name, and leaves the FLOPs of each pass as they are", () => {
    const weight = tf.variable(tf.ones([9]));
    const profile = profileOps(() => tf.train.adam().minimize(() => weight.square().sum(), false, [weight]));
    const phasesOf = (name) => profile.byKernel.filter(({ kernel }) => kernel === name).map(({ phase }) => phase);
    expect([phasesOf("Sqrt"), phasesOf("Square").sort()]).toEqual([["optimizer"], ["forward", "optimizer"]]);
    const { forward, backward, elementwiseOps } = profile.flops;
    expect(forward.elementwiseOps + backward.elementwiseOps).toBe(elementwiseOps);
  });
});
