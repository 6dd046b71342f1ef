// Reads a tensor of any framework, through the adapter that knows it.
import type { Adapter, ValuesCapability } from "./adapter.js";
import type { DeviceSums, TensorLike } from "./adapter-types.js";
import { adapters, firstAnswer } from "./registry.js";

/** Null for what no adapter takes for a tensor. The functions below take what this gives. */
export const tensorOf = (value: unknown) => firstAnswer(({ values }) => values?.tensorOf(value));

export function ownerOf(tensor: TensorLike): Adapter & { values: ValuesCapability } {
  const owner = adapters().find(({ values }) => values?.tensorOf(tensor));
  if (!owner) throw new TypeError("tensorglass: an adapter has handed out a tensor that its `values` does not know.");
  return owner as Adapter & { values: ValuesCapability };
}

export const isDisposed = (tensor: TensorLike) => ownerOf(tensor).values.isDisposed(tensor);
export const isOutOfReach = (tensor: TensorLike) => ownerOf(tensor).values.isOutOfReach?.(tensor) ?? false;
export const bytesOf = (tensor: TensorLike) => ownerOf(tensor).values.bytesOf(tensor);
export const valuesOf = (tensor: TensorLike) => ownerOf(tensor).values.read(tensor);

/** Has an entry for each tensor that its framework could sum without a copy to the host. */
export function sumOnDevice(tensors: TensorLike[]): Map<TensorLike, DeviceSums> {
  const entries = adapters().flatMap(({ values }) => {
    const own = tensors.filter((tensor) => values?.tensorOf(tensor));
    const sums = values?.sumOnDevice?.(own) ?? [];
    return sums.flatMap((each, index) => (each ? [[own[index] as TensorLike, each] as const] : []));
  });
  return new Map(entries);
}
