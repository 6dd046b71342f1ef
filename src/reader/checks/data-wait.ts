// The finding that training waits for its data.

import { formatSeconds, percent } from "../../base/units.js";
import { BETWEEN_STEPS, isStepName } from "../../format/format.js";
import { MIN_REPEATS } from "../budget/steady-part.js";
import { budgetOf } from "../budget/time-budget.js";
import type { ProcessModel } from "../model/process-model.js";
import type { RunModel } from "../model/run-model.js";
import { extentOf, type SectionStats, totalSecondsOf } from "../model/section-stats.js";
import { isRoute, requestCountOf } from "../model/serving.js";
import type { StackTimes } from "../stacks/stack-times.js";
import { adviceFor } from "./advice/advice-for.js";
import {
  busiestFrameOf,
  busiestPackageOf,
  collectionSecondsOf,
  culpritOf,
  DATA_NAME,
  isBlockedOnFiles,
  isIdle,
  isWithin,
  type NamedFrame,
  secondsIn,
  type Timed,
  timedIn,
} from "./blame.js";
import { type Check, type Finding, hasCards, MIN_LOST_SHARE, worstOf } from "./finding.js";
import { describeIdle } from "./launch-bound.js";
import { tfjsLoadsOf } from "./reloaded-model.js";

const MIN_DATA_SHARE = 0.2;
// Then the loading overlaps the GPU's work, and costs nothing.
const FULLY_BUSY_PERCENT = 90;
const MIN_IDLE_SHARE = 0.3;
// Ten samples.
const MIN_SAMPLED_SECONDS = 0.1;
const MIN_NAMED_SHARE = 0.2;
const MIN_GC_SHARE = 0.1;

const ADVICE = {
  waits: "Start loading the next batches while this one is at work: prefetch them, as by holding their promises.",
  blocks:
    "Read with the asynchronous calls, and start on the next batches while this one trains; or read in a worker thread.",
  computes:
    "Move that work to a worker thread, or do it once and keep the result. Prefetching gains nothing, since JavaScript runs on the thread that trains.",
  unknown:
    "Where the loader waits for files or the network, prefetch. Where it computes, move it to a worker or another process, or keep its results.",
};

const sampledIn = (process: ProcessModel, { path }: SectionStats) =>
  process.stacks.map(({ times, thread }) => ({
    times,
    thread,
    sampled: timedIn(times.stretches, (each) => isWithin(each, path)),
  }));

export function isDataSection({ names }: SectionStats): boolean {
  return names.findIndex((name) => DATA_NAME.test(name)) === names.length - 1;
}

/** It is under a request; or it is the job's own, and repeats about as often as requests come. */
export const isPerRequest = ({ serving }: ProcessModel, { names, count }: SectionStats) =>
  isRoute(serving, names[0]) || 2 * requestCountOf(serving) >= count;

/** The time between a hand-written loop's steps is a wait for data only where the thread does nothing else in it. */
function waitsBetweenSteps(process: ProcessModel, section: SectionStats): boolean {
  if (section.names.at(-1) !== BETWEEN_STEPS) return false;
  const sampled = sampledIn(process, section).flatMap((each) => each.sampled);
  return secondsIn(sampled) >= MIN_SAMPLED_SECONDS && secondsIn(sampled.filter(isIdle)) > secondsIn(sampled) / 2;
}

/** Null unless loading takes a large share of its loop. */
export function dataSectionOf(process: ProcessModel) {
  const utilization = process.cards[0]?.levels.utilization.mean ?? null;
  const ofModels = tfjsLoadsOf(process);
  const waits = [...process.sections.values()]
    .filter((section) => section.count >= MIN_REPEATS && !isPerRequest(process, section) && !ofModels.includes(section))
    .filter((section) => isDataSection(section) || waitsBetweenSteps(process, section));
  const [longest] = waits.sort((a, b) => b.totalSeconds - a.totalSeconds);
  if (!longest || (utilization ?? 0) >= FULLY_BUSY_PERCENT) return null;
  // The waits of one loop count together, as those of an epoch's training and of its validation.
  const ofLoop = waits.filter(({ names }) => names[0] === longest.names[0]);
  const loop = extentOf(ofLoop);
  const loopSeconds = loop.end - loop.start;
  const seconds = totalSecondsOf(ofLoop);
  const share = Math.min(1, seconds / loopSeconds);
  const cost = Math.min(1, seconds / process.seconds);
  if (!(share >= MIN_DATA_SHARE) || cost < MIN_LOST_SHARE) return null;
  return { longest, others: ofLoop.slice(1), loop, loopSeconds, share, cost, utilization };
}

/** `text` is the end of a sentence on the loader. */
function placeOf(times: StackTimes, sampled: Timed[]): { text: string; frame?: NamedFrame } {
  const total = secondsIn(sampled);
  const culprit = culpritOf(times, sampled);
  const collected = culprit ? collectionSecondsOf(culprit.work, sampled) : 0;
  if (culprit && culprit.seconds + collected >= MIN_NAMED_SHARE * total) {
    const collecting =
      collected >= MIN_GC_SHARE * total ? ` and ${percent(collected / total)} in collecting its garbage` : "";
    const text = `, ${percent(culprit.seconds / total)} of the time in ${culprit.label}${collecting}.${culprit.detail}`;
    return { text, frame: culprit.frame };
  }
  const busiest = busiestPackageOf(sampled);
  const isLarge = busiest && busiest.seconds >= MIN_NAMED_SHARE * total;
  return { text: isLarge ? `, ${percent(busiest.seconds / total)} of the time in the code of ${busiest.name}.` : "." };
}

