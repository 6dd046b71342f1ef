// Reads tensors' values, or only their sums where the values are on a GPU.

import type { DeviceSums, TensorLike } from "../adapter-types.js";
import { readAside, runAside } from "./aside.js";
import { type Engine, findEngine, isOnGpu, type Tensor, type Values } from "./engine.js";
import { bytesPerElement } from "./views.js";

// Below this, copying a tensor to the host is quicker than launching ten kernels.
const MIN_DEVICE_ELEMENTS = 1 << 14;
const SUMS = 6;

export function isTensor(value: unknown): value is Tensor {
  const tensor = value as Tensor | undefined;
  return typeof tensor?.dataSync === "function" && typeof tensor.dataId === "object";
}

export function isDisposed(tensor: TensorLike): boolean {
  return (tensor as Tensor).isDisposed;
}

export function valuesOf(tensor: TensorLike): Values {
  return readAside(tensor as Tensor);
}

function sumsOf(engine: Engine, x: Tensor): Tensor {
  const map = (kernel: string, input: Tensor) => engine.runKernel(kernel, { x: input });
  const total = (input: Tensor) => engine.runKernel("Sum", { x: input }, { axis: null, keepDims: false });
  const abs = map("Abs", x);
  const max = engine.runKernel("Max", { x }, { reductionIndices: null, keepDims: false });
  const min = engine.runKernel("Min", { x }, { axis: null, keepDims: false });
  const sums = [total(x), total(abs), total(map("Square", x)), min, max, total(map("Sign", abs))];
  return engine.runKernel("Pack", sums, { axis: 0 });
}

export function sumOnDevice(tensors: TensorLike[]): (DeviceSums | null)[] {
  const engine = findEngine();
  const onDevice = tensors.filter((tensor) => tensor.dtype === "float32" && tensor.size >= MIN_DEVICE_ELEMENTS);
  if (!engine || !isOnGpu(engine) || onDevice.length === 0) return tensors.map(() => null);

  // One read for all, since each waits for the device. Each tensor's temporaries go before the next's come.
  const fetched = runAside(engine, () => {
    const rows = onDevice.map((tensor) => engine.tidy(() => sumsOf(engine, tensor as Tensor)));
    return engine.runKernel("Pack", rows, { axis: 0 }).dataSync();
  });
  const rowOf = new Map(onDevice.map((tensor, row) => [tensor, [...fetched.subarray(row * SUMS, (row + 1) * SUMS)]]));
  return tensors.map((tensor) => {
    const row = rowOf.get(tensor);
    if (!row?.every(Number.isFinite)) return null;
    const [sum = 0, sumAbs = 0, sumSquares = 0, finiteMin = 0, finiteMax = 0, nonZeros = 0] = row;
    const maxAbs = Math.max(Math.abs(finiteMin), Math.abs(finiteMax));
    const squaresVanish = maxAbs > 0 && maxAbs < 1e-15; // in float32
    const zeros = Math.max(0, tensor.size - nonZeros);
    return squaresVanish ? null : { sum, sumAbs, sumSquares, maxAbs, zeros, finiteMin, finiteMax };
  });
}

export const bytesOf = (tensor: TensorLike) =>
  tensor.dtype === "string" ? 0 : tensor.size * bytesPerElement(tensor.dtype);
