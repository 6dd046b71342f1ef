import { fitCallback, GpuProfiler, LogMetricByEpochHook } from "tensorglass";
import { expect, test, vi } from "vitest";
import { markedLines } from "../../support/lines.js";
import { recordingLogger, silent } from "../../support/logger.js";
import { describeTf, smallData, smallModel, tf } from "../../support/tf.js";

const lineOf = markedLines(import.meta.url);

function datasetOf({ xs, ys }) {
  return tf.data.generator(function* () {
    for (const [first, size] of [
      [0, 4],
      [4, 4],
      [8, 2],
    ])
      yield { xs: xs.slice(first, size), ys: ys.slice(first, size) };
  });
}

const FITS = {
  fit: (model, data, args) =>
    model.fit(data.xs, data.ys, {
      batchSize: 4,
      shuffle: false,
      validationData: [data.xs, data.ys],
      verbose: 0,
      ...args,
    }),
  fitDataset: (model, data, args) =>
    model.fitDataset(datasetOf(data), { validationData: datasetOf(data), verbose: 0, ...args }),
  "fitDataset, validating on tensors": (model, data, args) =>
    model.fitDataset(datasetOf(data), {
      validationData: [data.xs, data.ys],
      validationBatchSize: 4,
      verbose: 0,
      ...args,
    }),
};

for (const [name, train] of Object.entries(FITS)) {
  describeTf(name, () => {
    test("gives the same weights, history and number of tensors with the callback as without", async () => {
      const data = smallData(10);
      const run = async (callbacksOf) => {
        const model = smallModel(undefined, ["mae"]);
        const before = tf.memory().numTensors;
        const { history } = await train(model, data, { epochs: 3, callbacks: callbacksOf(model) });
        return {
          history,
          grown: tf.memory().numTensors - before,
          weights: model.weights.map((each) => each.read().dataSync()),
        };
      };
      const plain = await run(() => undefined);
      expect(await run((model) => fitCallback(model, { logger: silent, healthEvery: 2, logEvery: 1 }))).toEqual(plain);
    });

    test("logs what tfjs's history has, and times steps, data and validation apart", async () => {
      using profiler = new GpuProfiler({ logger: silent });
      const model = smallModel();
      const seen = [];
      const loss = (phase) => phase.metrics.get("loss").accumulated;
      const hooks = [
        { afterEpoch: ({ epoch, train, test }) => seen.push([epoch, train.step, loss(train), loss(test)]) },
      ];
      const { history } = await train(model, smallData(10), {
        epochs: 2,
        callbacks: fitCallback(model, { profiler, hooks }),
      });
      expect(seen).toEqual(
        [0, 1].map((i) => [
          i + 1,
          3 * (i + 1),
          expect.closeTo(history.loss[i], 5),
          expect.closeTo(history.val_loss[i], 5),
        ]),
      );
      expect(Object.fromEntries(profiler.sections().map(({ path, count }) => [path, count]))).toEqual({
        epoch: 2,
        "epoch/data wait": 6,
        "epoch/step": 6,
        "epoch/test": 2,
        "epoch/test/data wait": 6,
        "epoch/test/step": 6,
      });
    });

    test("resumes at initialEpoch", async () => {
      const model = smallModel();
      const logger = recordingLogger();
      const callbacks = fitCallback(model, { logger, hooks: [new LogMetricByEpochHook({ logTest: false })] });
      await train(model, smallData(10), { initialEpoch: 4, epochs: 6, callbacks });
      expect(logger.lines.info.map((line) => line.split(":")[0])).toEqual(["[Epoch 5 / Train]", "[Epoch 6 / Train]"]);
      expect(callbacks.state.epochs).toBe(6);
    });

    test.each(["ours, plain, stopper", "stopper, plain, ours", "plain, ours", "ours, stopper"])(
      "works in the list [%s]",
      async (order) => {
        const model = smallModel();
        const losses = [];
        const all = {
          ours: fitCallback(model, { logger: silent }),
          plain: { onEpochEnd: (_, logs) => losses.push(logs.loss) },
          stopper: tf.callbacks.earlyStopping({ monitor: "loss", minDelta: 100, patience: 2 }),
        };
        const { history } = await train(model, smallData(10), {
          epochs: 6,
          callbacks: order.split(", ").map((key) => all[key]),
        });
        expect(history.loss).toHaveLength(order.includes("stopper") ? 3 : 6);
        expect(all.ours.state.epoch).toBe(history.loss.length);
        expect(all.ours.state.test.step).toBe(3 * history.loss.length);
        expect(losses).toEqual(order.includes("plain") ? history.loss : []);
      },
    );

    test("does not take a callback's own evaluate() for validation, and keeps what it adds to the logs", async () => {
      const model = smallModel();
      const data = smallData(10);
      const own = {
        onBatchEnd: () => tf.dispose(model.evaluate(data.xs, data.ys)),
        onEpochEnd: (_, logs) => Object.assign(logs, { rate: 0.25 }),
      };
      const ours = fitCallback(model, { logger: silent });
      await train(model, data, { epochs: 2, callbacks: [own, ours] });
      expect(ours.state.test.step).toBe(6);
      expect(ours.state.train.metrics.get("rate")).toMatchObject({ accumulated: 0.25, epochOnly: true });
    });

    test("stops at the first loss that is not finite, on request", async () => {
      const model = smallModel();
      const logger = recordingLogger();
      const data = {
        ...smallData(10),
        ys: tf.tensor(Array.from({ length: 10 }, (_, row) => [0, 0, row === 5 ? Number.NaN : 0])),
      };
      const callbacks = fitCallback(model, { logger, stopOnNonFinite: true });
      await train(model, data, { epochs: 5, callbacks });
      expect(callbacks.state.train.step).toBe(2);
      expect(logger.lines.error).toEqual([
        expect.stringContaining("The loss is NaN at step 2 (epoch 1), so training stops"),
      ]);
    });
  });
}

