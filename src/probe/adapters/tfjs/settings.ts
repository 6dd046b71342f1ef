// What a model and its optimizer say of themselves, for the run's settings.
import type { Settings } from "../adapter-types.js";
import { weightsOf } from "./weights.js";

interface Optimizer {
  learningRate?: unknown;
  getClassName?(): string;
}

/** A Sequential works through an inner model, which it names after itself. */
export const nameOf = ({ name }: { name?: unknown }) => String(name).replace(/_model$/, "");

export function optimizerSettingsOf(value: unknown): Settings {
  const optimizer = value as Optimizer | undefined;
  const { learningRate } = optimizer ?? {};
  return {
    optimizer: optimizer?.getClassName?.() ?? optimizer?.constructor?.name,
    learningRate: typeof learningRate === "number" ? learningRate : null,
  };
}

export function modelSettingsOf(model: object): Settings {
  return {
    model: nameOf(model),
    parameters: weightsOf(model)?.reduce((sum, { tensor }) => sum + tensor.size, 0),
    ...optimizerSettingsOf((model as { optimizer?: unknown }).optimizer),
  };
}
