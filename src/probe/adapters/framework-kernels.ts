// The kernels of all frameworks that report theirs.
import { undoAll } from "../../base/intercept.js";
import type { KernelCost, KernelObserver, KernelRun, TensorLike, TransferObserver, Undo } from "./adapter-types.js";
import { adapterNamed, adapters } from "./registry.js";

export function watchKernels(observer: KernelObserver): Undo {
  const undos = adapters().flatMap(({ ops }) => ops?.watch(observer) ?? []);
  return () => undoAll(undos);
}

export function watchTransfers(observer: TransferObserver): Undo {
  const undos = adapters().flatMap(({ ops }) => ops?.watchTransfers?.(observer) ?? []);
  return () => undoAll(undos);
}

/** Two frameworks may mean different work by one name, so only the kernel's own is asked. */
export const builtInCostOf = (run: KernelRun): KernelCost | null =>
  adapterNamed(run.framework)?.ops?.costOf(run) ?? null;

export function outputBytesOf({ framework, outputs }: KernelRun): number {
  const values = adapterNamed(framework)?.values;
  let bytes = 0;
  for (let index = 0; values && index < outputs.length; index++) bytes += values.bytesOf(outputs[index] as TensorLike);
  return bytes;
}

/** Whether a framework that reports its kernels is loaded. */
export const reportsKernels = () => adapters().some((adapter) => adapter.ops && adapter.describe());
