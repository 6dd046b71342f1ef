// The parts of tfjs-layers that the adapter uses, and where it finds their classes.
import { loadedModules } from "../../../base/package-files.js";
import type { FitHandlers } from "../adapter-types.js";
import type { Tensor } from "./engine.js";

export interface LayerVariable {
  name: string;
  originalName?: string;
  trainable: boolean;
  val: Tensor;
}

export interface Layer {
  name: string;
  /** Only a model has layers. */
  layers?: Layer[];
  weights: LayerVariable[];
  trainableWeights: LayerVariable[];
  apply(this: Layer, inputs: unknown, options?: unknown): unknown;
  call(this: Layer, inputs: unknown, options?: unknown): unknown;
  getClassName(): string;
}

export interface FitParams {
  epochs?: number;
  samples?: number | null;
  steps?: number | null;
  batchSize?: number | null;
  doValidation?: boolean;
}

export interface Callback extends FitHandlers {
  params?: FitParams;
  /** Only a CustomCallback has `yieldEvery`, and `yield`, which is the user's `onYield`. */
  yieldEvery?: unknown;
  yield?: unknown;
}

export interface CallbackList
  extends Record<keyof FitHandlers, (index?: unknown, logs?: Record<string, unknown>) => Promise<void>> {
  callbacks: Callback[];
  setParams(params: FitParams): void;
  setModel(model: unknown): void;
}

export interface LayersPackage {
  LayersModel: { new (): Layer; prototype: Layer };
  CustomCallback: new (handlers: object, yieldEvery: unknown) => Callback;
  CallbackList: { prototype: CallbackList };
}

export function isLayer(value: unknown): value is Layer {
  const layer = value as Layer | undefined;
  return typeof layer?.apply === "function" && typeof layer.getClassName === "function";
}

/** Node loads tfjs as CommonJS, also for `import`, so its classes are in the module cache. */
export function findLayersPackages(): LayersPackage[] {
  const modules = loadedModules(/[\\/]@tensorflow[\\/]tfjs-layers[\\/]dist[\\/]tf-layers/) as LayersPackage[];
  return modules.filter((exports) => exports.LayersModel);
}

/** `Layer.prototype`, of each copy of tfjs that is loaded and of `model`'s, which may be in a bundle. */
export function findLayerPrototypes(model?: unknown): Layer[] {
  const bases = [
    ...findLayersPackages().map(({ LayersModel }) => LayersModel.prototype),
    ...(isLayer(model) ? [model] : []),
  ].map((start) => {
    let base = start;
    while (Object.getPrototypeOf(base).apply) base = Object.getPrototypeOf(base);
    return base;
  });
  return [...new Set(bases)];
}
