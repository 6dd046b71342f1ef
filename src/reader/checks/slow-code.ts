// Findings about the user's own code in a training loop.

import { formatShortSite } from "../../base/sources/site.js";
import { formatBytes, formatSeconds, plural, sentences } from "../../base/units.js";
import type { ProcessModel } from "../model/process-model.js";
import { extentOf, totalSecondsOf } from "../model/section-stats.js";
import { isServer } from "../model/serving.js";
import {
  collectionSecondsOf,
  culpritOf,
  isBlockedOnFiles,
  isCollecting,
  isIdle,
  isSending,
  isUsersWork,
  isWithin,
  readingSecondsOf,
  secondsIn,
  type Timed,
  timedIn,
} from "./blame.js";
import { dataSectionOf, MIN_REPEATS } from "./data-wait.js";
import { type Detector, type Finding, MIN_LOST_SHARE, percent, worstOf } from "./finding.js";
import { describeIdle } from "./launch-bound.js";

export const MIN_CODE_SHARE = 0.3;
// Thirty samples.
const MIN_SAMPLED_SECONDS = 0.3;
const MOST = 0.8;
const NEARLY_WHOLE = 0.95;
const MIN_GC_SHARE = 0.1;
const MIN_TOLD_SHARE = 0.03;
const MIN_READBACK_SHARE = 0.2;
const MIN_READBACK_SECONDS = 0.1;
// A read then mostly waits for kernels that would have to run anyway.
const BUSY_CARD_PERCENT = 70;

/** The outermost sections that repeat or hold some that do, and the time from their first start to their last end. */
function loopOf(process: ProcessModel): { paths: string[]; start: number; end: number } | null {
  const repeated = [...process.sections.values()].filter(({ count }) => count >= MIN_REPEATS);
  if (repeated.length === 0) return null;
  return { paths: [...new Set(repeated.map(({ names }) => names[0] as string))], ...extentOf(repeated) };
}

function describePlace(path: string | null, share: number): string {
  const place = path ? `in "${path}"` : "outside its sections";
  return share >= MOST ? `mostly ${place}` : `${percent(share)} of it ${place}`;
}

/** Samples outside the loop's sections are left out near its start and end, where they cannot be told from other work. */
function describeLoopTime(sampledSeconds: number, loopSeconds: number): string {
  return sampledSeconds >= NEARLY_WHOLE * loopSeconds
    ? `the loop's ${formatSeconds(sampledSeconds)}`
    : `the ${formatSeconds(sampledSeconds)} that were judged in a loop of ${formatSeconds(loopSeconds)}`;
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

function slowCodeOf(process: ProcessModel): Finding[] {
  const loop = loopOf(process);
  // With no framework, the user's code is the work itself.
  if (!loop || !process.framework) return [];
  const loading = dataSectionOf(process)?.longest.path;
  // Sending its answers is what a server is for.
  const serves = isServer(process.serving);
  return process.stacks.flatMap(({ times, repeats, thread }): Finding[] => {
    const sampled = timedIn(times.stretches, (path, { start, end }) =>
      path === null ? start >= loop.start && end <= loop.end : loop.paths.some((outer) => isWithin(path, outer)),
    );
    // A thread that has none of the loop's sections works beside it. Those of a small model may hold no sample.
    if (repeats < MIN_REPEATS && sampled.every(({ path }) => path === null)) return [];
    const work = sampled.filter(
      (each) => isUsersWork(each) && !(loading && isWithin(each.path, loading)) && !(serves && isSending(each)),
    );
    const culprit = culpritOf(times, work, sampled);
    if (!culprit) return [];
    const { label, detail } = culprit;
    const collected = collectionSecondsOf(culprit.work, sampled);
    const seconds = culprit.seconds + collected;
    const [share, cost] = [seconds / secondsIn(sampled), Math.min(1, seconds / process.seconds)];
    if (share < MIN_CODE_SHARE || cost < MIN_LOST_SHARE || seconds < MIN_SAMPLED_SECONDS) return [];
    const byPath = new Map<string | null, number>();
    for (const each of culprit.work) byPath.set(each.path, (byPath.get(each.path) ?? 0) + each.seconds);
    const [where, secondsThere] = [...byPath].reduce((most, each) => (each[1] > most[1] ? each : most));
    const blocks = secondsIn(culprit.work.filter(isBlockedOnFiles)) > secondsIn(culprit.work) / 2;
    return [
      {
        kind: "slowCode",
        cost,
        title: `${label} takes ${percent(share)} of the loop`,
        evidence: sentences(
          `It ran for ${formatSeconds(culprit.seconds)} of ${describeLoopTime(secondsIn(sampled), loop.end - loop.start)}, ${describePlace(where, secondsThere / secondsIn(culprit.work))}.${detail}`,
          describeFurtherTime(culprit.work, sampled, collected),
        ),
        advice: blocks
          ? "It waits for files or programs, and the loop waits with it. Use the asynchronous call without awaiting it at once, or make it less often."
          : `Do it less often, or once before the loop${thread > 0 ? "" : "; or move it to a worker thread, where it runs beside the loop"}. The page has its flame graph.`,
        subject: { section: where },
      },
    ];
  });
}

const keepsCardBusy = ({ framework, cards }: ProcessModel) =>
  Boolean(framework?.onGpu) && (cards[0]?.levels.utilization.mean ?? 0) >= BUSY_CARD_PERCENT;

/** An idle thread has no stack, so the callback that `fit` awaits cannot be named. */
function waitingCallbacksOf(process: ProcessModel): Finding[] {
  const loop = loopOf(process);
  if (!loop || keepsCardBusy(process)) return [];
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
      subject: { section: callbacks[0]?.path },
    },
  ];
}

export const slowCode: Detector = (model) => [
  ...worstOf(model, model.ranks, slowCodeOf),
  ...worstOf(model, model.ranks, waitingCallbacksOf),
];

function readbackOf(process: ProcessModel): Finding[] {
  if (keepsCardBusy(process)) return [];
  const loop = loopOf(process);
  return process.transfers.flatMap(({ name, site, calls, untracedCalls, bytes, seconds, spanSeconds }): Finding[] => {
    const loopSeconds = Math.max(spanSeconds, loop ? loop.end - loop.start : 0);
    const [share, cost] = [seconds / loopSeconds, Math.min(1, seconds / process.seconds)];
    const isLarge = share >= MIN_READBACK_SHARE && cost >= MIN_LOST_SHARE && seconds >= MIN_READBACK_SECONDS;
    if (name === "upload" || !site || calls < MIN_REPEATS || !isLarge) return [];
    const waiting = process.framework?.onGpu ? " That includes waiting for the GPU to finish what was queued." : "";
    return [
      {
        kind: "readback",
        cost,
        title: `Reading tensors back at ${formatShortSite(site)} takes ${percent(share)} of the loop`,
        evidence: `${untracedCalls ? "About " : ""}${plural(calls, "call")} of ${name} read ${formatBytes(bytes)}, in ${formatSeconds(seconds)} of ${formatSeconds(loopSeconds)}.${waiting}${describeIdle(process, loop?.paths.length === 1 ? (loop.paths[0] as string) : null)}`,
        advice: `Keep the work in tensors and read only its result, or read every few steps.${name.startsWith("array") ? " A nested array costs far more than dataSync's typed one." : ""}`,
      },
    ];
  });
}

export const readback: Detector = (model) => worstOf(model, model.ranks, readbackOf);
