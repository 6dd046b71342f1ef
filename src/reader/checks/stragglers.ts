// Which rank is slow, from each rank's section timings.
import { groupBy } from "../../base/group-by.js";
import { printable } from "../../base/printable.js";
import { nameRanks } from "../../base/rank-identity.js";
import { formatSeconds } from "../../base/units.js";
import type { ThrottleReason } from "../../figures/definitions.js";

export interface SectionTiming {
  path: string;
  count: number;
  p50Seconds: number;
  p95Seconds: number;
}

export interface RankTimings {
  rank: number;
  /** Ranks are compared within a pipeline stage only. */
  stage: number;
  sections: SectionTiming[];
  throttled: ThrottleReason[] | null;
}

export interface Straggler {
  rank: number;
  path: string;
  /** Its median, and the median of the other ranks' medians. */
  seconds: number;
  typicalSeconds: number;
  /** 0.2 is 20% slower. */
  slowdown: number;
  /** Over all its repeats. */
  lostSeconds: number;
  /** Why its card ran below full speed. Empty if it did not; null if that is not known. */
  throttled: ThrottleReason[] | null;
}

export interface Stragglers {
  kind: "stragglers";
  /** Costliest first. */
  stragglers: Straggler[];
  missing: number[];
}

const MIN_REPEATS = 5;
const MIN_SLOWDOWN = 0.1;
const MIN_SHARE_OF_TIME = 0.03;
const MIN_STANDARD_ERRORS = 3;
// Of a median, for a normal spread: 1.253 standard deviations, of which p95 lies 1.645 above p50.
const ERROR_PER_TAIL = 1.253 / 1.645;
const EXPLAINED_SHARE = 0.6;

/** In these, a fast rank waits for a slow one. */
const WAITS_FOR_OTHERS = /(^|\/)(wait|sync|barrier|all[-_ ]?(reduce|gather))[^/]*$/i;

const HARMLESS: ThrottleReason[] = ["idle", "applicationClocks", "displayClock", "syncBoost"];
export const slowingReasons = (reasons: ThrottleReason[]) => reasons.filter((reason) => !HARMLESS.includes(reason));

const isInside = (inner: string, outer: string) => inner.startsWith(`${outer}/`);

/** The sections that repeat, less the time in which they waited for other ranks. */
function ownWork(sections: SectionTiming[]): SectionTiming[] {
  const waits = sections.filter(({ path }) => WAITS_FOR_OTHERS.test(path));
  return sections
    .filter(
      (section) =>
        section.count >= MIN_REPEATS &&
        !waits.some(({ path }) => path === section.path || isInside(section.path, path)),
    )
    .map((section) => {
      const inner = waits.filter(({ path }) => isInside(path, section.path));
      const waited = inner.reduce((sum, wait) => sum + (wait.p50Seconds * wait.count) / section.count, 0);
      return { ...section, p50Seconds: section.p50Seconds - waited, p95Seconds: section.p95Seconds - waited };
    });
}

/** Of sorted values, without the one at `index`. */
function medianWithout(sorted: number[], index: number): number {
  const at = (position: number) => sorted[position < index ? position : position + 1] as number;
  return (at((sorted.length - 2) >> 1) + at((sorted.length - 1) >> 1)) / 2;
}

export function findStragglers(ranks: RankTimings[]): Straggler[] {
  const timed = ranks.flatMap((of) => {
    const busySeconds = of.sections.reduce((most, { count, p50Seconds }) => Math.max(most, count * p50Seconds), 0);
    return ownWork(of.sections).map((section) => ({ of, section, busySeconds }));
  });
  const slow = groupBy(timed, ({ of, section }) => `${of.stage} ${section.path}`)
    .filter((group) => group.length > 1)
    .flatMap((group) => {
      const medians = group
        .sort((a, b) => a.section.p50Seconds - b.section.p50Seconds)
        .map(({ section }) => section.p50Seconds);
      return group.flatMap(
        ({ of, section: { path, count, p50Seconds, p95Seconds }, busySeconds }, index): Straggler[] => {
          const typicalSeconds = medianWithout(medians, index);
          const excess = p50Seconds - typicalSeconds;
          const noise = (MIN_STANDARD_ERRORS * ERROR_PER_TAIL * (p95Seconds - p50Seconds)) / Math.sqrt(count);
          const least = Math.max(MIN_SLOWDOWN * typicalSeconds, noise, (MIN_SHARE_OF_TIME * busySeconds) / count);
          if (excess < least || typicalSeconds <= 0) return [];
          const { rank, throttled } = of;
          return [
            {
              rank,
              path,
              seconds: p50Seconds,
              typicalSeconds,
              slowdown: excess / typicalSeconds,
              lostSeconds: excess * count,
              throttled,
            },
          ];
        },
      );
    });
  const explainedInside = (outer: Straggler) =>
    slow
      .filter((inner) => inner.rank === outer.rank && isInside(inner.path, outer.path))
      .some((inner) => inner.lostSeconds >= EXPLAINED_SHARE * outer.lostSeconds);
  return slow.filter((each) => !explainedInside(each)).sort((a, b) => b.lostSeconds - a.lostSeconds);
}

export function describeStraggler({ rank, path, seconds, typicalSeconds, slowdown, throttled }: Straggler): string {
  const card =
    throttled === null
      ? "Whether its card is throttled is not known."
      : throttled.length > 0
        ? `Its card is throttled (${throttled.join(", ")}).`
        : "Its card is not throttled.";
  const times = `${formatSeconds(seconds)} against ${formatSeconds(typicalSeconds)}`;
  return `Rank ${rank} is ${Math.round(100 * slowdown)}% slower than the others in "${path}": ${times}. ${card}`;
}

export function formatStragglers({ stragglers, missing }: Stragglers): string {
  const lines = stragglers.length > 0 ? stragglers.map(describeStraggler) : ["No rank is slower than the others."];
  return [...lines, ...(missing.length > 0 ? [`Missing: ${nameRanks(missing)}.`] : [])].map(printable).join("\n");
}
