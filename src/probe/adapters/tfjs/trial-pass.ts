// Runs a model once, for its cost, and leaves no trace on it.

import { intercept, undoAll } from "../../../base/intercept.js";
import { formatShape } from "../../../base/units.js";
import type { InputFactory, ModelLike, Undo } from "../adapter-types.js";
import { type Engine, findEngine, type Tensor } from "./engine.js";
import { isLayer, type Layer } from "./layers.js";
import { isTensor } from "./tfjs-values.js";
import { isGraphModel } from "./weights.js";

interface Input {
  name: string;
  shape?: (number | null)[];
  dtype?: string;
}

const MASKS = ["dropoutMask", "recurrentDropoutMask"] as const;
const INNER_LAYERS = ["layers", "layer", "forwardLayer", "backwardLayer", "cell", "cells"] as const;

type Recurrent = Layer & { stateful?: boolean; resetStates(): void } & {
  [mask in (typeof MASKS)[number]]?: Tensor | Tensor[] | null;
};

function allLayers(layer: Layer): Layer[] {
  const inner = INNER_LAYERS.flatMap((key) => (layer as unknown as Record<string, unknown>)[key]);
  return [layer, ...inner.filter(isLayer).flatMap(allLayers)];
}

/** Even in inference, a recurrent layer moves its state on and keeps new dropout masks. */
function freezeState(layer: Recurrent): Undo[] {
  const undos = MASKS.filter((key) => key in layer).map((key): Undo => {
    const mask = layer[key] ?? null;
    layer[key] = null;
    return () => {
      for (const made of [layer[key] ?? []].flat()) made.dispose();
      layer[key] = mask;
    };
  });
  return layer.stateful && "resetStates" in layer ? [...undos, intercept(layer, "resetStates", () => () => {})] : undos;
}

function zerosFor(engine: Engine, { name, shape, dtype = "float32" }: Input): Tensor {
  const sizes = shape?.map((size, axis) => (size !== null && size >= 0 ? size : axis === 0 ? 1 : null));
  if (!sizes || sizes.includes(null)) {
    const known = sizes ? `the shape ${formatShape(sizes)}` : "no declared shape";
    throw new Error(`Its input "${name}" has ${known}. Pass a function that makes the inputs.`);
  }
  return engine.runKernel("Fill", {}, { shape: sizes, value: dtype === "string" ? "" : 0, dtype });
}

function run(model: ModelLike, inputs: unknown): void {
  if (!isGraphModel(model))
    return void (model as unknown as { predictOnBatch(x: unknown): unknown }).predictOnBatch(inputs);
  model.execute(inputs);
}

export function infer(model: ModelLike, makeInputs: InputFactory | undefined, observe: () => Undo): number[][] {
  const engine = findEngine() as Engine;
  const undos = isLayer(model)
    ? [...new Set(allLayers(model))].flatMap((layer) => freezeState(layer as Recurrent))
    : [];
  const depth = engine.state.scopeStack.length;
  engine.startScope("tensorglass");
  try {
    const given = makeInputs ? makeInputs() : (model.inputs as Input[]).map((input) => zerosFor(engine, input));
    const inputs = isTensor(given) ? [given] : Object.values(given ?? {});
    if (inputs.length === 0 || !inputs.every(isTensor)) {
      throw new Error(
        "The function that makes the inputs must return a tensor or a list of tensors, and not a promise.",
      );
    }
    undos.push(observe());
    run(model, inputs.length === 1 ? inputs[0] : given);
    return inputs.map((tensor) => [...tensor.shape]);
  } finally {
    undoAll(undos);
    while (engine.state.scopeStack.length > depth) engine.endScope();
  }
}
