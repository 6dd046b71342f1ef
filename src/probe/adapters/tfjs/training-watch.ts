// Finds the training in a job that has no tensorglass code of its own.

import { intercept } from "../../../base/intercept.js";
import { loadedModules } from "../../../base/package-files.js";
import { unwinding } from "../../../base/unwinding.js";
import { isPartOfStep } from "../../../format/format.js";
import type { Settings, TrainingObserver, Undo } from "../adapter-types.js";
import { shielded } from "../shielded.js";
import { readAside } from "./aside.js";
import { type Engine, interceptEngine, type Tensor } from "./engine.js";
import { FitFinder } from "./fit-finder.js";
import { findLayersPackages, type LayersPackage } from "./layers.js";
import { type CorePackage, findCorePackages, type Optimizer } from "./optimizers.js";
import { modelSettingsOf, nameOf, optimizerSettingsOf } from "./settings.js";
import { expectCall } from "./tensor-traces.js";
import { isTensor } from "./tfjs-values.js";

interface Model {
  name: string;
  isTraining?: boolean;
  optimizer_?: Optimizer;
}

type Methods<Self> = Record<string, (this: Self, ...args: unknown[]) => unknown>;

const OWN_FRAMES = 7;

/** An error's stack is cut at ten frames, and the wrappers' own must not push the user's line out of it. */
function withRoomForOwnFrames<T>(body: () => T): T {
  const limit = Error.stackTraceLimit;
  if (!(limit > 0) || !Reflect.set(Error, "stackTraceLimit", limit + OWN_FRAMES)) return body();
  try {
    return body();
  } finally {
    if (Error.stackTraceLimit === limit + OWN_FRAMES) Error.stackTraceLimit = limit;
  }
}

class TrainingWatch {
  readonly #fits: FitFinder;
  /** The model that last asked each optimizer for a step. */
  readonly #models = new WeakMap<Optimizer, string>();
  readonly #described = new WeakSet<Optimizer>();
  /** The names of the open sections, outermost first. None is begun twice. */
  readonly #inside: string[] = [];
  /** Outside `fit`. One that `minimize` has not opened lasts from the first gradients to the update. */
  #step: { model: string | null; section: Disposable | undefined } | null = null;
  #expectsUpdates = false;
  /** `minimize` frees the gradients after the update, and its step lasts until then. */
  #isMinimizing = false;

  constructor(
    engine: Engine,
    private readonly observer: TrainingObserver,
  ) {
    this.#fits = new FitFinder(observer);
    const watched = new WeakSet<object>();
    const once = <T extends object>(all: T[], watch: (each: T) => void) => {
      for (const each of all.filter((one) => !watched.has(one))) {
        watched.add(each);
        watch(each);
      }
      return all.length > 0;
    };
    const watchPackages = () => {
      once(findCorePackages(), (core) => this.#watchOptimizers(core));
      once(loadedModules(/[\\/]tfjs-converter[\\/]dist[\\/]tf-converter/) as object[], (each) =>
        this.#watchGraphModels(each),
      );
      return once(findLayersPackages(), (layers) => this.#watchModels(layers));
    };
    // The other packages load after the engine: in tfjs itself before its backends, and always before a model has weights.
    const undos: Undo[] = (["registerBackend", "makeVariable"] as const).map((name) =>
      interceptEngine(engine, name, (next) => (...args) => {
        if (shielded("fit", watchPackages) && name === "makeVariable") for (const undo of undos) undo();
        return next.apply(engine, args);
      }),
    );
    const stopWaiting: Undo = interceptEngine(engine, "makeTensor", (next) => (...args) => {
      stopWaiting();
      shielded("start-up", () => observer.started());
      return next.apply(engine, args);
    });
    interceptEngine(engine, "gradients", (next) => (forward, inputs, ...rest) => {
      const run = () => next.call(engine, forward, inputs, ...rest);
      const trains = (inputs as Tensor[] | undefined)?.[0]?.trainable !== undefined;
      return trains && !this.#inside.includes("forward and backward") ? this.#takeGradients(run) : run();
    });
  }

  #begin(name: string, model: string | null = null): Disposable | undefined {
    return shielded(name, () => this.observer.begin(name, model));
  }

  #within<T>(name: string, model: string | null, body: () => T): T {
    if (this.#inside.includes(name)) return body();
    this.#inside.push(name);
    const section = this.#begin(name, model);
    let hasReturned = false;
    try {
      // The parts of a step call the user's own code, which must find the limit as it was.
      const result = isPartOfStep(name) ? body() : withRoomForOwnFrames(body);
      hasReturned = true;
      return result;
    } finally {
      if (!hasReturned) unwinding.emit();
      this.#inside.pop();
      shielded(name, () => section?.[Symbol.dispose]());
    }
  }

  /** The promise that it returns rejects as the body's does, so an error that nobody catches still ends the job. */
  #until<T>(name: string, model: string | null, body: () => T): T {
    const section = this.#begin(name, model);
    const end = () => void shielded(name, () => section?.[Symbol.dispose]());
    let result: T | undefined;
    expectCall();
    try {
      result = withRoomForOwnFrames(body);
      if (!(result instanceof Promise)) return result;
      result.catch(() => unwinding.emit());
      return result.finally(end) as T;
    } finally {
      if (!(result instanceof Promise)) end();
    }
  }

