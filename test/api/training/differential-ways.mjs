// Ways of training a model, odd ones included. differential-job.mjs gives each its tools.
// `ours(model, callbacks, at)` is `callbacks` itself, except where the job adds a fitCallback, at that index.

const fitWith =
  (options, callbacksOf = ({ plain }) => plain(), at = 0) =>
  (tools) => {
    const { model, xs, ys, base, ours } = tools;
    return model.fit(xs, ys, { ...base, ...options, callbacks: ours(model, callbacksOf(tools), at) });
  };

const streamWith =
  (optionsOf, callbacksOf = ({ plain }) => [plain()], at = 0) =>
  (tools) => {
    const { model, stream, ours } = tools;
    const callbacks = ours(model, callbacksOf(tools), at);
    return model.fitDataset(stream(), { epochs: 2, verbose: 0, ...optionsOf(tools), callbacks });
  };

const none = () => undefined;
const LAST = Number.POSITIVE_INFINITY;
const fail = () => {
  throw new RangeError("from the job");
};

const LISTS = {
  "no callback": none,
  "a plain object": ({ plain }) => plain(),
  "an instance": ({ instance }) => instance(),
  "two plain objects": ({ plain }) => [plain("a"), plain("b")],
  "two instances": ({ instance }) => [instance("a"), instance("b")],
};

const yielding = [undefined, "auto", "batch", "epoch", "never", 60, 0, "nonsense"].flatMap((yieldEvery) =>
  Object.entries(LISTS).flatMap(([name, list]) => [
    [`yieldEvery ${yieldEvery} with ${name}`, fitWith({ yieldEvery }, list)],
    ...(yieldEvery === "batch" ? [[`${name}, ours last`, streamWith(() => ({ yieldEvery }), list, LAST)]] : []),
  ]),
);

const throwing = ["onTrainBegin", "onEpochBegin", "onBatchBegin", "onBatchEnd", "onEpochEnd", "onTrainEnd"].map(
  (event) => [
    `a callback that throws in ${event}, and a fit after it`,
    async (tools) => {
      await fitWith({ validationSplit: 0.25 }, () => ({ [event]: fail }))(tools).catch(tools.note);
      return fitWith({})(tools);
    },
  ],
);