/** What the loader does, by its sampled stacks. */
function causeOf(process: ProcessModel, section: SectionStats): Pick<Finding, "evidence" | "advice" | "subject"> {
  const [most] = sampledIn(process, section).sort((a, b) => secondsIn(b.sampled) - secondsIn(a.sampled));
  const total = secondsIn(most?.sampled ?? []);
  if (!most || total < MIN_SAMPLED_SECONDS) {
    const hint =
      process.stacks.length > 0 ? "" : " tensorglass run, or the option stacks, tells which, and names the function.";
    return { evidence: "", advice: ADVICE.unknown + hint };
  }
  const { times, sampled, thread } = most;
  const idleShare = secondsIn(sampled.filter(isIdle)) / total;
  if (idleShare > 0.5) {
    const evidence = ` For ${percent(idleShare)} of that the thread was idle, waiting for I/O, a timer or a worker.`;
    const advice = adviceFor(process.framework?.name ?? "")?.prefetch ?? ADVICE.waits;
    return { evidence, advice, subject: { shownIn: "flame", thread, frame: busiestFrameOf(sampled.filter(isIdle)) } };
  }
  const blocks = secondsIn(sampled.filter(isBlockedOnFiles)) > total / 2;
  const doing = blocks ? "is blocked on files" : "computes";
  const { text, frame } = placeOf(times, sampled);
  return {
    evidence: ` The loader ${doing}${text}`,
    advice: blocks ? ADVICE.blocks : ADVICE.computes,
    subject: { shownIn: "flame", thread, frame },
  };
}

function waitsInSections(process: ProcessModel): Finding[] {
  const found = dataSectionOf(process);
  if (!found) return [];
  const { longest, others, loop, loopSeconds, share, cost, utilization } = found;
  const rest = others.slice(0, 3).map(({ path, totalSeconds }) => ` "${path}" took ${formatSeconds(totalSeconds)}.`);
  const card = utilization === null ? "" : ` The GPU was ${Math.round(utilization)}% utilized.`;
  const cause = causeOf(process, longest);
  return [
    {
      kind: "dataWait",
      cost,
      title: `${utilization === null ? "Training" : "The GPU"} waits for data ${percent(share)} of the time`,
      evidence: `"${longest.path}" took ${formatSeconds(longest.totalSeconds)} of the loop's ${formatSeconds(loopSeconds)}, ${formatSeconds(longest.totalSeconds / longest.count)} a batch.${rest.join("")}${cause.evidence}${describeIdle(process, longest.path) || card}`,
      advice: cause.advice,
      subject: { section: longest.path, during: loop, ...cause.subject },
    },
  ];
}

/** For a job with no sections, such as one in Python. */
function idleCards({ cards, seconds, ranks }: RunModel): Finding[] {
  if (ranks.some(({ serving }) => serving.servesMessages)) return [];
  const requests = ranks.reduce((sum, { serving }) => sum + requestCountOf(serving), 0);
  return cards.flatMap(({ card: { activity, gpu }, process }): Finding[] => {
    const share = activity.idleSeconds / activity.seconds;
    // A server's card works when a request comes.
    if (activity.pauses < MIN_REPEATS || share < MIN_IDLE_SHARE || 2 * requests >= activity.pauses) return [];
    return [
      {
        kind: "dataWait",
        cost: Math.min(1, activity.idleSeconds / seconds),
        title: `The GPU is idle ${percent(share)} of the time, probably waiting for data`,
        evidence: `${gpu.name} fell idle ${activity.pauses} times between bursts of work, for ${formatSeconds(activity.idleSeconds)} in all.`,
        advice: `${ADVICE.unknown} Checkpoints and logging can idle it too, and in a worker that waits for a queue it is no fault.`,
        subject: { process },
      },
    ];
  });
}

/** Between one `fit` and the next there is no section, and a wait there may be for data or for the job's next task. */
function unjudgedWait(process: ProcessModel): string[] {
  const { of, parts, seconds } = budgetOf(process);
  const trains = [...process.sections.values()].some(({ names }) => names.some(isStepName));
  const idle = secondsIn(parts.flatMap(({ samples }) => samples).filter((each) => each.path === null && isIdle(each)));
  if (of !== "loop" || !trains || idle < Math.max(1, MIN_IDLE_SHARE * seconds)) return [];
  return [
    `For ${percent(idle / seconds)} of the training, the thread was idle outside any section. That was not judged. If it waits for data, load the next part meanwhile.`,
  ];
}

export const dataWait: Check = {
  whenClear: "The loop does not wait long for its data.",
  applies: (model) => hasCards(model) || model.ranks.some((rank) => budgetOf(rank).of === "loop"),
  find: (model) => {
    const inSections = worstOf(model, model.ranks, waitsInSections);
    return inSections.length > 0 ? inSections : idleCards(model).slice(0, 1);
  },
  doubts: ({ ranks }) => ranks.flatMap(unjudgedWait).slice(0, 1),
};
