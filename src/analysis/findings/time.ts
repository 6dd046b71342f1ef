// Findings about where the time goes.

import { formatSeconds } from "../../base/units.js";
import type { ProcessModel } from "../process-model.js";
import type { RunModel } from "../run-model.js";
import { SECONDS, type SectionStats } from "../section-stats.js";
import { median } from "../series.js";
import { describeStraggler, findStragglers } from "../stragglers.js";
import { type Detector, type Finding, percent, worstOf } from "./finding.js";

const DATA_NAME =
  /^(data|(data|batch)[ _-]?(wait|load\w*)|load\w*([ _-]?(data|batch))?|input|fetch\w*|(next|get)[ _-]?batch)$/i;
const MIN_REPEATS = 5;
const MIN_DATA_SHARE = 0.2;
// Then the loading overlaps the GPU's work, and costs nothing.
const FULLY_BUSY_PERCENT = 90;
const MIN_IDLE_SHARE = 0.3;

const MIN_REPEATS_FOR_TREND = 30;
const MIN_SLOWING = 1.3;
const MIN_LOST_SHARE = 0.05;
const MIN_LOST_SECONDS = 0.1;

const PREFETCH =
  "Prepare the next batch while this one trains (tf.data's prefetch, or a worker), decode once and cache, and build tensors from typed arrays.";

function waitsInSections(process: ProcessModel): Finding[] {
  const utilization = process.cards[0]?.levels.utilization.mean ?? null;
  const isData = (name: string) => DATA_NAME.test(name);
  const waits = [...process.sections.values()].filter(
    ({ names, count }) => count >= MIN_REPEATS && names.findIndex(isData) === names.length - 1,
  );
  const [longest] = waits.sort((a, b) => b.totalSeconds - a.totalSeconds);
  if (!longest || (utilization ?? 0) >= FULLY_BUSY_PERCENT) return [];
  // The waits of one loop count together, as those of an epoch's training and of its validation.
  const ofLoop = waits.filter(({ names }) => names[0] === longest.names[0]);
  const spans = ofLoop.flatMap(({ series }) => series.thinned(1));
  const loopSeconds = Math.max(...spans.map(({ end }) => end)) - Math.min(...spans.map(({ start }) => start));
  const seconds = ofLoop.reduce((sum, { totalSeconds }) => sum + totalSeconds, 0);
  const share = Math.min(1, seconds / loopSeconds);
  const cost = Math.min(1, seconds / process.seconds);
  if (!(share >= MIN_DATA_SHARE) || cost < MIN_LOST_SHARE) return [];
  const rest = ofLoop.slice(1, 4).map(({ path, totalSeconds }) => ` "${path}" took ${formatSeconds(totalSeconds)}.`);
  const card = utilization === null ? "" : ` The GPU was ${Math.round(utilization)}% utilized.`;
  return [
    {
      kind: "dataWait",
      cost,
      title: `${utilization === null ? "Training" : "The GPU"} waits for data ${percent(share)} of the time`,
      evidence: `"${longest.path}" took ${formatSeconds(longest.totalSeconds)} of the loop's ${formatSeconds(loopSeconds)}, ${formatSeconds(longest.totalSeconds / longest.count)} a batch.${rest.join("")}${card}`,
      advice: PREFETCH,
    },
  ];
}

/** For a job with no sections, such as one in Python. */
function idleCards({ cards, seconds }: RunModel): Finding[] {
  return cards.flatMap(({ card: { activity, gpu } }): Finding[] => {
    const share = activity.idleSeconds / activity.seconds;
    if (activity.pauses < MIN_REPEATS || share < MIN_IDLE_SHARE) return [];
    return [
      {
        kind: "dataWait",
        cost: Math.min(1, activity.idleSeconds / seconds),
        title: `The GPU is idle ${percent(share)} of the time, probably waiting for data`,
        evidence: `${gpu.name} fell idle ${activity.pauses} times between bursts of work, for ${formatSeconds(activity.idleSeconds)} in all.`,
        advice: `${PREFETCH} Checkpoints and logging can do the same.`,
      },
    ];
  });
}

export const dataWait: Detector = (model) => {
  const inSections = worstOf(model, model.ranks, waitsInSections);
  return inSections.length > 0 ? inSections : idleCards(model).slice(0, 1);
};

function slowingOf(process: ProcessModel, section: SectionStats): Finding[] {
  if (section.count < MIN_REPEATS_FOR_TREND) return [];
  const means = section.series.means(SECONDS, 100);
  const fifth = (index: number) =>
    median(means.slice(Math.floor((index * means.length) / 5), Math.floor(((index + 1) * means.length) / 5)));
  const fifths = [0, 1, 2, 3, 4].map(fifth) as [number, number, number, number, number];
  const [first, second, third, fourth, last] = fifths;
  // A hiccup, or a slow start, is no trend.
  const keepsRising =
    last >= MIN_SLOWING * first && third > first && fourth > 1.1 * Math.max(first, second) && last > third;
  const lostSeconds = (fifths.reduce((sum, each) => sum + each - first, 0) * section.count) / 5;
  if (!keepsRising || lostSeconds < Math.max(MIN_LOST_SECONDS, MIN_LOST_SHARE * process.seconds)) return [];
  return [
    {
      kind: "slowingDown",
      // Of a section and the one around it, the inner is named.
      cost: Math.min(1, lostSeconds / process.seconds) * (1 - 0.1 / section.names.length),
      title: `"${section.path}" gets slower as the run goes on`,
      evidence: `Its median rose from ${formatSeconds(first)} in the first fifth of its repeats to ${formatSeconds(last)} in the last, which cost ${formatSeconds(lostSeconds)}.`,
      advice:
        "Look for something that grows with each step: leaked tensors, a list of results, longer batches. A card that heats up does the same.",
    },
  ];
}

export const slowingDown: Detector = (model) =>
  worstOf(model, model.ranks, (process) =>
    [...process.sections.values()].flatMap((section) => slowingOf(process, section)),
  );

export const slowRank: Detector = ({ ranks, seconds }) => {
  if (new Set(ranks.map(({ header }) => header.rank)).size < 2) return [];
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
    }));
};
