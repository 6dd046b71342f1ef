// Follows `fit` and `fitDataset` through a callback that gets on with every other kind of callback.

import { intercept, undoAll } from "../../base/intercept.js";
import type { FitHandlers, FitListener, ModelLike, Undo } from "../framework.js";
import type { Tensor } from "./engine.js";
import { type FitParams, findLayersPackages, type LayersPackage } from "./layers.js";
import { isTensor } from "./values.js";

type Logs = Record<string, unknown>;
type TestFunction = (inputs: Tensor[]) => Tensor[];

interface Trainable {
  /** A Sequential trains through this. */
  model?: Trainable;
  isTraining?: boolean;
  stopTraining: boolean;
  testFunction: TestFunction;
  getDedupedMetricsNames(): string[];
  makeTestFunction(): void;
  testLoop(test: TestFunction, ...rest: unknown[]): unknown;
  evaluateDataset(...args: unknown[]): Promise<unknown>;
}

/** Without changing `logs`, which the next callback may expect to hold tensors. */
function numbersIn(logs: Logs): Record<string, number> {
  const numbers: Record<string, number> = {};
  for (const name in logs) {
    const value = logs[name];
    if (name === "batch" || name === "size") continue;
    if (typeof value === "number") numbers[name] = value;
    else if (isTensor(value) && value.size === 1 && !value.isDisposed) numbers[name] = value.dataSync()[0] as number;
  }
  return numbers;
}

class Fit {
  params: FitParams = {};
  hasOwnBar = false;
  /** Whether the callback that comes last in the list tells when a batch is over. */
  hasTail = false;
  #openBatch: Logs | null = null;
  #awaitsData = false;
  #validated = false;
  readonly #undos: Undo[] = [];

  constructor(
    readonly model: Trainable,
    readonly listener: FitListener,
    readonly yieldEvery: unknown,
  ) {}

