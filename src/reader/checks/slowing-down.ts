// The finding that a section gets slower as the run goes on, for a reason that lies in the job.

import { formatSeconds } from "../../base/units.js";
import { BETWEEN_STEPS, isGenerationName, isModelRunName, modelRunName } from "../../format/format.js";
import { sumOver } from "../budget/card-use.js";
import type { Load } from "../model/load-history.js";
import type { ProcessModel } from "../model/process-model.js";
import { SECONDS, type SectionStats } from "../model/section-stats.js";
import { median } from "../model/series.js";
import { withGrowingInputs } from "../model/serving.js";
import { culpritOf, isWithin, secondsIn, type Timed, timedIn } from "./blame.js";
import { isDataSection, isPerRequest } from "./data-wait.js";
import { type Check, type Finding, MIN_LOST_SHARE, worstOf } from "./finding.js";

const MIN_THREAD_SHARE = 0.8;
const MIN_REPEATS = 30;
const MIN_SLOWING = 1.3;
const MIN_LOST_SECONDS = 0.1;
// A core whose twin is in use, or whose cache is shared, runs at no less than about half its speed.
const MOST_SLOWING_BY_NEIGHBOURS = 2;
// One burst of other work can fill a loop this brief, and on a virtual machine no counter shows it.
const [BRIEF_SECONDS, MIN_BRIEF_SLOWING] = [2, 4];

interface Fifth {
  /** The median of a repeat. */
  seconds: number;
  start: number;
  end: number;
}

type Fifths = [Fifth, Fifth, Fifth, Fifth, Fifth];

function fifthsOf({ series }: SectionStats): Fifths {
  const rows = series.thinned(100);
  return [0, 1, 2, 3, 4].map((index) => {
    const part = rows.slice(Math.floor((index * rows.length) / 5), Math.floor(((index + 1) * rows.length) / 5));
    const seconds = median(part.flatMap((row) => row.mean(SECONDS) ?? []));
    return { seconds, start: part[0]?.start ?? 0, end: part.at(-1)?.end ?? 0 };
  }) as Fifths;
}

const riseOf = (fifths: Fifths) => fifths[4].seconds - fifths[0].seconds;

/** It went from one level to another, and did not rise all the way. */
function isOneStep(fifths: Fifths): boolean {
  const rises = fifths.slice(1).map(({ seconds }, index) => seconds - (fifths[index] as Fifth).seconds);
  return rises.filter((rise) => rise > 0.1 * riseOf(fifths)).length <= 2;
}

/** A loader that had a store of batches at first, and now sets the pace. */
function hasDrained(section: SectionStats): boolean {
  const isWait = isDataSection(section) || section.names.at(-1) === BETWEEN_STEPS;
  if (!isWait || section.count < MIN_REPEATS) return false;
  const fifths = fifthsOf(section);
  return isOneStep(fifths) && fifths[0].seconds < 0.2 * fifths[4].seconds;
}

function isFromOutside(fifths: Fifths, early: Load, late: Load): boolean {
  const cpuGrowth = (fifths[4].seconds * late.running) / (fifths[0].seconds * early.running);
  const ownRise = late.running - early.running;
  const isCrowded =
    late.queued - early.queued > 0.05 ||
    (late.machineBusy > 0.8 && late.machineBusy - early.machineBusy > 0.15 + Math.max(0, ownRise));
  if (isCrowded) return cpuGrowth < MOST_SLOWING_BY_NEIGHBOURS;
  // A wait that sets in and then stays as it is comes from a buffer that has run dry.
  return cpuGrowth < MIN_SLOWING && isOneStep(fifths);
}

/** A sentence that names the function whose time in a repeat rose by most of the section's rise; or nothing. */
function functionThatGrew(process: ProcessModel, { path }: SectionStats, [first, , , , last]: Fifths): string {
  for (const { times } of process.stacks) {
    const during = ({ start, end, seconds }: Fifth, sign: number): Timed[] => {
      const sampled = timedIn(times.stretches, (each, at) => isWithin(each, path) && at.end > start && at.start < end);
      const scale = (sign * seconds) / secondsIn(sampled);
      return sampled.map((each) => ({ ...each, seconds: each.seconds * scale }));
    };
    const culprit = culpritOf(times, [...during(last, 1), ...during(first, -1)]);
    if (culprit && culprit.seconds > (last.seconds - first.seconds) / 2)
      return ` ${culprit.label} grew by about ${formatSeconds(culprit.seconds)} a repeat.`;
  }
  return "";
}

/** It is the run of a model whose inputs grow, or lies around one. A generation takes as long as its text and its context are. */
function hasGrowingInputs({ serving, sections }: ProcessModel, { path }: SectionStats): boolean {
  const runs = withGrowingInputs(serving).map(({ name }) => modelRunName(name));
  const grows = (name: string) => runs.includes(name) || isGenerationName(name);
  return [...sections.values()].some((each) => each.names.some(grows) && isWithin(each.path, path));
}