export const WAYS = {
  ...Object.fromEntries([...yielding, ...throwing]),

  "missing options": ({ model, xs, ys }) => model.fit(xs, ys),
  "null options": ({ model, xs, ys }) => model.fit(xs, ys, null),
  "options that are a number": ({ model, xs, ys }) => model.fit(xs, ys, 3),
  "fitDataset with missing options": ({ model, stream }) => model.fitDataset(stream()),
  "frozen options, list and callback": ({ model, xs, ys, base, plain, ours }) =>
    model.fit(xs, ys, Object.freeze({ ...base, callbacks: Object.freeze(ours(model, [Object.freeze(plain())])) })),
  "options of a class, with getters and private fields": ({ model, xs, ys, plain, ours, note }) => {
    class Options {
      #epochs = 5;
      verbose = 0;
      get epochs() {
        note("epochs read");
        return this.#epochs;
      }
      get callbacks() {
        note("callbacks read");
        return ours(model, plain());
      }
    }
    return model.fit(xs, ys, new Options());
  },
  "inherited options": ({ model, xs, ys, base, ours }) =>
    model.fit(xs, ys, Object.create({ ...base, yieldEvery: "batch", callbacks: ours(model) })),
  "options behind a proxy": ({ model, xs, ys, base, plain, ours, note }) => {
    const trap = (_, name) => (target, key) => note(name, key) ?? Reflect[name](target, key);
    return model.fit(
      xs,
      ys,
      new Proxy({ ...base, callbacks: ours(model, plain(), LAST) }, new Proxy({}, { get: trap })),
    );
  },
  "options that a callback changes": ({ model, stream, ours }) => {
    const options = { epochs: 2, verbose: 0 };
    options.callbacks = ours(model, { onEpochEnd: () => Object.assign(options, { epochs: 4 }) });
    return model.fitDataset(stream(), options);
  },
  "options that change right after the call": ({ model, xs, ys, base, ours }) => {
    const options = { ...base, callbacks: ours(model) };
    const fitting = model.fit(xs, ys, options);
    options.epochs = 3;
    return fitting;
  },
  "a list that the job looks at afterwards": async ({ model, xs, ys, base, instance, plain, ours, note }) => {
    for (const callback of [instance(), plain()]) {
      const callbacks = ours(model, [callback]);
      const before = [...callbacks];
      await model.fit(xs, ys, { ...base, callbacks });
      note(callbacks.length - before.length, Reflect.ownKeys(callback), callbacks.at(-1) === callback);
    }
  },

  "an empty list": fitWith({ yieldEvery: "never" }, () => []),
  "an empty list, which never yields": ({ model, xs, ys, base }) =>
    model.fit(xs, ys, { ...base, yieldEvery: "batch", callbacks: [] }),
  "null for callbacks": fitWith({ yieldEvery: "batch" }, () => null),
  "null in the list": fitWith({}, () => [null]),
  "a function for callbacks": fitWith({}, () => fail),
  "a nested list": fitWith({}, ({ plain }) => [[plain()]]),
  "a plain object with setParams": fitWith({}, ({ plain, note }) => ({ ...plain(), setParams: () => note("params") })),
  "a class that extends nothing": fitWith({}, ({ note }) => {
    class Own {
      onEpochEnd(epoch, logs) {
        note(this.constructor.name, epoch, logs);
      }
    }
    return new Own();
  }),
  "a plain object, then an instance": fitWith({}, ({ plain, instance }) => [plain(), instance()], LAST),
  "an instance, then a plain object": ({ model, xs, ys, base, plain, instance }) =>
    model.fit(xs, ys, { ...base, callbacks: [instance(), plain()] }),
  "a CustomCallback among instances": fitWith(
    {},
    ({ tf, plain, instance }) => [instance("a"), new tf.CustomCallback(plain(), "batch"), instance("b")],
    1,
  ),
  onYield: fitWith({ yieldEvery: 60 }, ({ note }) => ({ onYield: note })),
  "onYield that can never be called": fitWith({ yieldEvery: "never" }, ({ note }) => ({ onYield: note })),
  "a callback with its own nextFrameFunc": fitWith({ yieldEvery: "batch" }, ({ note }) => ({ nextFrameFunc: note })),
  "a callback that adds to the logs": fitWith({}, ({ plain }) => [
    { onEpochEnd: (_, logs) => Object.assign(logs, { rate: 0.5 }) },
    plain(),
  ]),
  "a callback that rejects late": fitWith({}, () => ({ onBatchEnd: () => new Promise(setImmediate).then(fail) })),
  "early stopping": fitWith({ epochs: 9, validationSplit: 0.25 }, ({ tf, instance }) => [
    tf.callbacks.earlyStopping({ minDelta: 100, patience: 2 }),
    instance(),
  ]),
  "stopTraining in a batch": fitWith({}, ({ model }) => ({
    onBatchEnd: () => Reflect.set(model, "stopTraining", true),
  })),
  "tfjs's own progress output": fitWith({ verbose: 1, yieldEvery: "batch" }, none),
  "one model, yielding never and then at each batch": async (tools) => [
    await fitWith({ yieldEvery: "never" }, none)(tools),
    await fitWith({ yieldEvery: "batch" }, none)(tools),
  ],

  "evaluate and predict inside callbacks": streamWith(
    ({ xs, ys }) => ({ validationData: [xs, ys] }),
    ({ model, xs, ys, stream, note }) => ({
      onEpochBegin: async () => note(await model.evaluateDataset(stream())),
      onBatchEnd: () => note(model.evaluate(xs, ys), model.predict(xs)),
    }),
  ),
  "another model's fit inside a callback": fitWith({}, (tools) => {
    const model = tools.newModel();
    return { onEpochEnd: async () => tools.note(await fitWith({})({ ...tools, model })) };
  }),
  "the same model's fit inside a callback": fitWith({}, (tools) => ({
    onEpochEnd: () => fitWith({})(tools).catch(tools.note),
  })),
  "a second fit while one runs": (tools) =>
    Promise.allSettled([fitWith({ yieldEvery: "batch" }, none)(tools), fitWith({ yieldEvery: "never" }, none)(tools)]),
  "two models at once": (tools) =>
    Promise.all(
      [tools.model, tools.newModel()].map((model, index) =>
        fitWith({ yieldEvery: "batch" }, ({ plain }) => plain(`model ${index}`))({ ...tools, model }),
      ),
    ),
  "a fit that races a chain of promises": async ({ model, stream, plain, note }) => {
    let ticks = 0;
    let running = true;
    const callbacks = [plain(), { onBatchEnd: () => note(ticks) }];
    const options = { epochs: 2, verbose: 0, yieldEvery: "never", validationData: stream(), callbacks };
    model.fitDataset(stream(), options).finally(() => {
      running = false;
    });
    while (running) await ticks++;
    return ticks;
  },
  "compile between two fits": async (tools) => {
    await fitWith({})(tools);
    tools.model.compile({ optimizer: "rmsprop", loss: "meanAbsoluteError" });
    return fitWith({})(tools);
  },

  validationSplit: fitWith({ validationSplit: 0.5 }, LISTS["an instance"]),
  validationData: (tools) => fitWith({ validationData: [tools.xs, tools.ys] })(tools),
  validationSteps: fitWith({ validationSteps: 2 }),
  shuffle: fitWith({ shuffle: true }),
  classWeight: fitWith({ classWeight: { 0: 1, 1: 3 } }),
  initialEpoch: fitWith({ initialEpoch: 3, epochs: 5 }),
  "no epochs": fitWith({ epochs: 0 }),
  "a loss that is NaN": (tools) => fitWith({})({ ...tools, ys: tools.ys.div(0).mul(0) }),
  "two outputs": ({ tf, dense, xs, ys, base, instance, ours }) => {
    const inputs = tf.input({ shape: [2] });
    const model = tf.model({ inputs, outputs: [dense().apply(inputs), dense().apply(inputs)] });
    model.compile({ optimizer: "adam", loss: ["meanSquaredError", "meanAbsoluteError"], metrics: ["mae"] });
    return model.fit(xs, [ys, ys], { ...base, validationSplit: 0.25, callbacks: ours(model, instance()) });
  },
  "a subclass with its own fit and evaluateDataset": ({ tf, dense, stream, plain, ours, note }) => {
    class Own extends tf.LayersModel {
      fitDataset(dataset, options) {
        return super.fitDataset(dataset, { ...options, epochs: 3 });
      }
      evaluateDataset(...args) {
        note("evaluating");
        return super.evaluateDataset(...args);
      }
    }
    const inputs = tf.input({ shape: [2] });
    const model = new Own({ inputs, outputs: dense().apply(inputs) });
    model.compile({ optimizer: "sgd", loss: "meanSquaredError" });
    const callbacks = ours(model, plain());
    return model.fitDataset(stream(), { verbose: 0, yieldEvery: "epoch", validationData: stream(), callbacks });
  },

  "validating on a dataset": streamWith(({ stream }) => ({ validationData: stream(), validationBatches: 1 })),
  "batchesPerEpoch past the end of the data": streamWith(() => ({ batchesPerEpoch: 3 })),
  "fitDataset with classWeight": streamWith(() => ({ classWeight: { 0: 2, 1: 1 } }), LISTS["an instance"]),
  "a dataset that throws": (tools) => streamWith(none)({ ...tools, stream: () => tools.stream().map(fail) }),
  "validation data that throws": streamWith(({ stream }) => ({ validationData: stream().map(fail) })),
  "fitDataset with validationSplit": streamWith(() => ({ validationSplit: 0.5 })),

  "a batch size below zero": fitWith({ batchSize: -1 }),
  "targets of the wrong shape": (tools) => fitWith({})({ ...tools, ys: tools.tf.ones([8, 5]) }),
  "no data": (tools) => fitWith({})({ ...tools, xs: undefined }),
  "a model that is not compiled": (tools) =>
    fitWith({})({ ...tools, model: tools.tf.sequential({ layers: [tools.dense()] }) }),

  trainOnBatch: async ({ model, xs, ys }) => [await model.trainOnBatch(xs, ys), await model.trainOnBatch(xs, ys)],
  "trainOnBatch with the wrong shape": ({ model, xs, tf }) => model.trainOnBatch(xs, tf.ones([3])),
  "trainOnBatch inside a callback": fitWith({}, ({ model, xs, ys, note }) => ({
    onEpochEnd: async () => note(await model.trainOnBatch(xs, ys)),
  })),
  "minimize, with and without its cost": ({ tf }) => {
    const weight = tf.variable(tf.scalar(3));
    const optimizer = tf.train.adam(0.5);
    return [
      optimizer.minimize(() => weight.square(), true, [weight]),
      optimizer.minimize(() => weight.square()),
      weight,
    ];
  },
  "minimize of predict": ({ model, xs }) => model.optimizer.minimize(() => model.predict(xs).mean(), true),
  "minimize of a gradient": ({ tf }) => {
    const weight = tf.variable(tf.scalar(3));
    return tf.train.sgd(0.1).minimize(() => tf.grad((x) => x.mul(x).mul(x))(weight), true);
  },
  "minimize of what is no scalar": ({ model, xs }) => model.optimizer.minimize(() => model.apply(xs)),
  "minimize of a function that throws": ({ model }) => model.optimizer.minimize(fail),
};
