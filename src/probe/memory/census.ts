// Groups live tensors, and compares one such count with the next.

import type { Site } from "../../base/sources/site.js";
import type { LiveTensor, LiveTensors, TensorKind } from "../adapters/adapter-types.js";

export interface SiteCount extends Site {
  count: number;
}

export interface TensorGroup {
  shape: number[];
  dtype: string;
  variable: boolean;
  count: number;
  /** A buffer that several tensors share is counted with one of them: a variable, else the oldest. */
  bytes: number;
  /** Where the tensors that were traced came from, most first. */
  sites: SiteCount[];
}

export interface Census {
  kind: "census";
  label: string | null;
  /** All live tensors, each buffer once. */
  count: number;
  bytes: number;
  /** Largest first. */
  groups: TensorGroup[];
  /** Null the first time. Then the groups that grew, with `count`, `bytes` and `sites` as the increase. */
  growth: TensorGroup[] | null;
  /** Tensors older than the profiler, which tfjs cannot list. They are in the totals, and in no group. */
  unlisted: { count: number; bytes: number };
}

export function groupKey({ shape, dtype, variable }: TensorKind): string {
  return `${variable ? "variable " : ""}${dtype}[${shape}]`;
}

const largestFirst = (a: TensorGroup, b: TensorGroup) => b.bytes - a.bytes || b.count - a.count;
const mostFirst = (a: SiteCount, b: SiteCount) => b.count - a.count;

export function countSites(tensors: readonly LiveTensor[]): SiteCount[] {
  const counts = new Map<Site, number>();
  for (const { site } of tensors) if (site) counts.set(site, (counts.get(site) ?? 0) + 1);
  return [...counts].map(([site, count]) => ({ ...site, count })).sort(mostFirst);
}

function groupTensors(tensors: LiveTensor[]): TensorGroup[] {
  const members = new Map<string, { tensors: LiveTensor[]; bytes: number }>();
  const counted = new Set<object>();
  for (const tensor of [...tensors.filter((each) => each.variable), ...tensors.filter((each) => !each.variable)]) {
    const key = groupKey(tensor);
    const group = members.get(key) ?? { tensors: [], bytes: 0 };
    members.set(key, group);
    group.tensors.push(tensor);
    if (!counted.has(tensor.buffer)) group.bytes += tensor.buffer.bytes;
    counted.add(tensor.buffer);
  }
  return [...members.values()]
    .map((group) => {
      const { shape, dtype, variable } = group.tensors[0] as LiveTensor;
      const sites = countSites(group.tensors);
      return { shape: [...shape], dtype, variable, count: group.tensors.length, bytes: group.bytes, sites };
    })
    .sort(largestFirst);
}

/** The sites that gained most, as far as they explain `increase`: the rest hold tensors that merely replaced untraced ones. */
function siteGrowth(now: SiteCount[], before: SiteCount[], increase: number): SiteCount[] {
  let explained = 0;
  const earlier = ({ file, line }: Site) => before.find((site) => site.file === file && site.line === line)?.count ?? 0;
  return now
    .map((site) => ({ ...site, count: site.count - earlier(site) }))
    .sort(mostFirst)
    .filter((site, index, sites) => {
      const needed = explained < increase || site.count === sites[index - 1]?.count;
      explained += site.count;
      return needed && site.count > 0;
    });
}

function growthOf(groups: TensorGroup[], earlierGroups: TensorGroup[]): TensorGroup[] {
  const earlier = new Map(earlierGroups.map((group) => [groupKey(group), group]));
  return groups
    .flatMap((group) => {
      const before = earlier.get(groupKey(group));
      const count = group.count - (before?.count ?? 0);
      const bytes = Math.max(0, group.bytes - (before?.bytes ?? 0));
      return count > 0 ? [{ ...group, count, bytes, sites: siteGrowth(group.sites, before?.sites ?? [], count) }] : [];
    })
    .sort(largestFirst);
}

export function takeCensus(label: string | null, live: LiveTensors, previous: Census | null): Census {
  const groups = groupTensors(live.tensors);
  const listedBytes = groups.reduce((total, group) => total + group.bytes, 0);
  return {
    kind: "census",
    label,
    count: live.count,
    bytes: live.bytes,
    groups,
    growth: previous && growthOf(groups, previous.groups),
    unlisted: { count: live.count - live.tensors.length, bytes: Math.max(0, live.bytes - listedBytes) },
  };
}

/** The largest groups only, for a run file. */
export function abridge({ kind: _, ...census }: Census): Omit<Census, "kind"> {
  return { ...census, groups: census.groups.slice(0, 15), growth: census.growth?.slice(0, 10) ?? null };
}
