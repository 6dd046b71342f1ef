// A process's resident memory, by kind.

import type { HostChannel } from "../../figures/catalogue.js";
import { type FrameworkInfo, homeOfTensors } from "../../format/framework-info.js";
import type { Row } from "./series.js";

/** The channels of `SampleStats.memory`. */
export const MEMORY_CHANNELS = [
  "hostMemory",
  "childResident",
  "heapResident",
  "arrayBuffers",
  "tensors",
] as const satisfies HostChannel[];

export type MemoryValues = readonly (number | null)[];

/** They add up to the resident memory of the process and its descendants. */
export interface MemoryKinds {
  heapBytes: number;
  arrayBufferBytes: number;
  tensorBytes: number;
  /** The rest: libraries, their allocations, and the heaps of worker threads. */
  nativeBytes: number;
  descendantBytes: number;
}

export const KIND_TITLES: Record<keyof MemoryKinds, string> = {
  heapBytes: "JS heap",
  arrayBufferBytes: "array buffers",
  tensorBytes: "tensors",
  nativeBytes: "native rest",
  descendantBytes: "child processes",
};

export const meansOf = (row: Row): MemoryValues => MEMORY_CHANNELS.map((_, channel) => row.mean(channel));

/** Null where the heap was not read. Memory that was never written to is not resident, so each kind gets what is left at most. */
export function splitMemory(values: MemoryValues, framework: FrameworkInfo | null): MemoryKinds | null {
  const [total, descendants, heap, buffers, tensors] = values;
  if (total == null || heap == null || buffers == null) return null;
  let left = total;
  const take = (bytes: number) => {
    const taken = Math.min(left, Math.max(0, bytes));
    left -= taken;
    return taken;
  };
  const home = homeOfTensors(framework);
  const onHost = home === "buffers" || home === "native" ? (tensors ?? 0) : 0;
  const [heapBytes, descendantBytes, tensorBytes] = [take(heap), take(descendants ?? 0), take(onHost)];
  const arrayBufferBytes = take(buffers - (home === "buffers" ? onHost : 0));
  return { heapBytes, arrayBufferBytes, tensorBytes, nativeBytes: left, descendantBytes };
}
