// Sums and counts over all elements. They add up exactly, which means of means do not.
import type { TensorLike } from "../adapters/adapter-types.js";
import { sumOnDevice, valuesOf } from "../adapters/tensor-values.js";
import { native } from "../addon/load.js";

export type NumberArray =
  | Float32Array
  | Float64Array
  | Int8Array
  | Int16Array
  | Int32Array
  | Uint8Array
  | Uint8ClampedArray
  | Uint16Array
  | Uint32Array;

export interface Moments {
  count: number;
  sum: number;
  sumAbs: number;
  sumSquares: number;
  /** The largest magnitude is NaN if any element is. */
  maxAbs: number;
  zeros: number;
  nan: number;
  inf: number;
  /** Of the finite elements. The extremes of none are infinite. */
  finiteSum: number;
  finiteMin: number;
  finiteMax: number;
}

export function isNumberArray(value: unknown): value is NumberArray {
  return ArrayBuffer.isView(value) && "length" in value && !/^Big/.test(value.constructor.name);
}

function reduceInJs(values: NumberArray): number[] {
  let [sum, sumAbs, sumSquares, maxAbs, zeros, nan, inf] = [0, 0, 0, 0, 0, 0, 0];
  let [finiteSum, finiteMin, finiteMax] = [0, Infinity, -Infinity];
  for (const value of values) {
    sum += value;
    sumAbs += Math.abs(value);
    sumSquares += value * value;
    maxAbs = Math.max(maxAbs, Math.abs(value));
    if (value === 0) zeros++;
    else if (Number.isNaN(value)) nan++;
    else if (!Number.isFinite(value)) inf++;
    if (!Number.isFinite(value)) continue;
    finiteSum += value;
    finiteMin = Math.min(finiteMin, value);
    finiteMax = Math.max(finiteMax, value);
  }
  return [sum, sumAbs, sumSquares, maxAbs, zeros, nan, inf, finiteSum, finiteMin, finiteMax];
}

const reduced = new Float64Array(10);

function momentsOfArray(values: NumberArray): Moments {
  if (!native().addon?.reduce(values, reduced)) reduced.set(reduceInJs(values));
  const [sum = 0, sumAbs = 0, sumSquares = 0, maxAbs = 0, zeros = 0, nan = 0, inf = 0] = reduced;
  const [finiteSum = 0, finiteMin = 0, finiteMax = 0] = reduced.subarray(7);
  const sums = { sum, sumAbs, sumSquares, maxAbs: nan > 0 ? Number.NaN : maxAbs };
  return { count: values.length, ...sums, zeros, nan, inf, finiteSum, finiteMin, finiteMax };
}

export function momentsOf(sources: (TensorLike | NumberArray)[]): Moments[] {
  const tensors = sources.filter((source): source is TensorLike => !isNumberArray(source));
  const onDevice = sumOnDevice(tensors);
  return sources.map((source) => {
    if (isNumberArray(source)) return momentsOfArray(source);
    const sums = onDevice.get(source);
    return sums
      ? { count: source.size, ...sums, nan: 0, inf: 0, finiteSum: sums.sum }
      : momentsOfArray(valuesOf(source));
  });
}

export function addMoments(parts: Moments[]): Moments {
  const total = (key: keyof Moments) => parts.reduce((sum, part) => sum + part[key], 0);
  return {
    count: total("count"),
    sum: total("sum"),
    sumAbs: total("sumAbs"),
    sumSquares: total("sumSquares"),
    maxAbs: parts.reduce((max, part) => Math.max(max, part.maxAbs), 0),
    zeros: total("zeros"),
    nan: total("nan"),
    inf: total("inf"),
    finiteSum: total("finiteSum"),
    finiteMin: parts.reduce((min, part) => Math.min(min, part.finiteMin), Infinity),
    finiteMax: parts.reduce((max, part) => Math.max(max, part.finiteMax), -Infinity),
  };
}

/** Integers, booleans and strings are always finite. */
export const canBeNonFinite = (tensor: TensorLike) => /float|complex/.test(tensor.dtype);