  #beginStep(model: string | null): void {
    this.#step = { model, section: this.#begin("step", model) };
  }

  #endStep(): void {
    const section = this.#step?.section;
    this.#step = null;
    shielded("step", () => section?.[Symbol.dispose]());
  }

  #takeGradients<T>(run: () => T): T {
    const isFit = this.#fits.isStepping;
    const isOwnStep = !isFit && !this.#step;
    if (isOwnStep) this.#beginStep(null);
    try {
      const result = this.#within("forward and backward", null, run);
      if (!isFit) shielded("the loss", () => this.#tellLoss((result as { value: unknown }).value));
      return result;
    } finally {
      // With no optimizer in sight, the job updates its weights by itself, or tfjs is in a bundle.
      if (isOwnStep && !this.#expectsUpdates) this.#endStep();
    }
  }

  #tellLoss(loss: unknown): void {
    if (isTensor(loss) && loss.size === 1) this.observer.loss(readAside(loss)[0] as number, this.#step?.model ?? null);
  }

  /** Once for each optimizer. In `fit`, the callback does that. */
  #describe(optimizer: Optimizer, model: string | null, read: () => Settings): void {
    if (this.#fits.isStepping || this.#described.has(optimizer)) return;
    this.#described.add(optimizer);
    shielded("the settings", () => this.observer.settings(read(), model));
  }

  #watchOptimizers({ train, base, optimizers }: CorePackage): void {
    const watch = this;
    for (const name of Object.getOwnPropertyNames(train).filter((each) => typeof train[each] === "function")) {
      intercept(train, name, (next) => (...args) => {
        this.#expectsUpdates = true;
        return next?.apply(train, args);
      });
    }
    intercept(
      base,
      "minimize",
      (next) =>
        function (...args) {
          if (watch.#fits.isStepping || watch.#inside.includes("forward and backward")) return next.apply(this, args);
          watch.#endStep();
          // A layer's variable is named like "dense_Dense1/kernel".
          watch.#beginStep(watch.#models.get(this) ?? args[2]?.[0]?.name?.split("/")[0] ?? null);
          watch.#isMinimizing = true;
          try {
            return next.apply(this, args);
          } finally {
            watch.#isMinimizing = false;
            watch.#endStep();
          }
        },
    );
    for (const optimizer of optimizers) {
      intercept(
        optimizer,
        "applyGradients",
        (next) =>
          function (...args) {
            watch.#expectsUpdates = true;
            watch.#describe(this, watch.#step?.model ?? null, () => optimizerSettingsOf(this));
            try {
              return watch.#within("optimizer", null, () => next.apply(this, args));
            } finally {
              if (!watch.#isMinimizing) watch.#endStep();
            }
          },
      );
    }
  }

  #watchLoading(exports: object, name: string): void {
    const methods = exports as Methods<unknown>;
    if (methods[name])
      intercept(
        methods,
        name,
        (next) =>
          (...args) =>
            this.#until("load", null, () => next?.apply(undefined, args)),
      );
  }

  /** Its other methods call these two. */
  #watchGraphModels(converter: { GraphModel?: { prototype: Methods<unknown> } }): void {
    this.#watchLoading(converter, "loadGraphModel");
    const watch = this;
    const prototype = converter.GraphModel?.prototype;
    for (const name of prototype ? ["execute", "executeAsync"] : []) {
      intercept(
        prototype as Methods<unknown>,
        name,
        (next) =>
          function (...args) {
            const call = () => next?.apply(this, args);
            if (watch.#inside.length > 0) return call();
            return name === "execute" ? watch.#within("predict", null, call) : watch.#until("predict", null, call);
          },
      );
    }
  }

  #watchModels(layers: LayersPackage): void {
    this.#fits.watch(layers, (model) => nameOf(model as unknown as Model));
    this.#watchLoading(layers, "loadLayersModel");
    const around = (name: string, wrap: (model: Model, call: () => unknown) => unknown) =>
      intercept(
        layers.LayersModel.prototype as unknown as Methods<Model>,
        name,
        (next) =>
          function (...args) {
            return wrap(this, () => next?.apply(this, args));
          },
      );
    around("makeTrainFunction", (model, call) => {
      if (!model.optimizer_) return call();
      this.#models.set(model.optimizer_, nameOf(model));
      if (!model.isTraining) this.#describe(model.optimizer_, nameOf(model), () => modelSettingsOf(model));
      return call();
    });
    // Inside a step, a prediction is part of the forward pass.
    around("predict", (model, call) =>
      this.#inside.length > 0 ? call() : this.#within("predict", nameOf(model), call),
    );
    // While a model is being fitted, these two are its validation, which has its own section.
    around("evaluate", (model, call) => (model.isTraining ? call() : this.#within("evaluate", nameOf(model), call)));
    around("evaluateDataset", (model, call) =>
      model.isTraining ? call() : this.#until("evaluate", nameOf(model), call),
    );
    around("save", (_, call) => this.#until("save", null, call));
  }
}

export function watchTraining(engine: Engine, observer: TrainingObserver): void {
  new TrainingWatch(engine, observer);
}
