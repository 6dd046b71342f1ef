// A model's weights, and the gradients that an optimizer applies to them.

import { intercept } from "../../../base/intercept.js";
import type { ListedWeight, OptimizerLike, Undo, Weight } from "../adapter-types.js";
import { shielded } from "../shielded.js";
import { findEngine, type Tensor } from "./engine.js";
import { isLayer, type Layer, type LayerVariable } from "./layers.js";
import { isTensor } from "./tfjs-values.js";

export interface GraphModel {
  weights: Record<string, Tensor[]>;
  execute(inputs: unknown): unknown;
}

export function isGraphModel(value: unknown): value is GraphModel {
  return typeof (value as { executeAsync?: unknown })?.executeAsync === "function";
}

export function asWeight(value: unknown): ListedWeight | null {
  if (isTensor(value)) return { name: value.name ?? null, tensor: value, trainable: value.trainable ?? null };
  const { name, val, trainable } = (value ?? {}) as LayerVariable;
  return isTensor(val) ? { name, tensor: val, trainable } : null;
}

// A frozen model's own `weights` and `nonTrainableWeights` are not to be relied on, so its layers are asked.
function variablesOf(layer: Layer): LayerVariable[] {
  return layer.layers ? layer.layers.flatMap(variablesOf) : layer.weights;
}

export function weightsOf(model: unknown): Weight[] | null {
  if (isGraphModel(model)) {
    const named = Object.entries(model.weights).flatMap(([name, tensors]) =>
      tensors.map((each) => [each, name] as const),
    );
    return [...new Map(named)].map(([tensor, name]) => ({ name, tensor, trainable: null }));
  }
  if (!isLayer(model)) return null;
  const trained = new Set(model.trainableWeights);
  return [...new Set(variablesOf(model))].map((weight) => ({
    name: weight.name,
    tensor: weight.val,
    trainable: trained.has(weight) && weight.trainable,
  }));
}

type Gradients = { name: string; tensor: Tensor | null }[] | Record<string, Tensor | null>;

export function watchGradients(
  optimizer: unknown,
  callback: (weights: Weight[], gradients: Weight[]) => void,
): Undo | null {
  if (typeof (optimizer as OptimizerLike | undefined)?.applyGradients !== "function") return null;
  return intercept(optimizer as { applyGradients(gradients: Gradients): void }, "applyGradients", (next) => (given) => {
    shielded("the gradients", () => {
      const entries = Array.isArray(given)
        ? given.map(({ name, tensor }) => [name, tensor] as const)
        : Object.entries(given);
      const variables = findEngine()?.state.registeredVariables ?? {};
      const named = (name: string, tensor: Tensor | null | undefined) =>
        tensor ? [{ name, tensor, trainable: true }] : [];
      callback(
        entries.flatMap(([name]) => (variables[name]?.trainable ? named(name, variables[name]) : [])),
        entries.flatMap(([name, tensor]) => named(name, tensor)),
      );
    });
    return next.call(optimizer, given);
  });
}
