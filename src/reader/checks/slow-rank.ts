// The finding that one rank holds up the others.

import type { RunModel } from "../model/run-model.js";
import type { Check } from "./finding.js";
import { describeStraggler, findStragglers } from "./stragglers.js";

const hasSeveralRanks = ({ ranks }: Pick<RunModel, "ranks">) =>
  new Set(ranks.map(({ header }) => header.rank)).size > 1;

export const slowRank: Check = {
  whenClear: "No rank is much slower than the others.",
  applies: hasSeveralRanks,
  find: ({ ranks, seconds }) => {
    if (!hasSeveralRanks({ ranks })) return [];
    const timings = ranks.map((process) => ({
      rank: process.header.rank,
      stage: process.totals.stage,
      throttled: process.cards.some((card) => card.levels.throttle.peak !== null)
        ? process.cards.flatMap((card) => [...card.throttle.reasons])
        : null,
      sections: [...process.sections.values()].flatMap((section) => {
        const { path, count } = section;
        if (count === 0) return [];
        const { p50Seconds, p95Seconds } = section.durations();
        return [{ path, count, p50Seconds, p95Seconds }];
      }),
    }));
    return findStragglers(timings)
      .slice(0, 5)
      .map((straggler) => ({
        kind: "slowRank",
        cost: Math.min(1, straggler.lostSeconds / seconds),
        title: `Rank ${straggler.rank} is slower than the others`,
        evidence: describeStraggler(straggler),
        advice:
          "In a synchronous job every rank waits for it. Check its card, its host's load and the size of its shard.",
        subject: {
          process: ranks.find(({ header, sections }) => header.rank === straggler.rank && sections.size > 0),
          section: straggler.path,
        },
      }));
  },
};
