// Of the traced tensors, those that belong to a growth: their line has left some behind at many of its rises.

import { groupBy } from "../../base/group-by.js";
import type { Site } from "../../base/sources/site.js";
import type { LiveTensor, TensorHolder } from "../adapters/adapter-types.js";
import { groupKey, type SiteCount } from "./census.js";

export interface LeakSite extends SiteCount {
  /** What it has left so far. Untraced tensors count where they have the shape of its traced ones. */
  leftBytes: number;
}

const MIN_RISES = 1.5;
// A line that leaks less often than another must show it more clearly, and from early on, unlike a bounded buffer.
const MIN_RARER_RISES = 2.5;

/**
 * The memory that `traced` tensors have added. A buffer is shared out among the like of its oldest holder, so views of
 * it add none. Nor does one that was there before the rises, or that has been viewed all through them.
 */
function addedBytesOf(traced: LiveTensor[], all: LiveTensor[], markCount: number): Map<LiveTensor, number> {
  const buffers = new Set(traced.map(({ buffer }) => buffer));
  const sharing = all.filter(({ buffer }) => buffers.has(buffer));
  const added = new Map<LiveTensor, number>();
  for (const holders of groupBy(sharing, ({ buffer }) => buffer)) {
    const oldest = holders[0] as LiveTensor;
    const [first, last] = [oldest.period ?? 0, holders.at(-1)?.period ?? 0];
    if (first === 0 || last - first > Math.max(1, markCount / 2)) continue;
    const alike = holders.filter((tensor) => groupKey(tensor) === groupKey(oldest));
    for (const tensor of alike) added.set(tensor, oldest.buffer.bytes / alike.length);
  }
  return added;
}

/** `tensors` have their `period` among `markCount` rises. */
export function blame(tensors: LiveTensor[], markCount: number): { sites: LeakSite[]; holder: TensorHolder | null } {
  // What is older than the first rise was there before it, and the newest may yet be freed.
  const later = tensors.filter(({ period = 0 }) => period > 0);
  const standsFor = new Map<LiveTensor, number>();
  for (const group of groupBy(later, groupKey)) {
    const traced = group.filter(({ site }) => site);
    for (const tensor of traced) standsFor.set(tensor, group.length / traced.length);
  }
  const added = addedBytesOf([...standsFor.keys()], tensors, markCount);
  const lines = groupBy([...standsFor.keys()], ({ site }) => site).map((members) => {
    const periods = new Set(members.map(({ period = 0 }) => period));
    const bytes = members.reduce(
      (sum, tensor) => sum + (added.get(tensor) ?? 0) * (standsFor.get(tensor) as number),
      0,
    );
    const isEarly = Math.min(...periods) <= 0.75 * markCount;
    return { members, bytes, isEarly, rises: periods.size - (periods.has(markCount) ? 0.5 : 0) };
  });
  const most = lines.reduce((best, { rises }) => Math.max(best, rises), 0);
  const guilty = lines
    .filter(({ rises, isEarly }) => rises >= Math.max(MIN_RISES, most / 2) || (rises >= MIN_RARER_RISES && isEarly))
    .sort((a, b) => b.bytes - a.bytes || b.members.length - a.members.length);
  const [holders] = groupBy(guilty[0]?.members ?? [], ({ holder }) => holder).sort((a, b) => b.length - a.length);
  return {
    sites: guilty.map(({ members, bytes }) => ({
      ...(members[0]?.site as Site),
      count: members.length,
      leftBytes: Math.round(bytes),
    })),
    holder: holders?.[0]?.holder ?? null,
  };
}
