// Which kinds of a process's host memory grow steadily.
import { formatBytes, formatSeconds } from "../../base/units.js";
import { homeOfTensors } from "../../format/framework-info.js";
import type { RecordedRetainer } from "../../format/records.js";
import type { Collections } from "../model/collections.js";
import { type MemoryKinds, meansOf, splitMemory } from "../model/host-memory.js";
import type { ProcessModel } from "../model/process-model.js";
import type { Row } from "../model/series.js";
import { keptGrowthOf } from "./kept-growth.js";
import { axesOf, floorsOf, loadsOf, type Rise, steadyRise, WARM_UP_SECONDS } from "./steady-rise.js";
import { byFewCollections, type UnjudgedGrowth, unjudgedGrowthOf } from "./unjudged-growth.js";

export interface HostLeak {
  /** `resident` is memory whose kind is not known, as in a job that is not Node's. */
  kind: "heap" | "arrayBuffers" | "native" | "resident";
  thread: number;
  grownBytes: number;
  overSeconds: number;
  bytesPerSecond: number;
  /** For each repeat of `path`. Null where no section repeats, a server has several routes, or several threads share the repeats. */
  bytesPerStep: number | null;
  path: string | null;
  /** The first limit that it will reach, where any is known. */
  limit: { of: "heap" | "cgroup" | "machine"; bytes: number; secondsLeft: number } | null;
  retainer: RecordedRetainer | null;
  /** Where native memory grows. */
  section: string | null;
}

export interface HostGrowth {
  leaks: HostLeak[];
  /** On a rise that may be garbage, or a warm-up. */
  remark: string | null;
}

const MB = 2 ** 20;
const RESIDENT = { minBytes: 24 * MB, isSampled: true };
/** For growth that only serves to explain other growth. */
const ANY = { minBytes: MB, isSampled: false };
// A job that still runs may be warming up or loading, and time will tell.
const MIN_LIVE_SECONDS = 30;
// A healthy job whose tensors peaked at 136 MB grew by up to six times that.
const ARENA_FACTOR = 10;
// Slower growth ends no job.
const MAX_SECONDS_LEFT = 90 * 86_400;

function limitOf(process: ProcessModel, kind: HostLeak["kind"], thread: number, rise: Rise): HostLeak["limit"] {
  const limits = process.limitsOf(thread);
  const resident = process.samples.lastMemory?.[0] ?? 0;
  const [first] = (
    [
      ["heap", kind === "heap" ? limits?.heapBytes : null, rise.lastBytes],
      ["cgroup", limits?.cgroupBytes, resident],
      ["machine", limits?.machineBytes, resident],
    ] as const
  )
    .flatMap(([of, bytes, used]) =>
      bytes ? { of, bytes, secondsLeft: Math.max(0, bytes - used) / rise.bytesPerSecond } : [],
    )
    .sort((a, b) => a.secondsLeft - b.secondsLeft);
  return first ?? null;
}

function leakOf(process: ProcessModel, kind: HostLeak["kind"], thread: number, rise: Rise, by?: Collections): HostLeak {
  const { axis, grownBytes, seconds, bytesPerSecond, bytesPerUnit } = rise;
  const { heap, buffers, section } = by?.retained ?? {};
  // Routes are asked for side by side, so growth keeps pace with innocent ones too.
  const loads = loadsOf(process).map((load) => load.section?.names[0]);
  const isOneOfRoutes = loads.length > 1 && loads.includes(axis.section?.names[0]);
  const countsOtherThreads = kind !== "native" && kind !== "resident" && (axis.section?.threads.size ?? 0) > 1;
  const repeated = isOneOfRoutes || countsOtherThreads ? null : axis.section;
  return {
    kind,
    thread,
    grownBytes,
    overSeconds: seconds,
    bytesPerSecond,
    bytesPerStep: repeated ? bytesPerUnit : null,
    path: repeated?.path ?? null,
    limit: limitOf(process, kind, thread, rise),
    retainer: (kind === "heap" ? heap : kind === "arrayBuffers" ? buffers : null) ?? null,
    section: (kind === "native" && section) || null,
  };
}

const rateOfAll = (leaks: { bytesPerSecond: number }[]) => leaks.reduce((sum, leak) => sum + leak.bytesPerSecond, 0);

/** malloc keeps freed tensors' room in the arena of each thread, so at first it grows by several times their peak. */
const mayBeArenas = ({ samples, framework }: ProcessModel, { seconds, grownBytes }: Rise) =>
  homeOfTensors(framework) === "native" &&
  seconds < WARM_UP_SECONDS &&
  grownBytes < ARENA_FACTOR * (samples.host.tensors.peak ?? 0);

