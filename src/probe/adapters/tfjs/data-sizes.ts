// The bytes behind tfjs's data ids. Nearly all have memory of their own, of the size that tfjs has noted, and need no
// note of ours. The rest are views, strings and complex numbers.
import type { DataInfo, Tensor } from "./engine.js";
import { bytesPerElement } from "./views.js";

interface SharedMemory {
  readonly bytes: number;
  dataIds: number;
  /** Notes outlast the tracker that made them, and are then out of date. */
  readonly owner: DataSizes;
}

// Notes go on tfjs's own record of the data, which a second WeakMap would cost more to mirror.
const MEMORY = Symbol("tensorglass memory");
type NotedInfo = DataInfo & { [MEMORY]?: SharedMemory };

function bytesOf(tensor: Tensor, info: DataInfo): number {
  if (tensor.dtype !== "string") return tensor.size * bytesPerElement(tensor.dtype);
  try {
    const texts = info.backend.readSync(tensor.dataId) as Uint8Array[];
    return texts.reduce((total, text) => total + (text?.length ?? 0), 0);
  } catch {
    return 0; // a TensorFlow resource handle, which tfjs calls a string
  }
}

export class DataSizes {
  /** One object for all data ids that share memory. */
  memoryOf(info: NotedInfo): { readonly bytes: number } {
    const memory = info[MEMORY];
    return memory?.owner === this ? memory : info;
  }

  /** Sizes up a string or a complex tensor, once for its data. Returns by how much tfjs's size falls short. */
  measure(tensor: Tensor, info: NotedInfo): number {
    const isPlain = tensor.dtype !== "string" && tensor.dtype !== "complex64";
    if (isPlain || info[MEMORY]?.owner === this) return 0;
    const bytes = bytesOf(tensor, info);
    info[MEMORY] = { bytes, dataIds: 1, owner: this };
    return bytes - info.bytes;
  }

  addView(view: NotedInfo, source: NotedInfo): void {
    let memory = source[MEMORY];
    if (memory?.owner !== this) {
      memory = { bytes: source.bytes, dataIds: 1, owner: this };
      source[MEMORY] = memory;
    }
    memory.dataIds++;
    view[MEMORY] = memory;
  }

  /** For data that no tensor holds any more. Returns the bytes that are freed with it. */
  release(info: NotedInfo): number {
    const memory = info[MEMORY];
    if (memory === undefined || memory.owner !== this) return info.bytes;
    return --memory.dataIds === 0 ? memory.bytes : 0;
  }
}
