// Keeps a forced collection from shrinking the room that V8 leaves the heap. After its first full collection, V8 lets the
// heap grow fourfold; after any later one, often by just 8 MB. Dead array buffers use that up, and V8 then collects without pause.
import type { HeapLevels } from "../addon/heap.js";
import { threads } from "../base/package-files.js";

const FIRST_GROWTH_PERCENT = 300;
// Under a lower limit, V8 never gives that much.
const MIN_LIMIT_BYTES = 2 ** 31;
// A larger heap has had several collections, if only before the profiler counted them.
const MAX_USED_BYTES = 2 ** 27;
// The job's own choice stands, and V8 aborts where a frozen flag is set.
const JOBS_FLAGS = /heap[-_]growing[-_]percent|freeze[-_]flags/;
// A job may change `execArgv` for its children, and a worker's need not have the process's flags.
const startFlags = process.execArgv.join(" ");
const MAY_SET_FLAG = "tensorglass.maySetHeapFlag";

function maySetFlag(): boolean {
  const { isMainThread, getEnvironmentData } = threads();
  return isMainThread ? !JOBS_FLAGS.test(startFlags) : getEnvironmentData(MAY_SET_FLAG) === true;
}

/** Only the main thread knows the process's flags. Workers that start from now on inherit what it knows. */
export const tellWorkersOfFlags = () => threads().setEnvironmentData(MAY_SET_FLAG, maySetFlag());

/** Whether the job would still have that first room, had `forcedCount` of its full collections not been forced. */
export const hasFirstRoom = ({ fullCollections, usedBytes, limitBytes }: HeapLevels, forcedCount: number) =>
  fullCollections - forcedCount <= 1 && usedBytes < MAX_USED_BYTES && limitBytes >= MIN_LIMIT_BYTES && maySetFlag();

export function keepingFirstRoom<T>(collect: () => T): T {
  const { setFlagsFromString } = process.getBuiltinModule("node:v8");
  setFlagsFromString(`--heap-growing-percent=${FIRST_GROWTH_PERCENT}`);
  try {
    return collect();
  } finally {
    setFlagsFromString("--heap-growing-percent=0");
  }
}
