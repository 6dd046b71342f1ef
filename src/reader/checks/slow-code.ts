// Findings about the user's own code in a loop, or in a server's requests.

import { formatSeconds, percent, sentences } from "../../base/units.js";
import { MIN_REPEATS, samplesOf } from "../budget/steady-part.js";
import { budgetOf } from "../budget/time-budget.js";
import type { ProcessModel } from "../model/process-model.js";
import { totalSecondsOf } from "../model/section-stats.js";
import { isServer, requestCountOf } from "../model/serving.js";
import type { StackTimes } from "../stacks/stack-times.js";
import {
  busiestBy,
  busiestFrameOf,
  type Culprit,
  collectionSecondsOf,
  culpritOf,
  isBlockedOnFiles,
  isCollecting,
  isIdle,
  isSending,
  isUsersOps,
  isUsersWork,
  isWithin,
  readingSecondsOf,
  secondsIn,
  type Timed,
  timedIn,
} from "./blame.js";
import { dataSectionOf } from "./data-wait.js";
import {
  always,
  type Check,
  costOf,
  type Finding,
  MIN_LOST_SHARE,
  MIN_SAMPLED_SECONDS,
  MOST_OF_THE_TIME,
  worstOf,
} from "./finding.js";
import { keepsCardBusy } from "./readback.js";
import { unjudgedTime } from "./unjudged-time.js";

const MIN_CODE_SHARE = 0.3;
const MOST = 0.8;
const MIN_GC_SHARE = 0.1;
const MIN_TOLD_SHARE = 0.03;
// No client notices less.
const MIN_REQUEST_SECONDS = 0.002;

function describePlace(path: string | null, share: number): string {
  const place = path ? `in "${path}"` : "outside its sections";
  return share >= MOST ? `mostly ${place}` : `${percent(share)} of it ${place}`;
}

/** `collected` is the garbage collection that is laid to `work`. */
function describeFurtherTime(work: Timed[], loop: Timed[], collected: number): string {
  const unplaced = secondsIn(loop.filter(isCollecting)) - collected;
  const reading = readingSecondsOf(work, loop);
  return sentences(
    collected >= MIN_TOLD_SHARE * secondsIn(work) &&
      `Its share includes another ${formatSeconds(collected)} of garbage collection, in sections where little else ran.`,
    unplaced >= MIN_GC_SHARE * secondsIn(loop) &&
      `Garbage collection took another ${formatSeconds(unplaced)}, which is given to no function.`,
    reading >= MIN_TOLD_SHARE * secondsIn(work) &&
      `It also read tensors back for ${formatSeconds(reading)}, which its share leaves out.`,
  );
}

function adviceOn(blocks: boolean, isOfRequests: boolean, thread: number): string {
  if (blocks)
    return `It waits for files or programs, and ${isOfRequests ? "all requests wait" : "the loop waits"} with it. Use the asynchronous call without awaiting it at once, or make it less often.`;
  if (isOfRequests)
    return "Make it faster, or keep its results. Other requests wait while it runs, unless it is moved to a worker thread. The page has its flame graph.";
  return `Do it less often, or once before the loop${thread > 0 ? "" : "; or move it to a worker thread, where it runs beside the loop"}. The page has its flame graph.`;
}

/** Ops that the user's code calls beside a model may be the job's purpose, so they count only where they are most of it. */
function culpritIn(process: ProcessModel, times: StackTimes, sampled: Timed[]): Culprit | null {
  const loading = dataSectionOf(process)?.longest.path;
  // Sending its answers is what a server is for.
  const serves = isServer(process.serving);
  const work = sampled.filter(
    (each) => isUsersWork(each) && !(loading && isWithin(each.path, loading)) && !(serves && isSending(each)),
  );
  const withOps = culpritOf(times, [...work, ...sampled.filter(isUsersOps)], sampled);
  const isMost = withOps && withOps.seconds >= MOST_OF_THE_TIME * budgetOf(process).seconds;
  return isMost ? withOps : culpritOf(times, work, sampled);
}

