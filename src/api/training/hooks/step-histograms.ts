// Histograms of the weights and gradients of one training step.

import type { Undo, Weight } from "../../../probe/adapters/adapter-types.js";
import { valuesOf } from "../../../probe/adapters/tensor-values.js";
import { watchGradients } from "../../../probe/adapters/training.js";
import { histogramOf, type ValueHistogram } from "../../../probe/numerics/value-histogram.js";

export class StepHistograms {
  readonly #byTag = new Map<string, ValueHistogram>();
  readonly #stop: Undo | null;

  /** Takes them at each update that `optimizer` makes from now on, while the gradients are alive. */
  constructor(optimizer: unknown) {
    this.#stop = watchGradients(optimizer, (weights, gradients) => {
      this.#add("weights", weights);
      this.#add("gradients", gradients);
    });
  }

  end(): Map<string, ValueHistogram> {
    this.#stop?.();
    return this.#byTag;
  }

  #add(group: string, tensors: Weight[]): void {
    for (const { name, tensor } of tensors) {
      const histogram = histogramOf(valuesOf(tensor));
      if (histogram) this.#byTag.set(`${group}/${name}`, histogram);
    }
  }
}
