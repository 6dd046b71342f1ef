// Finds the training in a job that has no tensorglass code of its own.

import { intercept } from "../../base/intercept.js";
import { shielded } from "../faults.js";
import type { FitHandlers, ModelLike, TrainingObserver, Undo } from "../types.js";
import { followerOf, isFollowed, isListOfFit, joinList } from "./callback-list.js";
import { type Engine, interceptEngine, type Tensor } from "./engine.js";
import { FIT_EVENTS, type Trainable, whenFitIsLeft } from "./fit.js";
import { type CallbackList, findLayersPackages, type LayersPackage } from "./layers.js";
import { isTensor } from "./values.js";

/** Gives `callback` each event just before the list has it. It is no member of the list, and adds no `await`. */
function followList(list: CallbackList, callback: FitHandlers): void {
  const watch = followerOf(callback)?.watch;
  if (!watch) throw new TypeError("callbackFor must give a callback of followFit");
  joinList(list, watch, list.callbacks[0]?.params ?? {});
  for (const event of FIT_EVENTS) {
    intercept(list, event, (next) => (index, logs) => {
      shielded("fit", () => watch.handle(event, index, logs));
      return next.call(list, index, logs);
    });
  }
}

export function watchTraining(engine: Engine, observer: TrainingObserver): void {
  let fits = 0;
  let inSection = false;
  // Each model keeps its callback, so that its steps count on from one `fit` to the next.
  const callbacks = new WeakMap<object, FitHandlers>();

  const inside = <T>(name: string, body: () => T): T => {
    if (inSection) return body();
    inSection = true;
    const section = shielded(name, () => observer.begin(name));
    try {
      return body();
    } finally {
      inSection = false;
      shielded(name, () => section?.[Symbol.dispose]());
    }
  };

  const beginFit = (list: CallbackList, model: Trainable) => {
    if (!model?.isTraining || !isListOfFit(list)) return;
    whenFitIsLeft(model, () => fits--);
    fits++;
    if (isFollowed(list)) return;
    const callback = callbacks.get(model) ?? observer.callbackFor(model as unknown as ModelLike);
    callbacks.set(model, callback);
    followList(list, callback);
  };

  const watchModels = ({ CallbackList, LayersModel }: LayersPackage) => {
    // By `setModel`, tfjs has read the user's options and made its own list of their callbacks.
    intercept(
      CallbackList.prototype,
      "setModel",
      (next) =>
        function (this: CallbackList, model) {
          next.call(this, model);
          shielded("fit", () => beginFit(this, model as Trainable));
        },
    );
    // A Sequential hands `predict` to its inner model.
    intercept(
      LayersModel.prototype as unknown as { predict(...args: unknown[]): unknown },
      "predict",
      (next) =>
        function (this: unknown, ...args) {
          return inside("predict", () => next.apply(this, args));
        },
    );
  };

  // tfjs-layers loads after the engine, but before any model has weights.
  const stopLooking: Undo = interceptEngine(engine, "makeVariable", (next) => (...args) => {
    shielded("fit", () => {
      const packages = findLayersPackages();
      if (packages.length > 0) stopLooking();
      packages.forEach(watchModels);
    });
    return next.apply(engine, args);
  });

  interceptEngine(engine, "gradients", (next) => (forward, inputs, ...rest) => {
    const run = () => next.call(engine, forward, inputs, ...rest);
    const trains = (inputs as Tensor[] | undefined)?.[0]?.trainable !== undefined;
    if (fits > 0 || inSection || !trains) return run();
    const result = inside("forward and backward", run);
    shielded("the loss", () => {
      const { value } = result as { value: unknown };
      if (isTensor(value) && value.size === 1) observer.loss(value.dataSync()[0] as number);
    });
    return result;
  });
}