function slowCodeOf(process: ProcessModel): Finding[] {
  const budget = budgetOf(process);
  const isOfRequests = budget.of === "requests";
  // In a loop with no framework, the user's code is the work itself.
  if (budget.of === "run" || !(isOfRequests || process.framework)) return [];
  return process.stacks.flatMap(({ times, repeats, thread }): Finding[] => {
    const sampled = samplesOf(budget, times);
    const isInside = sampled.some(({ path }) => budget.paths.some((outer) => isWithin(path, outer)));
    // A thread that has none of the loop's sections works beside it. Those of a small model may hold no sample.
    if (repeats < MIN_REPEATS && !isInside) return [];
    const culprit = culpritIn(process, times, sampled);
    if (!culprit) return [];
    const { label, detail } = culprit;
    const collected = collectionSecondsOf(culprit.work, sampled);
    const seconds = culprit.seconds + collected;
    const [share, cost] = [Math.min(1, seconds / budget.seconds), costOf(process, seconds)];
    if (share < MIN_CODE_SHARE || cost < MIN_LOST_SHARE || seconds < MIN_SAMPLED_SECONDS) return [];
    const there = busiestBy(culprit.work, ({ path }) => path);
    const where = there[0]?.path ?? null;
    const route = [...process.sections.values()].find(({ names, path }) => names.length === 1 && isWithin(where, path));
    const eachRequest = seconds / ((route?.count ?? requestCountOf(process.serving)) || 1);
    if (isOfRequests && !process.framework && eachRequest < MIN_REQUEST_SECONDS) return [];
    const whole = isOfRequests ? "the requests'" : "the loop's";
    const blocks = secondsIn(culprit.work.filter(isBlockedOnFiles)) > secondsIn(culprit.work) / 2;
    return [
      {
        kind: "slowCode",
        cost,
        title: `${label} takes ${percent(share)} of ${isOfRequests ? "the requests' time" : "the loop"}`,
        evidence: sentences(
          `It ran for ${formatSeconds(culprit.seconds)} of ${whole} ${formatSeconds(budget.seconds)}, ${describePlace(where, secondsIn(there) / secondsIn(culprit.work))}.${detail}`,
          describeFurtherTime(culprit.work, sampled, collected),
        ),
        advice: adviceOn(blocks, isOfRequests, thread),
        subject: { section: where, thread, frame: culprit.frame },
      },
    ];
  });
}

/** An idle thread has no stack, so the callback that `fit` awaits cannot be named. */
function waitingCallbacksOf(process: ProcessModel): Finding[] {
  const loop = budgetOf(process);
  if (loop.of !== "loop" || keepsCardBusy(process)) return [];
  const callbacks = [...process.sections.values()]
    .filter(({ names }) => names.at(-1) === "callbacks" && loop.paths.includes(names[0] as string))
    .sort((a, b) => b.totalSeconds - a.totalSeconds);
  const paths = new Set<string | null>(callbacks.map(({ path }) => path));
  const sampled = process.stacks.flatMap(({ times }) => timedIn(times.stretches, (path) => paths.has(path)));
  const idleShare = secondsIn(sampled.filter(isIdle)) / secondsIn(sampled);
  // The sections inside, such as a `save` or a `predict`, are not judged.
  const inside = [...process.sections.values()].filter(({ names }) => paths.has(names.slice(0, -1).join("/")));
  const [seconds, loopSeconds] = [totalSecondsOf(callbacks) - totalSecondsOf(inside), loop.end - loop.start];
  const [share, cost] = [Math.min(1, seconds / loopSeconds), Math.min(1, (idleShare * seconds) / process.seconds)];
  if (!(idleShare * share >= MIN_CODE_SHARE) || cost < MIN_LOST_SHARE || seconds < MIN_SAMPLED_SECONDS) return [];
  return [
    {
      kind: "slowCode",
      cost,
      title: `Callbacks that wait take ${percent(share)} of the loop`,
      evidence: `They took ${formatSeconds(seconds)} of the loop's ${formatSeconds(loopSeconds)}. For ${percent(idleShare)} of that the thread was idle, waiting for I/O, a timer or a worker.`,
      advice: "fit awaits each callback. Start that work without awaiting it, or do it less often.",
      subject: { section: callbacks[0]?.path, thread: loop.thread ?? 0, frame: busiestFrameOf(sampled.filter(isIdle)) },
    },
  ];
}

/** A long function on a main thread that has no loop may run beside the workers' loop, or hold it up. */
function unjudgedFeeder({ stacks, seconds }: ProcessModel): string[] {
  const main = stacks.find(({ thread, repeats }) => thread === 0 && repeats < MIN_REPEATS);
  if (!main || !stacks.some(({ repeats }) => repeats >= MIN_REPEATS)) return [];
  const culprit = culpritOf(main.times, timedIn(main.times.stretches, (path) => path === null).filter(isUsersWork));
  if (!culprit || culprit.seconds < Math.max(1, MOST_OF_THE_TIME * seconds)) return [];
  return [
    `${culprit.label} takes ${percent(Math.min(1, culprit.seconds / seconds))} of the main thread's time. Whether the workers waited for it was not judged.`,
  ];
}

export const slowCode: Check = {
  whenClear: "No function of yours takes a large share of the time.",
  applies: always,
  find: (model) => [...worstOf(model, model.ranks, slowCodeOf), ...worstOf(model, model.ranks, waitingCallbacksOf)],
  doubts: (model) => [...unjudgedTime(model), ...model.ranks.flatMap(unjudgedFeeder).slice(0, 1)],
};
