import { join } from "node:path";
import fc from "fast-check";
import { checkFinite, healthStats, profileOps } from "tensorglass";
import { expect, test } from "vitest";
import { describeOnnx, loadOrt, onnxModules } from "../../support/onnx.js";
import { inProcess } from "../../support/process.js";
import { modelOf, node } from "../adapters/onnxruntime/models.js";

const logger = { info() {}, warn() {}, error() {} };
const statsOf = (tensor) => healthStats({ params: [tensor] }).params;

describeOnnx("the runtime's tensors", () => {
  const tensor = (type, data, dims = undefined) => new (loadOrt().Tensor)(type, data, dims);

  test("of float16 that are full of NaN have 6 NaN", () => {
    const y = tensor("float16", new Uint16Array(6).fill(0x7e00), [2, 3]);
    expect(checkFinite({ y }, "out", { logger })).toEqual([{ path: "out.y", nan: 6, inf: 0, shape: [2, 3] }]);
  });

  test("of float16 have the values that the runtime's own Cast gives them", async () => {
    const nodes = [node("Cast", "x", "y", { to: 1 })];
    const model = modelOf({ nodes, inputs: { x: { type: "float16", dims: ["n"] } } });
    const session = await loadOrt().InferenceSession.create(model);
    const bits = fc.oneof(fc.nat(0xffff), fc.constantFrom(0, 1, 0x3ff, 0x400, 0x7bff, 0x7c00, 0x7c01, 0x8000, 0xfc00));
    await fc.assert(
      fc.asyncProperty(fc.array(bits, { minLength: 1, maxLength: 5 }), async (all) => {
        const x = tensor("float16", Uint16Array.from(all));
        const { y } = await session.run({ x });
        expect(statsOf(x)).toEqual(statsOf(y.data));
      }),
      { seed: 1, numRuns: 300 },
    );
  });

  test.each([
    ["float32", Float32Array.of(1.5, -2)],
    ["float64", Float64Array.of(1.5, -2)],
    ["int64", BigInt64Array.of(2n ** 40n, -2n)],
    ["int8", Int8Array.of(7, -2)],
    ["uint16", Uint16Array.of(0x7e00, 2)],
  ])("of %s have the statistics of their numbers", (type, data) => {
    expect(statsOf(tensor(type, data))).toMatchObject({ count: 2, sum: Number(data[0]) + Number(data[1]), nan: 0 });
  });

  test("of int4 are unpacked, low half first", () => {
    expect(statsOf(tensor("int4", Uint8Array.of(0xe3, 0x07), [3]))).toMatchObject({ count: 3, sum: 8, finiteMin: -2 });
  });

  test("that are disposed say so, and strings are passed over", () => {
    const gone = tensor("float32", [1]);
    gone.dispose();
    expect(checkFinite([tensor("string", ["a"]), gone], undefined, { logger })).toMatchObject([
      { path: "[1]", disposed: true },
    ]);
    expect(() => statsOf(gone)).toThrow(/is disposed\. Take the statistics while it is alive/);
  });

  test("are taken inside transformers.js's own", async () => {
    const scenario = ({ checkFinite, logger, require, input }) => {
      const { Tensor } = require("node:module").createRequire(input)("@huggingface/transformers");
      const logits = new Tensor("float16", Uint16Array.of(0x7c00, 0x3c00, 0x7e00), [3]);
      return checkFinite({ logits: logits.unsqueeze_(0) }, undefined, { logger });
    };
    expect(await inProcess(scenario, { input: join(onnxModules, "x.js") })).toEqual([
      { path: "logits", nan: 1, inf: 1, shape: [1, 3] },
    ]);
  });

  test("are no kernels for profileOps, which says so and gives no empty table", () => {
    loadOrt();
    expect(() => profileOps(() => {})).toThrow(/no kernels to time/);
  });
});
