// A model of any framework, through the adapter that knows it.

import type { ListedWeight } from "./adapter-types.js";
import { adapters, firstAnswer } from "./registry.js";
import { tensorOf } from "./tensor-values.js";

/** Null for what no adapter takes for a model. */
export const weightsOf = (model: unknown) => firstAnswer(({ models }) => models?.weightsOf(model));

export const adapterOfModel = (model: unknown) => adapters().find(({ models }) => models?.weightsOf(model));

/** Takes a framework's own kinds of weight, a tensor, or `{ name, tensor }`. Null for anything else. */
export function asWeight(value: unknown): ListedWeight | null {
  const own = firstAnswer(({ models }) => models?.asWeight?.(value));
  if (own) return own;
  const bare = tensorOf(value);
  if (bare) return { name: null, tensor: bare, trainable: null };
  const named = (value ?? {}) as { name?: string; tensor?: unknown };
  const tensor = tensorOf(named.tensor);
  return tensor && { name: named.name ?? null, tensor, trainable: null };
}
