// Turns the events of `fit` and `fitDataset` into steps, waits for data and validation.

import { intercept, undoAll } from "../../../base/intercept.js";
import { unwinding } from "../../../base/unwinding.js";
import type { FitHandlers, FitListener, ModelLike, Undo } from "../adapter-types.js";
import { noteHeld } from "../held-tensors.js";
import { shielded } from "../shielded.js";
import { readAside } from "./aside.js";
import type { Tensor } from "./engine.js";
import type { FitParams } from "./layers.js";
import { isTensor } from "./tfjs-values.js";

export type Logs = Record<string, unknown>;
export type FitEvent = keyof FitHandlers;
type TestFunction = (inputs: Tensor[]) => Tensor[];

const SCALAR_BYTES = 4;

export const FIT_EVENTS: FitEvent[] = [
  "onTrainBegin",
  "onTrainEnd",
  "onEpochBegin",
  "onEpochEnd",
  "onBatchBegin",
  "onBatchEnd",
];

export interface Trainable {
  /** A Sequential trains through this inner model. */
  model?: Trainable;
  isTraining?: boolean;
  stopTraining: boolean;
  testFunction: TestFunction;
  getDedupedMetricsNames(): string[];
  makeTestFunction(): void;
  testLoop(test: TestFunction, ...rest: unknown[]): unknown;
  evaluateDataset(...args: unknown[]): Promise<unknown>;
}

/** It leaves `logs` as it is, since the next callback may expect tensors there. */
function numbersIn(logs: Logs): Record<string, number> {
  const numbers: Record<string, number> = {};
  for (const name in logs) {
    const value = logs[name];
    if (name === "batch" || name === "size") continue;
    if (typeof value === "number") numbers[name] = value;
    else if (isTensor(value) && value.size === 1 && !value.isDisposed) numbers[name] = readAside(value)[0] as number;
  }
  return numbers;
}

/**
 * Calls back as the running fit ends, even by an error: that calls no callback, but does clear `isTraining`. Each
 * watcher puts back what it found and passes the assignment on, so that any number of them come off cleanly.
 */
export function whenFitIsLeft(model: Trainable, callback: () => void): void {
  const before = Object.getOwnPropertyDescriptor(model, "isTraining");
  if (!model.isTraining || !before?.configurable) return;
  Object.defineProperty(model, "isTraining", {
    configurable: true,
    get: () => true,
    set(value) {
      Object.defineProperty(model, "isTraining", before);
      model.isTraining = value;
      shielded("fit", callback);
    },
  });
}

/** Follows one fit at a time. Another copy of tensorglass may call its public members, so they must stay. */
export class FitWatch {
  params: FitParams = {};
  hasOwnBar = false;
  /** Whether the list of callbacks calls `callbacksDone`. Otherwise this watch takes itself for the last of them. */
  toldWhenDone = false;
  /** Null between fits, and after a fault. */
  #undos: Undo[] | null = null;
  #openBatch: Logs | null = null;
  #lastEpochLogs: Logs = {};
  #awaitsData = false;
  #validated = false;

  constructor(
    private readonly subject: Trainable,
    private readonly listener: FitListener,
  ) {}

  /** The model whose loop runs. A Sequential gets a new one at each `compile`. */
  get model(): Trainable {
    return this.subject.model ?? this.subject;
  }

  /** Only `onTrainBegin` throws, where the listener refuses to start. */
  handle(event: FitEvent, index?: unknown, logs: Logs = {}): void {
    if (event === "onTrainBegin") this.#begin();
    else if (event === "onTrainEnd") this.#end();
    else this.#tell(() => this.#advance(event, index as number, logs));
    if (!this.toldWhenDone) this.callbacksDone(event);
  }

  /** All callbacks have had `event`. */
  callbacksDone(event: FitEvent): void {
    if (this.#validated || (event !== "onEpochBegin" && event !== "onBatchEnd")) return;
    this.#awaitsData = true;
    this.#tell(() => this.listener.awaitData());
  }

  #advance(event: FitEvent, index: number, logs: Logs): void {
    this.#awaitsData = false;
    if (event === "onEpochBegin") {
      this.#validated = false;
      this.#noteHistory();
      this.listener.beginEpoch(index);
    } else if (event === "onEpochEnd") {
      this.#lastEpochLogs = logs;
      this.listener.endEpoch(numbersIn(logs));
    } else if (event === "onBatchBegin") {
      this.#openBatch = logs;
      this.listener.beginStep();
    } else if (this.#openBatch) {
      this.#endStep(logs);
    }
  }

