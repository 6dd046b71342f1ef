// Of the traced tensors, those that belong to a growth: their line has left some behind at many of its rises.
import type { LiveTensor, TensorHolder } from "../adapters/types.js";
import { groupBy } from "../base/group-by.js";
import { countSites, type SiteCount } from "./census.js";

/** `tensors` have their `period` among `markCount` rises. */
export function blame(tensors: LiveTensor[], markCount: number): { sites: SiteCount[]; holder: TensorHolder | null } {
  // What is older than the first rise was there before it, and the newest may yet be freed.
  const traced = tensors.filter(({ site, period = 0 }) => site && period > 0);
  const lines = groupBy(traced, ({ site }) => site).map((members) => {
    const periods = new Set(members.map(({ period }) => period));
    return { members, rises: periods.size - (periods.has(markCount) ? 0.5 : 0) };
  });
  const most = lines.reduce((best, { rises }) => Math.max(best, rises), 0);
  const guilty = lines.filter(({ rises }) => rises >= Math.max(1.5, most / 2));
  guilty.sort((a, b) => b.rises - a.rises || b.members.length - a.members.length);
  const [holders] = groupBy(guilty[0]?.members ?? [], ({ holder }) => holder).sort((a, b) => b.length - a.length);
  return { sites: guilty.flatMap(({ members }) => countSites(members)), holder: holders?.[0]?.holder ?? null };
}
