// Finds the training in a job that has no tensorglass code of its own.

import { intercept } from "../../base/intercept.js";
import type { ModelLike, TrainingObserver, Undo, YieldEvery } from "../framework.js";
import { type Engine, interceptEngine, type Tensor } from "./engine.js";
import { followsFit } from "./fit.js";
import { findLayersPackages } from "./layers.js";
import { isTensor } from "./values.js";

interface FitArguments {
  callbacks?: unknown;
  yieldEvery?: YieldEvery;
}

interface Model extends ModelLike {
  fit(this: Model, x: unknown, y: unknown, args?: FitArguments): Promise<unknown>;
  fitDataset(this: Model, dataset: unknown, args?: FitArguments): Promise<unknown>;
  predict(this: Model, ...args: unknown[]): unknown;
}

export function watchTraining(engine: Engine, observer: TrainingObserver): void {
  let fits = 0;
  let inSection = false;
  // One for each model, so that its steps count on from one `fit` to the next.
  const callbacks = new WeakMap<Model, object>();

  const inside = <T>(name: string, body: () => T): T => {
    if (inSection) return body();
    inSection = true;
    const section = observer.begin(name);
    try {
      return body();
    } finally {
      inSection = false;
      section[Symbol.dispose]();
    }
  };

  const fitting = (model: Model, args: FitArguments | undefined, start: (args?: FitArguments) => Promise<unknown>) => {
    const given = args?.callbacks ?? [];
    let watched = args;
    try {
      if (!followsFit(given)) {
        callbacks.set(model, callbacks.get(model) ?? observer.callbackFor(model, args?.yieldEvery));
        watched = { ...args, callbacks: [callbacks.get(model), given].flat() };
      }
    } catch {
      // Arguments that make no sense are tfjs's to refuse.
    }
    fits++;
    return start(watched).finally(() => fits--);
  };

  // A Sequential hands these three to its inner model.
  const watchModels = (prototype: Model) => {
    intercept(
      prototype,
      "fit",
      (next) =>
        function (this: Model, x, y, args) {
          return fitting(this, args, (watched) => next.call(this, x, y, watched));
        },
    );
    intercept(
      prototype,
      "fitDataset",
      (next) =>
        function (this: Model, dataset, args) {
          return fitting(this, args, (watched) => next.call(this, dataset, watched));
        },
    );
    intercept(
      prototype,
      "predict",
      (next) =>
        function (this: Model, ...args) {
          return inside("predict", () => next.apply(this, args));
        },
    );
  };

  // tfjs-layers loads after the engine, but before any model has weights.
  const stopLooking: Undo = interceptEngine(engine, "makeVariable", (next) => (...args) => {
    const packages = findLayersPackages();
    for (const { LayersModel } of packages) watchModels(LayersModel.prototype as unknown as Model);
    if (packages.length > 0) stopLooking();
    return next.apply(engine, args);
  });

  interceptEngine(engine, "gradients", (next) => (forward, inputs, ...rest) => {
    const run = () => next.call(engine, forward, inputs, ...rest);
    const trains = (inputs as Tensor[] | undefined)?.[0]?.trainable !== undefined;
    if (fits > 0 || inSection || !trains) return run();
    const result = inside("forward and backward", run);
    const { value } = result as { value: unknown };
    if (isTensor(value) && value.size === 1) observer.loss(value.dataSync()[0] as number);
    return result;
  });
}