  /** The model's history keeps each epoch's scalars until the fit ends, unless a callback has read them. */
  #noteHistory(): void {
    for (const value of Object.values(this.#lastEpochLogs)) {
      if (isTensor(value) && value.size === 1 && !value.isDisposed) this.#undos?.push(noteHeld(value, SCALAR_BYTES));
    }
    this.#lastEpochLogs = {};
  }

  /** After a fault the listener's state is unknown, so it hears no more of this fit. */
  #tell(action: () => void): void {
    if (!this.#undos) return;
    const succeeded = shielded("fit", () => {
      action();
      return true;
    });
    if (!succeeded) this.#end();
  }

  #endStep(logs: Logs): void {
    this.#openBatch = null;
    this.listener.endStep(numbersIn(logs), logs.size as number);
  }

  #begin(): void {
    this.#end();
    const { epochs = null, samples, steps, batchSize, doValidation } = this.params;
    const stepsPerEpoch = steps ?? (samples && batchSize ? Math.ceil(samples / batchSize) : null);
    this.listener.beginTraining({ epochs, stepsPerEpoch, hasOwnBar: this.hasOwnBar });
    const undos: Undo[] = [];
    this.#undos = undos;
    this.#openBatch = null;
    this.#lastEpochLogs = {};
    this.#tell(() => {
      whenFitIsLeft(this.model, () => {
        if (this.#undos !== undos) return;
        // A fit that ends well has called onTrainEnd by now.
        unwinding.emit();
        this.#end();
      });
      if (doValidation) undos.push(this.#watchTestLoop(this.model), this.#watchEvaluateDataset(this.model));
    });
  }

  #end(): void {
    const undos = this.#undos;
    if (!undos) return;
    this.#undos = null;
    undoAll(undos);
    shielded("fit", () => this.listener.endTraining());
  }

  // No callback marks validation, and `fit` runs it inside its last batch. A user's own evaluate() is left alone.
  #watchTestLoop(model: Trainable): Undo {
    return intercept(model, "testLoop", (next) => (test, ...rest) => {
      const calledByFit = this.params.samples ? rest.length === 2 : this.#awaitsData;
      if (!calledByFit) return next.call(model, test, ...rest);
      this.#beginValidation();
      try {
        return next.call(model, this.#stepping(model, test), ...rest);
      } finally {
        this.#tell(() => this.listener.endTesting());
      }
    });
  }

  #watchEvaluateDataset(model: Trainable): Undo {
    return intercept(model, "evaluateDataset", (next) => (...args) => {
      if (this.params.samples || !this.#awaitsData) return next.apply(model, args);
      this.#beginValidation();
      // tfjs makes the test function and takes it from the model before its first `await`.
      let made: TestFunction | undefined;
      const undo = intercept(model, "makeTestFunction", (make) => () => {
        make.call(model);
        made = model.testFunction;
        model.testFunction = this.#stepping(model, made);
      });
      try {
        const evaluation = next.apply(model, args);
        const end = () => this.#tell(() => this.listener.endTesting());
        Promise.resolve(evaluation).then(end, end);
        return evaluation;
      } finally {
        undo();
        if (made) model.testFunction = made;
      }
    });
  }

  #beginValidation(): void {
    this.#awaitsData = false;
    this.#validated = true;
    this.#tell(() => {
      if (this.#openBatch) this.#endStep(this.#openBatch);
      this.listener.beginTesting();
    });
  }

  #stepping(model: Trainable, test: TestFunction): TestFunction {
    const names = model.getDedupedMetricsNames();
    return (inputs) => {
      this.#tell(() => this.listener.beginStep());
      const outputs = test(inputs);
      this.#tell(() => {
        const logs = Object.fromEntries(names.map((name, index) => [name, outputs[index]]));
        this.listener.endStep(numbersIn(logs), inputs[0]?.shape[0] ?? 1);
        this.listener.awaitData();
      });
      return outputs;
    };
  }
}

export function stopFit(model: ModelLike): void {
  (model as unknown as Trainable).stopTraining = true;
}

/** `fit` is too common a name to tell a model by. */
export const canFit = (model: unknown) => typeof (model as { fitDataset?: unknown })?.fitDataset === "function";
