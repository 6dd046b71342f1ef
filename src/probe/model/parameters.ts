import { invalid } from "../../base/arguments.js";
import type { ModelLike, TensorLike, Weight } from "../adapters/adapter-types.js";
import { asWeight, weightsOf } from "../adapters/models.js";
import { bytesOf } from "../adapters/tensor-values.js";

export interface ParameterCount {
  kind: "parameters";
  params: number;
  paramsMillions: number;
  bytes: number;
  /** Each trainable figure is null where `trainableReason` says why. */
  trainableParams: number | null;
  trainableParamsMillions: number | null;
  trainableBytes: number | null;
  trainableReason: string | null;
}

export const elementsOf = (weights: Weight[]) => weights.reduce((total, { tensor }) => total + tensor.size, 0);
const totalBytes = (weights: Weight[]) => weights.reduce((total, { tensor }) => total + bytesOf(tensor), 0);

function weightsIn(source: unknown): Weight[] {
  const listed = Array.isArray(source) ? source.map(asWeight) : null;
  const weights = listed ?? weightsOf(source);
  if (!weights || weights.includes(null)) {
    throw invalid("the argument of countParameters", "a LayersModel, a GraphModel or a list of variables", source);
  }
  return [...new Map((weights as Weight[]).map((weight) => [weight.tensor, weight])).values()];
}

/** A shared weight counts once. */
export function countParameters(source: ModelLike | readonly (TensorLike | { name: string })[]): ParameterCount {
  const weights = weightsIn(source);
  const known = weights.every((weight) => weight.trainable !== null);
  const trainable = weights.filter((weight) => weight.trainable);
  return {
    kind: "parameters",
    params: elementsOf(weights),
    paramsMillions: elementsOf(weights) / 1e6,
    bytes: totalBytes(weights),
    trainableParams: known ? elementsOf(trainable) : null,
    trainableParamsMillions: known ? elementsOf(trainable) / 1e6 : null,
    trainableBytes: known ? totalBytes(trainable) : null,
    trainableReason: known ? null : "A GraphModel's weights and plain tensors do not say whether they are trained.",
  };
}
