// Each layer's output shape, parameters, FLOPs and activation bytes, from one real pass.

import { invalid } from "../../base/arguments.js";
import { ProfilingUnavailable } from "../../base/errors.js";
import type { InputFactory, LayerRun, ModelLike } from "../adapters/adapter-types.js";
import { weightsOf } from "../adapters/models.js";
import { bytesOf } from "../adapters/tensor-values.js";
import { type FlopCount, FlopTally, observeInference } from "./flops.js";
import { countParameters, elementsOf, type ParameterCount } from "./parameters.js";

export interface LayerSummary {
  name: string;
  type: string;
  /** More than 1 for a shared layer, whose FLOPs and activations are added up. */
  calls: number;
  /** The output shapes are those of the layer's first call. */
  outputShapes: number[][];
  /** A weight that layers share is counted with the first. */
  params: number;
  flops: number;
  /** The size of the layer's outputs. */
  activationBytes: number;
}

export interface ModelSummary {
  kind: "modelSummary";
  /** The layers are in the order in which they ran. A nested model gives its own layers. */
  layers: LayerSummary[];
  parameters: ParameterCount;
  flops: FlopCount;
}

export function summarizeModel(model: ModelLike, makeInputs?: InputFactory): ModelSummary {
  if (!weightsOf(model)) throw invalid("the first argument of summarizeModel", "a LayersModel", model);
  const tally = new FlopTally();
  const layers = new Map<object, LayerSummary>();
  const counted = new Set<object>();
  let flopsBefore = 0;

  const afterLayer = ({ id, name, type, weights, outputs }: LayerRun) => {
    const outputShapes = outputs.map((output) => [...output.shape]);
    const layer = layers.get(id) ?? { name, type, calls: 0, outputShapes, params: 0, flops: 0, activationBytes: 0 };
    layers.set(id, layer);
    layer.calls++;
    layer.params += elementsOf(weights.filter(({ tensor }) => !counted.has(tensor) && counted.add(tensor)));
    layer.flops += tally.forward.flops - flopsBefore;
    flopsBefore = tally.forward.flops;
    for (const output of outputs) layer.activationBytes += bytesOf(output);
  };
  const attribute = { sites: false, model, afterLayer };
  const inputShapes = observeInference(model, makeInputs, { attribute, after: (run) => void tally.add(run) });
  if (layers.size === 0) {
    throw new ProfilingUnavailable(
      "This model has no layers, as a GraphModel has none. Use profileOps for its kernels.",
    );
  }
  return {
    kind: "modelSummary",
    layers: [...layers.values()],
    parameters: countParameters(model),
    flops: tally.result(inputShapes),
  };
}
