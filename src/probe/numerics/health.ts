// Statistics of parameters and gradients: which layer explodes, and which is dead.

import { aListOf, anObject, check, checkOptions, invalid } from "../../base/arguments.js";
import type { ModelLike, OptimizerLike, TensorLike } from "../adapters/adapter-types.js";
import { asWeight, weightsOf } from "../adapters/models.js";
import { isDisposed, isOutOfReach, ownerOf, tensorOf } from "../adapters/tensor-values.js";
import { watchGradients } from "../adapters/training.js";
import { addMoments, isNumberArray, type Moments, momentsOf, type NumberArray } from "./moments.js";

type Entry = TensorLike | NumberArray | { name: string } | null | undefined;

/** Tensors, variables, a layer's weights, `{ name, tensor }` pairs or typed arrays. A `null` is skipped. */
export type TensorCollection = readonly Entry[] | Readonly<Record<string, Entry>> | ReadonlyMap<string, Entry>;

/** `maxAbs`, the means, the norm and the share are null where there are no elements, and NaN where one is NaN. */
export interface Statistics extends Omit<Moments, "maxAbs" | "finiteSum" | "finiteMin" | "finiteMax"> {
  maxAbs: number | null;
  meanAbs: number | null;
  mean: number | null;
  l2Norm: number | null;
  /** The share of elements that are zero, from 0 to 1. */
  zeroShare: number | null;
  /** These three are of the finite elements, and null where there are none. */
  finiteMin: number | null;
  finiteMax: number | null;
  finiteMean: number | null;
}

export interface TensorStatistics extends Statistics {
  name: string;
  shape: number[];
}

export interface HealthGroup extends Statistics {
  tensors: TensorStatistics[];
}

export interface HealthStats {
  kind: "health";
  params: HealthGroup;
  grads: HealthGroup;
}

interface Named {
  name: string;
  source: TensorLike | NumberArray;
}

const finiteCountOf = ({ count, nan, inf }: Pick<Moments, "count" | "nan" | "inf">) => count - nan - inf;

function statisticsOf({ finiteSum, finiteMin, finiteMax, ...moments }: Moments): Statistics {
  const { count, sum, sumAbs, sumSquares, maxAbs, zeros } = moments;
  const finite =
    finiteCountOf(moments) > 0
      ? { finiteMin, finiteMax, finiteMean: finiteSum / finiteCountOf(moments) }
      : { finiteMin: null, finiteMax: null, finiteMean: null };
  if (count === 0)
    return { ...moments, maxAbs: null, meanAbs: null, mean: null, l2Norm: null, zeroShare: null, ...finite };
  return {
    ...moments,
    maxAbs,
    meanAbs: sumAbs / count,
    mean: sum / count,
    l2Norm: Math.sqrt(sumSquares),
    zeroShare: zeros / count,
    ...finite,
  };
}

// A part from a release that had no finite figures makes them NaN.
const toMoments = (part: Statistics): Moments => ({
  ...part,
  maxAbs: part.maxAbs ?? 0,
  finiteSum: part.finiteMean === null ? 0 : part.finiteMean * finiteCountOf(part),
  finiteMin: part.finiteMin === null ? Infinity : part.finiteMin,
  finiteMax: part.finiteMax === null ? -Infinity : part.finiteMax,
});

const addStatistics = (parts: Statistics[]) => statisticsOf(addMoments(parts.map(toMoments)));

function entriesOf(option: string, collection: object): [string, unknown][] {
  const weights = weightsOf(collection);
  if (weights) return weights.filter((weight) => weight.trainable !== false).map(({ name, tensor }) => [name, tensor]);
  if (isNumberArray(collection) || tensorOf(collection)) return [[option, collection]];
  if (collection instanceof Map) return [...collection];
  if (!Array.isArray(collection)) return Object.entries(collection);
  return collection.map((entry, index) => [asWeight(entry)?.name ?? String(index), entry]);
}

