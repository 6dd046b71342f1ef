// What the rest of the package asks of the frameworks. Each function covers all active adapters.
import { outputBytesOf, watchKernels, watchTransfers } from "./framework-kernels.js";
import { adapters, describe, firstAnswer, whenLoaded } from "./registry.js";
import { watchAllocationFailures, watchTensors } from "./tensors.js";
import { isInTrainingCallback, watchTraining } from "./training.js";

export const frameworks = {
  describe,
  whenLoaded,
  packageNames: () => adapters().flatMap(({ packageNames = [] }) => packageNames),
  prepareForLanguageModels: () => {
    for (const { language } of adapters()) language?.prepare();
  },
  languageGap: () => firstAnswer(({ language }) => language?.gap()),
  isHelperProcess: () => adapters().some(({ language }) => language?.isHelperProcess?.()),
  watchTensors,
  watchAllocationFailures,
  watchKernels,
  watchTransfers,
  watchTraining,
  isInTrainingCallback,
  outputBytesOf,
};