describeTf("fitCallback", () => {
  test("takes health statistics of the step's real gradients", async () => {
    const model = tf.sequential({
      layers: [tf.layers.dense({ inputShape: [1], units: 1, useBias: false, kernelInitializer: "ones" })],
    });
    model.compile({ optimizer: tf.train.sgd(0.125), loss: "meanSquaredError" });
    const callbacks = fitCallback(model, { logger: silent, healthEvery: 2 });
    await model.fit(tf.tensor([[1]]), tf.tensor([[0]]), { epochs: 3, verbose: 0, callbacks });
    // The loss is w², so w goes from 1 to 0.75, where the gradient is 1.5.
    expect(callbacks.state.health).toMatchObject({ step: 2, stats: { params: { mean: 0.75 }, grads: { mean: 1.5 } } });
  });

  test("cleans up after a fit that throws, and can be used again", async () => {
    const model = smallModel();
    const data = smallData(10);
    const { trackTensor } = tf.engine();
    const ours = fitCallback(model, { logger: silent });
    const failing = { onBatchEnd: () => Promise.reject(new Error("disk")) };
    await expect(FITS.fit(model, data, { callbacks: [ours, failing] })).rejects.toThrow("disk");
    expect(tf.engine().trackTensor).toBe(trackTensor);
    expect(Object.hasOwn(model.model, "testLoop")).toBe(false);
    await FITS.fit(model, data, { callbacks: ours });
    expect([ours.state.epoch, ours.state.train.step]).toEqual([2, 4]);
  });

  test("two callbacks follow one fit, wrapped or not, and leave the model as it was", async () => {
    const model = smallModel();
    const [first, second] = [0, 1].map(() => fitCallback(model, { logger: silent }));
    for (const callbacks of [
      [first, second],
      [new tf.CustomCallback(second), first, first],
    ]) {
      await FITS.fit(model, smallData(10), { callbacks });
    }
    for (const { state } of [first, second]) expect([state.train.step, state.test.step]).toEqual([6, 6]);
    expect(Object.getOwnPropertyDescriptor(model.model, "isTraining")).toMatchObject({ value: false });
    expect(Object.hasOwn(model.model, "testLoop")).toBe(false);
  });

  test("a fault in following a fit is told, and the fit goes on", async () => {
    using warn = vi.spyOn(console, "warn").mockImplementation(() => {});
    const model = smallModel();
    const spoil = ({ train }) => Object.freeze(train);
    const callbacks = fitCallback(model, { logger: silent, hooks: [{ beforeTesting: spoil }] });
    expect((await FITS.fit(model, smallData(10), { epochs: 3, callbacks })).epoch).toEqual([0, 1, 2]);
    expect(warn.mock.calls).toEqual([[expect.stringContaining("Figures of fit are incomplete")]]);
  });

  test("lets the event loop run as fit does without it", async () => {
    const model = smallModel();
    let turns = 0;
    setImmediate(() => turns++);
    await FITS.fit(model, smallData(10), { callbacks: fitCallback(model, { logger: silent, yieldEvery: "batch" }) });
    expect(turns).toBe(1);
  });

  test("warns of a leak with its line, and of none in a clean run", async () => {
    const warnings = async (onBatchEnd) => {
      const model = smallModel();
      const logger = recordingLogger();
      await FITS.fit(model, smallData(10), { epochs: 20, callbacks: [fitCallback(model, { logger }), { onBatchEnd }] });
      return logger.lines.warn.filter((line) => line.includes("leaks"));
    };
    const leaking = () => {
      tf.zeros([256]); // @leak
    };
    expect(await warnings(() => {})).toEqual([]);
    expect(await warnings(leaking)).toEqual([expect.stringContaining(`fit.tf.test.ts:${lineOf("leak").line}.`)]);
  });

  test("takes neither a long validation nor a loop inside one tidy for a leak", async () => {
    using profiler = new GpuProfiler({ logger: silent });
    const model = smallModel();
    const found = [];
    const hooks = [{ afterStep: () => found.push(...profiler.leaks()) }];
    await FITS.fit(model, smallData(100), { callbacks: fitCallback(model, { profiler, hooks }) });
    expect(found).toEqual([]);
    tf.tidy(() => {
      for (let i = 0; i < 20; i++) profiler.measure("predict", () => tf.zeros([4]));
      expect(profiler.leaks()).toMatchObject([{ path: "predict" }]);
    });
    expect(profiler.leaks()).toEqual([]);
  });

  test("refuses what is not a model", () => {
    expect(() => fitCallback({ logger: silent })).toThrow(/first argument of fitCallback must be the model/);
  });
});
