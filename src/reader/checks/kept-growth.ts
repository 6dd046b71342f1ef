// Whether a thread's heap or its array buffers keep growing. Only a full collection tells a leak from garbage, and V8
// may make few: it lets a small heap grow fourfold between two.
import { BUFFERS, type Collections, HEAP } from "../model/collections.js";
import { MEMORY_CHANNELS } from "../model/host-memory.js";
import type { ProcessModel } from "../model/process-model.js";
import type { Series } from "../model/series.js";
import { type Axis, floorsOf, MIN_POINTS, type Point, type Rise, steadyRise } from "./steady-rise.js";

export type KeptKind = "heap" | "arrayBuffers";

/** Growth that is a leak, growth that may be one or may be garbage, or neither. */
export type KeptGrowth = { rise: Rise } | { unjudgedBytes: number } | null;

const MB = 2 ** 20;
const KEPT = { minBytes: 12 * MB, isSampled: false };
const MIN_UNJUDGED_BYTES = 24 * MB;
// A bounded buffer that fills up after the last collection looks like a leak until the next. So that collection must
// come this late in the work, or the growth that it has confirmed be this large.
const [MIN_COLLECTED_SHARE, LARGE_BYTES] = [0.7, 100 * MB];
// A collection that frees more than this of what the heap has gained may have met such a buffer when it was full.
const MAX_FREED_SHARE = 0.5;
const MAX_RATE_CHANGE = 0.25;
// A leak makes V8 collect ever less often. Where the last gap began before this share of the work, it is most of the evidence.
const MAX_START_OF_LONG_GAP = 0.75;

const shareAt = ({ from, to, at }: Axis, seconds: number) => (at(seconds) - at(from)) / (at(to) - at(from));

const pointsOf = (series: Series | undefined, channel: number): Point[] =>
  (series?.rows ?? [])
    .flatMap((row) => (row.min(channel) === null ? [] : { seconds: row.start, bytes: row.min(channel) as number }))
    .sort((a, b) => a.seconds - b.seconds);

/** Where memory no longer rises, no collection comes to say so. With its garbage it then stays below what a leak would reach. */
function hasStopped(risenBytes: number, last: Point, rise: Rise): boolean {
  const { axis } = rise;
  const expected = (axis.at(axis.to) - axis.at(last.seconds)) * rise.bytesPerUnit;
  return expected >= rise.grownBytes / 4 && risenBytes < expected / 3;
}

/** Data that is loaded at one stroke raises the level in one part of the time. */
function wasEven(levelAt: (seconds: number) => number, first: Point, last: Point): boolean {
  const levels = [0.1, 0.3, 0.5, 0.7, 0.9].map((share) =>
    levelAt(first.seconds + share * (last.seconds - first.seconds)),
  );
  return levels.slice(1).every((level, at) => level - (levels[at] as number) >= 0.1 * (last.bytes - first.bytes));
}

/** Of levels that include garbage. The first quarter of the work may hold a warm-up. */
function unjudgedRiseOf(points: Point[], axis: Axis): KeptGrowth {
  const late = points.filter(({ seconds }) => seconds <= axis.to && shareAt(axis, seconds) >= 0.25);
  const unjudgedBytes = (late.at(-1)?.bytes ?? 0) - (late[0]?.bytes ?? 0);
  return unjudgedBytes >= MIN_UNJUDGED_BYTES ? { unjudgedBytes } : null;
}

/** From one collection to the next. */
function riseBetween(first: Point, last: Point, axis: Axis): Rise {
  const [grownBytes, seconds] = [last.bytes - first.bytes, last.seconds - first.seconds];
  const bytesPerUnit = grownBytes / (axis.at(last.seconds) - axis.at(first.seconds));
  return { axis, grownBytes, seconds, bytesPerUnit, bytesPerSecond: grownBytes / seconds, lastBytes: last.bytes };
}

/** The earliest collection since which each has found the growth that the last one found. `points` are two or more. */
function startOfEvenRise(points: Point[], axis: Axis): Point {
  const rateFrom = (at: number) => riseBetween(points[at] as Point, points[at + 1] as Point, axis).bytesPerUnit;
  let start = points.length - 2;
  const lastRate = rateFrom(start);
  while (start > 0 && Math.abs(lastRate / rateFrom(start - 1) - 1) < MAX_RATE_CHANGE) start--;
  return points[start] as Point;
}

/** `collections` is undefined where the thread has had none. */
export function keptGrowthOf(
  process: ProcessModel,
  axes: Axis[],
  kind: KeptKind,
  thread: number,
  collections: Collections | undefined,
): KeptGrowth {
  const points = pointsOf(collections?.levels, kind === "heap" ? HEAP : BUFFERS);
  // A worker's heap and buffers are sampled only as part of the resident memory.
  const sampled = MEMORY_CHANNELS.indexOf(thread !== 0 ? "hostMemory" : kind === "heap" ? "heapResident" : kind);
  const { rows } = process.samples.memory;
  const levelAt = (seconds: number) => (rows.find(({ end }) => end >= seconds) ?? rows.at(-1))?.max(sampled) ?? 0;
  const steady = steadyRise(points, axes, KEPT);
  const axis = steady?.axis ?? (axes[0] as Axis);
  // The first collection after the work may be the only one that tells how it ended.
  const within = points.filter(({ seconds }, at) => seconds >= axis.from && (points[at - 1]?.seconds ?? 0) < axis.to);
  const [before, last] = [within.at(-2), within.at(-1)];
  const withGarbage =
    kind === "heap"
      ? pointsOf(collections?.withGarbage, HEAP)
      : floorsOf(process, (row) => (thread === 0 ? row.mean(sampled) : null));
  if (!before || !last) return unjudgedRiseOf(withGarbage, axis);
  const areMany = shareAt(axis, before.seconds) > MAX_START_OF_LONG_GAP * shareAt(axis, last.seconds);
  if (!steady && areMany && within.length >= MIN_POINTS) return null;
  // The heap first fills the pages that the collection has freed, which its resident size does not show.
  const scavenged = kind === "heap" ? withGarbage.findLast(({ seconds }) => seconds <= axis.to) : undefined;
  const risenBytes = Math.max(levelAt(axis.to) - levelAt(last.seconds + 0.4), (scavenged?.bytes ?? 0) - last.bytes);
  const first = startOfEvenRise(within, axis);
  const rise = steady ?? riseBetween(first, last, axis);
  if (!(rise.grownBytes >= KEPT.minBytes && rise.bytesPerUnit < Infinity) || hasStopped(risenBytes, last, rise))
    return null;
  const freedBytes = kind === "heap" ? (collections?.lastFreedBytes ?? Infinity) : Infinity;
  const isEven = first !== before || (freedBytes < MAX_FREED_SHARE * rise.grownBytes && wasEven(levelAt, first, last));
  const isLarge = rise.grownBytes >= LARGE_BYTES;
  const isLeak = steady ? isLarge || shareAt(axis, last.seconds) >= MIN_COLLECTED_SHARE : isLarge && isEven;
  return isLeak ? { rise } : { unjudgedBytes: rise.grownBytes };
}
