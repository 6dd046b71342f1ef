// The registry is no part of the public face, so these tests import the source, where it is one with the features.
import { afterEach, beforeEach, expect, test } from "vitest";
import {
  assertNoLeaks,
  captureGradients,
  checkFinite,
  computeMetrics,
  countFlops,
  countParameters,
  fitCallback,
  healthStats,
} from "../../../src/api/index.js";
import { frameworks } from "../../../src/probe/adapters/frameworks.js";
import { registerAdapter } from "../../../src/probe/adapters/registry.js";
import { adviceFor } from "../../../src/reader/checks/advice/advice-for.js";
import { silent } from "../../support/logger.js";
import { disposeAfterEachTest, smallModel, tf } from "../../support/tf.js";

// A second framework: vectors of doubles, whose fields are named unlike a tfjs tensor's, and one op. It cannot train.
const live = new Set<Vector>();
const watchers = new Set<() => void>();
const observers = new Set<{ after(run: object): void }>();

class Vector {
  view: object;

  constructor(readonly data: number[]) {
    this.view = { shape: [data.length], dtype: "float64", size: data.length, of: this };
    live.add(this);
    for (const publish of watchers) publish();
  }

  free() {
    live.delete(this);
    for (const publish of watchers) publish();
  }

  dot(other) {
    const result = new Vector([this.data.reduce((sum, value, index) => sum + value * other.data[index], 0)]);
    // tfjs has a kernel of this name too, with other inputs.
    const run = { framework: "vectors", name: "BatchMatMul", inputs: { left: this.view }, outputs: [result.view] };
    for (const observer of observers) observer.after({ ...run, phase: "forward" });
    return result;
  }
}

function watchVectors(cells) {
  const list = () => {
    const tensors = [...live].map(({ view, data }) => ({
      ...view,
      buffer: { bytes: 8 * data.length },
    }));
    return { tensors, count: live.size, bytes: tensors.reduce((sum, { buffer }) => sum + buffer.bytes, 0) };
  };
  const publish = () => {
    cells[0] = list().bytes;
    cells[1] = Math.max(cells[1] || 0, cells[0]);
  };
  watchers.add(publish);
  publish();
  return {
    list,
    get count() {
      return live.size;
    },
    mark: () => new Set(live),
    countMadeBetween: (from, to) => [...live].filter((vector) => to.has(vector) && !from.has(vector)).length,
    traceAll: () => () => {},
    release: () => watchers.delete(publish),
  };
}

const vectors = {
  name: "vectors",
  title: "Vectors",
  describe: () => ({ backend: "arrays", onGpu: false }),
  whenLoaded: (callback) => callback(),
  tensors: { watch: watchVectors },
  ops: {
    watch: (observer) => observers.add(observer) && (() => observers.delete(observer)),
    costOf: ({ inputs }) => ({ macs: inputs.left.size }),
  },
  values: {
    tensorOf: (value) => [value, value?.of].find((each) => each instanceof Vector)?.view ?? null,
    isDisposed: ({ of }) => !live.has(of),
    bytesOf: ({ size }) => 8 * size,
    read: ({ of }) => Float64Array.from(of.data),
  },
  models: { weightsOf: (model) => model?.vectors?.map(({ view }) => ({ name: "w", tensor: view, trainable: true })) },
};

disposeAfterEachTest();
beforeEach(() => registerAdapter(vectors));
afterEach(() => live.clear());

test("one call reads the tensors of both frameworks", async () => {
  const both = { a: new Vector([3, Number.NaN]), b: tf.tensor([1 / 0]) };
  expect(checkFinite(both, undefined, { logger: silent })).toEqual([
    { path: "a", nan: 1, inf: 0, shape: [2] },
    { path: "b", nan: 0, inf: 1, shape: [1] },
  ]);
  expect(healthStats({ grads: [new Vector([3]), tf.tensor([-4])] }).grads).toMatchObject({ count: 2, l2Norm: 5 });
  const evaluate = (batch) => ({ loss: batch ? new Vector([1, 2]) : tf.tensor([6]) });
  expect(await computeMetrics({ batches: [true, false], evaluate })).toMatchObject({ eval_total_loss: 3 });
});

test("the bytes are the sum of both, and the peak is the peak of that sum", () => {
  const cells = new Float64Array(2);
  const watch = frameworks.watchTensors(cells);
  const [before, count] = [cells[0], watch.count];
  tf.zeros([100]).dispose();
  const vector = new Vector(Array(40).fill(0));
  const tensor = tf.zeros([30]);
  const newest = watch.list().tensors.slice(-2);
  expect(newest.map(({ dtype, shape }) => `${dtype} ${shape}`)).toEqual(["float32 30", "float64 40"]);
  expect(watch.count).toBe(count + 2);
  tensor.dispose();
  expect([...cells]).toEqual([before + 320, before + 320 + 120]);
  vector.free();
  watch.release();
  expect(watchers.size).toBe(0);
});

test("a leak in either framework is found", () => {
  expect(() => assertNoLeaks(() => [new Vector([1]), tf.zeros([2])])).toThrow(/2 tensors leaked.*float64 \[1\]/s);
  assertNoLeaks(() => new Vector([1]).free());
});

test("each kernel is counted by its own framework's formula", () => {
  const vector = new Vector([1, 2, 3]);
  const count = countFlops(() => [vector.dot(vector), tf.matMul(tf.ones([2, 5]), tf.ones([5, 7]))]);
  expect(count).toMatchObject({ macs: 3 + 2 * 5 * 7, uncounted: [] });
  expect(observers.size).toBe(0);
});

test("what an adapter does not offer is refused, and the other still offers it", () => {
  const model = { vectors: [new Vector([1, 2, 3])] };
  expect(countParameters(model)).toMatchObject({ params: 3, bytes: 24 });
  expect(() => countFlops(model)).toThrow(/Give countFlops a function that runs it/);
  expect(() => fitCallback(model)).toThrow(/must be the model that is to be fitted/);
  expect(() => captureGradients(model)).toThrow(/an optimizer or a compiled model/);
  expect(countFlops(smallModel()).macs).toBe(4 * 6 + 6 * 3);
});

test("no framework is given another's advice", () => {
  const adviceOf = (name) => adviceFor(name)?.cpuBackend({ name, backend: "cpu", onGpu: false })?.advice;
  expect(["tfjs", "vectors", "unheard of"].map(adviceOf)).toEqual([
    expect.stringContaining("tfjs-node-gpu"),
    undefined,
    undefined,
  ]);
  const [vector, tensor] = [new Vector([1]), tf.ones([1])];
  vector.free();
  tensor.dispose();
  expect(() => healthStats({ grads: [vector] })).toThrow(/is disposed\. Take the statistics while/);
  expect(() => healthStats({ grads: [tensor] })).toThrow(/is disposed\. tfjs/);
});

test("two loaded frameworks are one event, the one on a GPU is described, and a name is taken once", () => {
  let calls = 0;
  frameworks.whenLoaded(() => calls++);
  expect(calls).toBe(1);
  const remove = registerAdapter({ ...vectors, name: "fast", describe: () => ({ backend: "cuda", onGpu: true }) });
  expect(frameworks.describe()).toEqual({ name: "fast", backend: "cuda", onGpu: true });
  remove();
  expect(frameworks.describe().name).toBe("tfjs");
  expect(() => registerAdapter(vectors)).toThrow(/named vectors already/);
});