  readonly handlers: FitHandlers = {
    onTrainBegin: async () => this.#begin(),
    onTrainEnd: async () => undoAll(this.#undos),
    onEpochBegin: async (epoch) => {
      this.#validated = false;
      this.listener.beginEpoch(epoch);
      this.#awaitsData = true;
    },
    onEpochEnd: async (_, logs = {}) => {
      this.#awaitsData = false;
      this.listener.endEpoch(numbersIn(logs));
    },
    onBatchBegin: async (_, logs = {}) => {
      this.#awaitsData = false;
      this.#openBatch = logs;
      this.listener.beginStep();
    },
    onBatchEnd: async (_, logs = {}) => {
      if (this.#openBatch) this.#endStep(logs);
      if (!this.hasTail) this.awaitData();
    },
  };

  awaitData(): void {
    if (this.#validated) return;
    this.#awaitsData = true;
    this.listener.awaitData();
  }

  #endStep(logs: Logs): void {
    this.#openBatch = null;
    this.listener.endStep(numbersIn(logs), logs.size as number);
  }

  #begin(): void {
    undoAll(this.#undos);
    const { epochs = null, samples, steps, batchSize, doValidation } = this.params;
    const stepsPerEpoch = steps ?? (samples && batchSize ? Math.ceil(samples / batchSize) : null);
    this.listener.beginTraining({ epochs, stepsPerEpoch, hasOwnBar: this.hasOwnBar });
    const model = this.model.model ?? this.model;
    this.#undos.push(
      () => this.listener.endTraining(),
      whenFitIsLeft(model, () => undoAll(this.#undos)),
    );
    if (doValidation) this.#watchValidation(model);
  }

  // No callback marks validation, and `fit` runs it inside its last batch. A user's own evaluate() is left alone.
  #watchValidation(model: Trainable): void {
    const onTensors = Boolean(this.params.samples);
    this.#undos.push(
      intercept(model, "testLoop", (next) => (test, ...rest) => {
        const calledByFit = onTensors ? rest.length === 2 : this.#awaitsData;
        if (!calledByFit) return next.call(model, test, ...rest);
        this.#beginValidation();
        try {
          return next.call(model, this.#stepping(model, test), ...rest);
        } finally {
          this.listener.endTesting();
        }
      }),
      intercept(model, "evaluateDataset", (next) => (...args) => {
        if (onTensors || !this.#awaitsData) return next.apply(model, args);
        this.#beginValidation();
        const undo = intercept(model, "makeTestFunction", (make) => () => {
          make.call(model);
          model.testFunction = this.#stepping(model, model.testFunction);
        });
        const evaluation = next.apply(model, args);
        undo();
        return evaluation.finally(() => this.listener.endTesting());
      }),
    );
  }

  #beginValidation(): void {
    if (this.#openBatch) this.#endStep(this.#openBatch);
    this.#awaitsData = false;
    this.#validated = true;
    this.listener.beginTesting();
  }

  #stepping(model: Trainable, test: TestFunction): TestFunction {
    const names = model.getDedupedMetricsNames();
    return (inputs) => {
      this.listener.beginStep();
      const outputs = test(inputs);
      const logs = Object.fromEntries(names.map((name, index) => [name, outputs[index]]));
      this.listener.endStep(numbersIn(logs), inputs[0]?.shape[0] ?? 1);
      this.listener.awaitData();
      return outputs;
    };
  }
}

/** A `fit` that throws calls no callback, but it does clear `isTraining`. */
function whenFitIsLeft(model: Trainable, callback: () => void): Undo {
  const before = Object.getOwnPropertyDescriptor(model, "isTraining");
  if (!before?.configurable) return () => {};
  Object.defineProperty(model, "isTraining", {
    configurable: true,
    get: () => true,
    set(value) {
      callback();
      model.isTraining = value;
    },
  });
  return () => Object.defineProperty(model, "isTraining", before);
}

// By `onTrainBegin`, which is what remains of the callback where tfjs has wrapped it.
const fits = new WeakMap<object, Fit>();
const fitOf = (callback: unknown) => {
  const { onTrainBegin, trainBegin } = (callback ?? {}) as { onTrainBegin: object; trainBegin: object };
  return fits.get(onTrainBegin) ?? fits.get(trainBegin);
};

// The job may have its own copy of tensorglass.
const MARK = Symbol.for("tensorglass.fitCallback");
export const followsFit = (callbacks: unknown) => [callbacks].flat().some((callback) => MARK in Object(callback));

const adapted = new WeakSet<object>();

/** tfjs takes a list of callbacks for plain objects or for instances by its first. Lists without ours are untouched. */
function adaptLists({ CallbackList, CustomCallback }: LayersPackage): void {
  if (adapted.has(CallbackList)) return;
  adapted.add(CallbackList);
  intercept(
    CallbackList.prototype,
    "setParams",
    (next) =>
      function (this: typeof CallbackList.prototype, params) {
        const own = this.callbacks.flatMap((callback) => fitOf(callback) ?? []);
        const yieldEvery = own[0]?.yieldEvery;
        const hasOwnBar = this.callbacks.some((callback) => callback.constructor?.name === "ProgbarLogger");
        for (const fit of own) Object.assign(fit, { params, hasOwnBar, hasTail: true });
        if (own.length > 0) {
          const given = this.callbacks.map((each) => (each.setParams ? each : new CustomCallback(each, yieldEvery)));
          // The one that tfjs adds where there are none, which lets the event loop run.
          const yields = given.some((each) => (each.yieldEvery ?? "never") !== "never");
          const tail = new CustomCallback({ onEpochEnd() {} }, yields ? "never" : yieldEvery);
          const { onBatchEnd } = tail;
          tail.onBatchEnd = (...args) => {
            for (const fit of own) fit.awaitData();
            return onBatchEnd.apply(tail, args);
          };
          this.callbacks = given.toSpliced(-1, 0, tail);
        }
        next.call(this, params);
      },
  );
}

export function followFit(model: ModelLike, listener: FitListener, yieldEvery: unknown): FitHandlers {
  const fit = new Fit(model as unknown as Trainable, listener, yieldEvery);
  fits.set(fit.handlers.onTrainBegin, fit);
  const layers = findLayersPackages().find(({ LayersModel }) => model instanceof LayersModel);
  if (layers) adaptLists(layers);
  // In a bundle the classes cannot be found, and this is a plain callback that also passes for an instance.
  const base = layers ? new layers.CustomCallback({}, "never") : { setModel() {} };
  const setParams = (params: FitParams) => Object.assign(fit, { params });
  return Object.assign(base, { setParams, [MARK]: true }, fit.handlers);
}

export function stopFit(model: ModelLike): void {
  (model as unknown as Trainable).stopTraining = true;
}

/** `fit` is among its methods. */
export const canFit = (model: unknown) => typeof (model as { fitDataset?: unknown })?.fitDataset === "function";