/** Threads that come and go may each have other work, as in a sweep over models. */
function changesThreads({ threads }: SectionStats): boolean {
  const spans = [...threads.values()];
  const from = spans.reduce((first, span) => Math.min(first, span.from), Infinity);
  const to = spans.reduce((last, span) => Math.max(last, span.to), 0);
  return spans.some((span) => span.to - span.from < MIN_THREAD_SHARE * (to - from));
}

interface Slowing {
  section: SectionStats;
  fifths: Fifths;
  lostSeconds: number;
}

function slowingOf(process: ProcessModel, section: SectionStats): Slowing | [] {
  // The time of a request, and of what waits in it, rises with the load.
  const waitsInQueue = isPerRequest(process, section) && !isModelRunName(section.names.at(-1) as string);
  if (section.count < MIN_REPEATS || waitsInQueue) return [];
  const fifths = fifthsOf(section);
  const [first, second, third, fourth, last] = fifths.map(({ seconds }) => seconds) as [
    number,
    number,
    number,
    number,
    number,
  ];
  // A hiccup, or a slow start, is no trend.
  const least = fifths[4].end - fifths[0].start < BRIEF_SECONDS ? MIN_BRIEF_SLOWING : MIN_SLOWING;
  const keepsRising = last >= least * first && third > first && fourth > 1.1 * Math.max(first, second) && last > third;
  const lostSeconds = (fifths.reduce((sum, { seconds }) => sum + seconds - first, 0) * section.count) / 5;
  if (!keepsRising || lostSeconds < Math.max(MIN_LOST_SECONDS, MIN_LOST_SHARE * process.seconds)) return [];
  if (hasGrowingInputs(process, section) || changesThreads(section)) return [];

  const drained = [...process.sections.values()].filter(
    (each) => isWithin(each.path, section.path) && hasDrained(each),
  );
  if (drained.some((each) => riseOf(fifthsOf(each)) * each.count > (riseOf(fifths) * section.count) / 2)) return [];
  const [early, late] = [fifths[0], fifths[4]].map(({ start, end }) => process.loadOf(section)?.between(start, end));
  return early && late && isFromOutside(fifths, early, late) ? [] : { section, fifths, lostSeconds };
}

const slowingsOf = (process: ProcessModel) =>
  [...process.sections.values()].flatMap((section) => slowingOf(process, section));

const repeatsIn = ({ series }: SectionStats, fifth: Fifth) => sumOver(series.rows, ({ count }) => count, fifth);

/** An inner section whose repeats grew in number as the time did, as when an agent learns to play longer games. */
function moreRepeatsIn({ sections }: ProcessModel, { section, fifths }: Slowing) {
  const [first, , , , last] = fifths;
  return [...sections.values()]
    .filter((inner) => inner !== section && isWithin(inner.path, section.path))
    .map((inner) => {
      const countIn = (fifth: Fifth) => repeatsIn(inner, fifth) / repeatsIn(section, fifth);
      return { inner, early: countIn(first), late: countIn(last) };
    })
    .find(
      ({ early, late }) =>
        early >= 1 && late >= MIN_SLOWING * early && last.seconds / late < (MIN_SLOWING * first.seconds) / early,
    );
}

/** More work in each repeat may be the job's purpose or its fault, so it is not judged. */
function unjudgedSlowing(process: ProcessModel): string[] {
  return slowingsOf(process).flatMap((slowing) => {
    const more = moreRepeatsIn(process, slowing);
    return more
      ? `"${slowing.section.path}" takes longer as the run goes on, because it holds more of "${more.inner.names.at(-1)}": ${Math.round(more.early)} at first, ${Math.round(more.late)} at the end. Whether it should was not judged.`
      : [];
  });
}

function findingOf(process: ProcessModel, { section, fifths, lostSeconds }: Slowing): Finding {
  const [first, last] = [fifths[0].seconds, fifths[4].seconds];
  const grew = functionThatGrew(process, section, fifths);
  return {
    kind: "slowingDown",
    // Of a section and the one around it, the inner is named.
    cost: Math.min(1, lostSeconds / process.seconds) * (1 - 0.1 / section.names.length),
    title: `"${section.path}" gets slower as the run goes on`,
    evidence: `Its median rose from ${formatSeconds(first)} in the first fifth of its repeats to ${formatSeconds(last)} in the last, which cost ${formatSeconds(lostSeconds)}.${grew}`,
    advice: grew
      ? "Look there for something that grows with each step, such as a list that is walked or copied whole."
      : "Look for something that grows with each step: leaked tensors, a list of results, longer batches. A card that heats up does the same.",
    subject: { section: section.path },
  };
}

export const slowingDown: Check = {
  whenClear: "No section gets slower as the run goes on.",
  applies: ({ ranks }) =>
    ranks.some(({ sections }) => [...sections.values()].some(({ count }) => count >= MIN_REPEATS)),
  find: (model) =>
    worstOf(model, model.ranks, (process) =>
      slowingsOf(process).flatMap((slowing) => (moreRepeatsIn(process, slowing) ? [] : findingOf(process, slowing))),
    ),
  doubts: ({ ranks }) => ranks.flatMap(unjudgedSlowing).slice(0, 1),
};