function collect(option: string, collection: object = []): Named[] {
  const seen = new Set<object>();
  return entriesOf(option, collection).flatMap(([name, entry]): Named[] => {
    if (entry == null || (entry as { tensor?: unknown }).tensor === null) return [];
    if (isNumberArray(entry)) return entry.length > 0 ? [{ name, source: entry }] : [];
    const weight = asWeight(entry);
    const where = `${option}[${JSON.stringify(name)}] of healthStats`;
    if (!weight || weight.tensor.dtype === "string")
      throw invalid(where, "a tensor of numbers or a typed array", entry);
    if (isDisposed(weight.tensor)) {
      const advice = ownerOf(weight.tensor).disposedWeightHint ?? "Take the statistics while it is alive.";
      throw new Error(`tensorglass: ${where} is disposed. ${advice}`);
    }
    if (isOutOfReach(weight.tensor))
      throw new Error(`tensorglass: ${where} is on the GPU, and is not read. Pass a tensor whose data is on the CPU.`);
    // One tensor can be the gradient of two weights, but a shared weight is one weight.
    const repeated = option === "params" && seen.has(weight.tensor);
    seen.add(weight.tensor);
    return weight.trainable === false || weight.tensor.size === 0 || repeated ? [] : [{ name, source: weight.tensor }];
  });
}

function groupOf(entries: Named[]): HealthGroup {
  const tensors = momentsOf(entries.map((entry) => entry.source)).map((moments, index) => {
    const { name, source } = entries[index] as Named;
    return { name, shape: isNumberArray(source) ? [source.length] : [...source.shape], ...statisticsOf(moments) };
  });
  return { ...addStatistics(tensors), tensors };
}

/** Gives statistics over all elements of the trainable, non-empty tensors, and for each of them. */
export function healthStats(input: { params?: TensorCollection | ModelLike; grads?: TensorCollection }): HealthStats {
  checkOptions("healthStats", input, { params: anObject, grads: anObject });
  return {
    kind: "health",
    params: groupOf(collect("params", input.params)),
    grads: groupOf(collect("grads", input.grads)),
  };
}

/** Merges as if the elements had all been in one process. Tensors of one name become one entry. */
export function mergeHealthStats(parts: readonly HealthStats[]): HealthStats {
  const aResult = {
    allowed: "a result of healthStats",
    accepts: (part: unknown) => (part as HealthStats)?.kind === "health",
  };
  check("the argument of mergeHealthStats", parts, aListOf(aResult));
  const merge = (groups: HealthGroup[]): HealthGroup => {
    const byName = new Map<string, TensorStatistics>();
    for (const tensor of groups.flatMap((group) => group.tensors)) {
      const earlier = byName.get(tensor.name);
      byName.set(tensor.name, earlier ? { ...earlier, ...addStatistics([earlier, tensor]) } : tensor);
    }
    return { ...addStatistics(groups), tensors: [...byName.values()] };
  };
  return {
    kind: "health",
    params: merge(parts.map((part) => part.params)),
    grads: merge(parts.map((part) => part.grads)),
  };
}

export interface GradientCapture extends Disposable {
  /** The statistics of the gradients, and of the weights just before they were updated. Null until the step has run. */
  readonly stats: HealthStats | null;
  /** Gives up on a step that has not come. `using` calls it. */
  cancel(): void;
}

/** Takes health statistics during the next step of an optimizer, or of a compiled model's. Other steps cost nothing. */
export function captureGradients(source: OptimizerLike | { optimizer: OptimizerLike }): GradientCapture {
  const optimizer = (source as { optimizer?: OptimizerLike })?.optimizer ?? (source as OptimizerLike);
  const cancel = watchGradients(optimizer, (params, grads) => {
    capture.cancel();
    capture.stats = healthStats({ params, grads });
  });
  if (!cancel) throw invalid("the argument of captureGradients", "an optimizer or a compiled model", source);
  const capture = { stats: null as HealthStats | null, cancel, [Symbol.dispose]: cancel };
  return capture;
}