/** `others` has the growth that is already known, and that may lie in this process's resident memory, which holds that of `inside`. */
function growthOf(process: ProcessModel, others: { bytesPerSecond: number }[], inside = [process]): HostGrowth {
  // A launcher has no sections of its own, and must not call a leak what the job's own process is too young to call one.
  const hasSections = inside.some(({ sections }) => sections.size > 0);
  const axes = axesOf(process).map((axis) => (hasSections ? { ...axis, isAlone: false } : axis));
  const kindAt = (kind: keyof MemoryKinds) => (row: Row) => splitMemory(meansOf(row), process.framework)?.[kind];
  const tensors = steadyRise(floorsOf(process, kindAt("tensorBytes")), axes, ANY);
  const leaks: HostLeak[] = [];
  const main = process.collections.find(({ thread }) => thread === 0)?.collections;
  const threads = [{ thread: 0, collections: main }, ...process.collections.filter(({ thread }) => thread !== 0)];
  const uncollected: UnjudgedGrowth[] = [];
  for (const { thread, collections } of threads) {
    for (const kind of ["heap", "arrayBuffers"] as const) {
      const growth = keptGrowthOf(process, axes, kind, thread, collections);
      if (!growth) continue;
      // A tensor that no kernel has used yet is an array buffer too.
      const grownBytes = "rise" in growth ? growth.rise.grownBytes : growth.unjudgedBytes;
      if (kind === "arrayBuffers" && (tensors?.grownBytes ?? 0) > grownBytes / 2) continue;
      if ("rise" in growth) leaks.push(leakOf(process, kind, thread, growth.rise, collections));
      else
        uncollected.push(
          byFewCollections(kind, thread, grownBytes, collections?.retained[kind === "heap" ? kind : "buffers"]),
        );
    }
  }
  const hasKinds = splitMemory(process.samples.lastMemory ?? [], process.framework) !== null;
  const rest = steadyRise(floorsOf(process, hasKinds ? kindAt("nativeBytes") : (row) => row.mean(0)), axes, RESIDENT);
  const known = rateOfAll([...others, ...leaks, ...(tensors ? [tensors] : [])]);
  const isUnexplained = rest && rest.bytesPerSecond > 2 * known;
  const mayLevelOff =
    isUnexplained && ((process.state === "running" && rest.seconds < MIN_LIVE_SECONDS) || mayBeArenas(process, rest));
  if (isUnexplained && !mayLevelOff) leaks.push(leakOf(process, hasKinds ? "native" : "resident", 0, rest, main));
  const unjudged = [...unjudgedGrowthOf(inside), ...uncollected];
  return {
    leaks: leaks.filter(
      (leak) => (leak.limit?.secondsLeft ?? 0) < MAX_SECONDS_LEFT && !unjudged.some(({ covers }) => covers(leak)),
    ),
    remark: mayLevelOff
      ? `Host memory has risen by ${formatBytes(rest.grownBytes)} in ${formatSeconds(rest.seconds)}, and may yet level off. A longer run tells.`
      : (uncollected[0]?.remark ?? null),
  };
}

/** By process. A launcher has one only where the processes below it do not explain its growth. */
export function hostGrowthOf(processes: ProcessModel[]): Map<ProcessModel, HostGrowth> {
  const ranks = processes.filter(({ isLauncher }) => !isLauncher);
  const found = new Map(ranks.map((process) => [process, growthOf(process, [])]));
  const ofRanks = ranks.flatMap((process) => {
    const own = (row: Row) => (row.mean(0) ?? 0) - (row.mean(1) ?? 0);
    const byTime = axesOf(process)
      .slice(-1)
      .map((axis) => ({ ...axis, from: process.start }));
    const points = floorsOf(process, own);
    const [first, last] = [points[0], points.at(-1)];
    const mean = first && last && last !== first ? (last.bytes - first.bytes) / (last.seconds - first.seconds) : 0;
    return { bytesPerSecond: Math.max(mean, steadyRise(points, byTime, ANY)?.bytesPerSecond ?? 0) };
  });
  const known = [...ofRanks, ...[...found.values()].flatMap(({ leaks }) => leaks)];
  for (const launcher of processes.filter(({ isLauncher }) => isLauncher))
    found.set(launcher, growthOf(launcher, known, ranks));
  return found;
}
