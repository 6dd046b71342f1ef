// The parts of tfjs-layers that the adapter uses, and where it finds their classes.
import { loadedModules } from "../../package-files.js";
import type { Tensor } from "./engine.js";

export interface LayerVariable {
  name: string;
  originalName?: string;
  trainable: boolean;
  val: Tensor;
}

export interface Layer {
  name: string;
  /** On models only. */
  layers?: Layer[];
  weights: LayerVariable[];
  trainableWeights: LayerVariable[];
  apply(this: Layer, inputs: unknown, options?: unknown): unknown;
  call(this: Layer, inputs: unknown, options?: unknown): unknown;
  getClassName(): string;
}

interface LayersPackage {
  LayersModel: { prototype: Layer };
}

export function isLayer(value: unknown): value is Layer {
  const layer = value as Layer | undefined;
  return typeof layer?.apply === "function" && typeof layer.getClassName === "function";
}

/** Node loads tfjs as CommonJS, also for `import`, so its classes are in the module cache. */
export function findModelPrototypes(): Layer[] {
  return loadedModules(/[\\/]@tensorflow[\\/]tfjs-layers[\\/]dist[\\/]tf-layers/).flatMap(
    (exports) => (exports as Partial<LayersPackage>).LayersModel?.prototype ?? [],
  );
}

/** `Layer.prototype`, of each copy of tfjs that is loaded and of `model`'s, which may be in a bundle. */
export function findLayerPrototypes(model?: unknown): Layer[] {
  const bases = [...findModelPrototypes(), ...(isLayer(model) ? [model] : [])].map((start) => {
    let base = start;
    while (Object.getPrototypeOf(base).apply) base = Object.getPrototypeOf(base);
    return base;
  });
  return [...new Set(bases)];
}
