// The training loops of all frameworks that have one.
import type { TrainingCapability } from "./adapter.js";
import type { TrainingObserver } from "./adapter-types.js";
import { adapters, firstAnswer } from "./registry.js";
import { shielded } from "./shielded.js";

/** Follows each framework from when it is loaded, for the rest of the process. */
export function watchTraining(observer: TrainingObserver): void {
  for (const adapter of adapters()) {
    const { training, title } = adapter;
    if (training) adapter.whenLoaded(() => shielded(title, () => training.watch(observer)));
  }
}

/** Whether the synchronous stack is inside a callback of a training loop. It costs a stack capture. */
export const isInTrainingCallback = () => adapters().some(({ training }) => training?.isInCallback());

/** Null for what no framework can fit. */
export const trainingOf = (model: unknown) =>
  firstAnswer(({ training }) => (training?.canFit(model) ? training : null));

export const watchGradients: TrainingCapability["watchGradients"] = (optimizer, callback) =>
  firstAnswer(({ training }) => training?.watchGradients(optimizer, callback));

export const batchesOf: TrainingCapability["batchesOf"] = (source) =>
  firstAnswer(({ training }) => training?.batchesOf(source));
