// Host memory that grows like a leak and may be none. What is here is no `hostLeak`, and the report says that it was not judged.
import { formatBytes, formatCount } from "../../base/units.js";
import type { RecordedRetainer } from "../../format/records.js";
import type { ProcessModel } from "../model/process-model.js";
import { withGrowingInputs } from "../model/serving.js";
import type { KeptKind } from "./kept-growth.js";
import { describeRetainer } from "./leak-text.js";
import { loadsOf } from "./steady-rise.js";

export interface UnjudgedGrowth {
  covers(leak: { kind: string; grownBytes: number }): boolean;
  remark: string;
}

const MB = 2 ** 20;
const [KEPT_OF_A_THREAD, MAX_KEPT_OF_THREADS] = [8 * MB, 512 * MB];
const [MIN_RISE_BYTES, MIN_RISE_SHARE] = [48 * MB, 0.12];
const MIN_COPY_BYTES = 8 * MB;
// A copy's size is read only now and then, and malloc adds to it.
const MAX_COPY_FACTOR = 1.5;

function byInputs({ serving }: ProcessModel): UnjudgedGrowth | null {
  const [model] = withGrowingInputs(serving);
  if (!model) return null;
  const { name, runs, from, to } = model;
  return {
    covers: ({ kind }) => kind !== "heap",
    remark: `The inputs of "${name}" grew from ${formatCount(from)} to ${formatCount(to)} elements over ${formatCount(runs)} runs, as in generating one long text. So its slowing, and growth of memory outside the JS heap, were not judged.`,
  };
}

/** What malloc keeps of them levels off. */
function byBriefWorkers({ briefWorkers }: ProcessModel): UnjudgedGrowth | null {
  if (briefWorkers === 0) return null;
  const keptBytes = Math.min(briefWorkers * KEPT_OF_A_THREAD, MAX_KEPT_OF_THREADS);
  return {
    covers: ({ kind, grownBytes }) => kind === "native" && grownBytes < keptBytes,
    remark: "A small rise of native memory was not judged, since threads that come and go raise it for a while.",
  };
}

function byFileCopies({ serving: { lateCopyBytes } }: ProcessModel): UnjudgedGrowth | null {
  if (lateCopyBytes < MIN_COPY_BYTES) return null;
  return {
    covers: ({ kind, grownBytes }) => kind !== "heap" && grownBytes < MAX_COPY_FACTOR * lateCopyBytes,
    remark: `transformers.js copies each model file into memory bit by bit, and lets it go once it is whole. It had got to ${formatBytes(lateCopyBytes)}, so growth of about that size outside the JS heap was not judged. A longer run tells.`,
  };
}

/** A worker's heap is part of the native rest, which its garbage then raises too. */
export function byFewCollections(
  kind: KeptKind,
  thread: number,
  bytes: number,
  maker?: RecordedRetainer,
): UnjudgedGrowth {
  const subject = `${kind === "heap" ? "The JS heap" : "Memory in array buffers"}${thread ? ` of worker ${thread}` : ""}`;
  const made = maker ? ` ${describeRetainer(maker)}` : "";
  return {
    covers: (leak) => thread !== 0 && leak.kind === "native",
    remark: `${subject} grew by ${formatBytes(bytes)}, and V8 collected too seldom to tell a leak from garbage, so it was not judged.${made} A longer run tells, or tensorglass run --leak-sites full.`,
  };
}

/** One for each cause, from the first of the processes that has it. */
export const unjudgedGrowthOf = (processes: ProcessModel[]): UnjudgedGrowth[] =>
  [byInputs, byBriefWorkers, byFileCopies].flatMap((cause) => processes.map(cause).find(Boolean) ?? []);

/** Memory that was still rising at the end of a run, or of a server's load, and not steadily. */
export function unjudgedRise({
  processes: [outermost],
  ranks,
}: Record<"processes" | "ranks", ProcessModel[]>): string[] {
  const ends = { run: Infinity, load: Math.max(0, ...ranks.flatMap(loadsOf).map(({ to }) => to)) };
  return Object.entries(ends).flatMap(([what, end]) => {
    const rows = outermost?.samples.memory.rows.slice(0, -1).filter(({ start }) => start < end) ?? [];
    const [half = 0, late = 0, last = 0] = [0.5, 0.8, 0.999].map(
      (at) => rows[Math.floor(at * rows.length)]?.mean(0) ?? 0,
    );
    const isRising = last - half > Math.max(MIN_RISE_BYTES, MIN_RISE_SHARE * half) && last - late > (last - half) / 5;
    return rows.length >= 10 && isRising
      ? `Host memory rose by ${formatBytes(last - half)} in the second half of the ${what}, not steadily enough to call it a leak. A longer run tells.`
      : [];
  });
}
