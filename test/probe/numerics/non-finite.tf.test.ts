import { checkFinite, nanGuard } from "tensorglass";
import { expect, test } from "vitest";
import { markedLines } from "../../support/lines.js";
import { recordingLogger, silent } from "../../support/logger.js";
import { describeTf, engineIsWrapped, leavingNoTensor, smallData, smallModel, tf } from "../../support/tf.js";

const at = markedLines(import.meta.url);
const [nan, inf] = [Number.NaN, Number.POSITIVE_INFINITY];

describeTf("checkFinite", () => {
  test("gives the path, counts and shape of each offender, through Maps and cycles", () => {
    const logger = recordingLogger();
    const batch = {
      fine: [tf.ones([2]), tf.tensor(["a"]), 1, "text", null, new BigInt64Array(1)],
      outputs: new Map([["a b", [tf.tensor([[nan, inf, -inf]])]]]),
      raw: new Float64Array([nan, nan]),
      loss: -inf,
      get trap() {
        throw new Error("a getter ran");
      },
    };
    batch.self = batch;
    expect(leavingNoTensor(() => checkFinite(batch, "batch", { logger, context: { step: 7 } }))).toEqual([
      { path: 'batch.outputs["a b"][0]', nan: 1, inf: 2, shape: [1, 3] },
      { path: "batch.raw", nan: 2, inf: 0, shape: [2] },
      { path: "batch.loss", nan: 0, inf: 1, shape: [] },
    ]);
    expect(logger.lines.error).toEqual([expect.stringMatching(/step: 7.*\n.*1 NaN, 2 Inf, shape \[1,3\]/)]);
  });

  test("is silent about clean values, and can throw about others", () => {
    const logger = recordingLogger();
    expect(checkFinite({ x: tf.ones([3]) }, "clean", { logger })).toEqual([]);
    expect(() => checkFinite(nan, "loss", { logger, throws: true })).toThrow("loss: 1 NaN");
    expect(logger.lines.error).toEqual([]);
  });

  test("reports a disposed tensor, and reaches any depth", () => {
    let deep = tf.ones([2]);
    deep.dispose();
    for (let i = 0; i < 50_000; i++) deep = [deep];
    expect(checkFinite(deep, "x", { logger: silent })).toMatchObject([{ disposed: true, nan: null, shape: [2] }]);
  });
});

function firstIn(body, options = {}) {
  using guard = nanGuard({ logger: silent, ...options });
  leavingNoTensor(() => tf.tidy(() => void body()));
  return guard.first;
}

describeTf("nanGuard", () => {
  const planted = {
    Log: () => tf.tensor([2, -3]).log().add(1), // @Log
    RealDiv: () => tf.zeros([2]).div(0).mul(2), // @RealDiv
    Exp: () => tf.tensor([1, 100]).exp().sub(1), // @Exp
  };

  test.each(Object.keys(planted))("finds %s, and its line", (op) => {
    expect(firstIn(planted[op])).toMatchObject({ op, phase: "forward", inputsFinite: true, site: at(op), layer: null });
  });

  test("gives shapes and ranges, and logs once", () => {
    const logger = recordingLogger();
    expect(firstIn(planted.Log, { logger })).toMatchObject({
      inputs: [{ name: "x", shape: [2], min: -3, max: 2 }],
      output: { nan: 1, inf: 0 },
    });
    expect(logger.lines.error).toEqual([expect.stringMatching(/First NaN: Log.*x \[2\]: from -3 to 2/s)]);
  });

  test("finds one in the backward pass only, with the forward op and its line", () => {
    const loss = (x) => {
      const root = x.sqrt(); // @Sqrt
      return root.sum();
    };
    expect(firstIn(() => loss(tf.tensor([0, 4])))).toBeNull();
    const first = firstIn(() => tf.grad(loss)(tf.tensor([0, 4])));
    expect(first).toMatchObject({
      op: "RealDiv",
      phase: "backward",
      gradientOf: "Sqrt",
      site: at("Sqrt"),
      inputsFinite: true,
    });
  });

  test("names the layer, and says when an input was at fault", () => {
    const model = smallModel();
    model.layers[1].setWeights([tf.fill([6, 3], nan), tf.zeros([3])]);
    const first = firstIn(() => model.predict(tf.ones([1, 4])));
    expect(first).toMatchObject({ layer: model.layers[1].name, inputsFinite: false });
    expect(first.inputs).toContainEqual(expect.objectContaining({ shape: [6, 3], nan: 18 }));
  });

  test("lets an attention mask pass when asked, but no overflow and no NaN", () => {
    const masked = () =>
      tf
        .ones([2])
        .add(tf.tensor([0, -inf]))
        .softmax();
    expect(firstIn(masked).op).toBe("Add");
    expect(firstIn(masked, { allowInfinity: "negative" })).toBeNull();
    expect(firstIn(masked, { allowInfinity: ({ op }) => op === "Add" })).toBeNull();
    expect(firstIn(planted.Exp, { allowInfinity: "negative" }).op).toBe("Exp");
    expect(firstIn(planted.Log, { allowInfinity: true }).op).toBe("Log");
  });

  test("can throw from the op, and leaves no tensor when it does", () => {
    using _ = nanGuard({ throws: true });
    const x = tf.scalar(-1);
    leavingNoTensor(() => expect(() => x.log()).toThrow("First NaN: Log"));
  });

  test("changes no training result, and restores tfjs", async () => {
    const { xs, ys } = smallData();
    const { apply } = tf.layers.Layer.prototype;
    const train = async () => {
      const model = smallModel();
      await model.fit(xs, ys, { epochs: 3, shuffle: false, verbose: 0 });
      return model.getWeights().map((weight) => weight.arraySync());
    };
    const guard = nanGuard();
    const guarded = await train();
    guard.stop();
    expect([guard.first, guarded]).toEqual([null, await train()]);
    expect([tf.layers.Layer.prototype.apply, engineIsWrapped()]).toEqual([apply, false]);
  });
});
