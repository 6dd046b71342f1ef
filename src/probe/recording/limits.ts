// How much memory, and how many cores, this thread and this process may take.
import { availableParallelism, totalmem } from "node:os";
import { cgroupCores, cgroupLimitBytes } from "../../base/cgroup.js";
import { threads } from "../../base/package-files.js";
import type { FieldsOf } from "../../format/records.js";

/** V8's own figure includes the young generation, which holds nothing for long. That matters where the limit is low. */
function oldGenerationBytes(): number | null {
  const flags = `${process.env.NODE_OPTIONS} ${process.execArgv.join(" ")}`;
  const asked = [...flags.matchAll(/--max[-_]old[-_]space[-_]size[= ](\d+)/g)].at(-1)?.[1];
  return 2 ** 20 * Number(asked ?? threads().resourceLimits?.maxOldGenerationSizeMb) || null;
}

/** `heapLimitBytes` is V8's figure, where the thread's heap is watched. */
export function readLimits(heapLimitBytes: number | undefined): FieldsOf<"limits"> {
  const [machineBytes, cgroupBytes] = [totalmem(), cgroupLimitBytes()];
  return {
    heapBytes: heapLimitBytes ? Math.min(heapLimitBytes, oldGenerationBytes() ?? Infinity) : null,
    cgroupBytes: cgroupBytes < machineBytes ? cgroupBytes : null,
    machineBytes,
    cores: Math.min(availableParallelism(), cgroupCores()),
  };
}
