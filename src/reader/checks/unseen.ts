// What a report cannot vouch for. Only where this is nothing may it say that there are no problems.

import { formatSite } from "../../base/sources/site.js";
import { formatBytes, formatSeconds } from "../../base/units.js";
import { isStepName } from "../../format/format.js";
import { type Frame, UNPLACED } from "../../format/stacks/stack-tree.js";
import type { ProcessModel, State } from "../model/process-model.js";
import type { RunModel } from "../model/run-model.js";
import { extentOf } from "../model/section-stats.js";
import { isServer } from "../model/serving.js";
import type { ProcessReport } from "../process-report.js";
import { innermostUsers } from "../stacks/hotspots.js";
import { culpritOf, isIdle, isUsersWork, secondsIn, timedIn } from "./blame.js";
import { MIN_REPEATS } from "./data-wait.js";
import { percent } from "./finding.js";
import { unjudgedTensors } from "./memory.js";
import { MIN_CODE_SHARE } from "./slow-code.js";
import { unjudgedSlowing } from "./slowing-down.js";
import { loadsOf } from "./steady-rise.js";
import { unjudgedGrowthOf } from "./unjudged-growth.js";

const MAX_UNSEEN_SHARE = 0.2;
const MIN_FEEDER_SHARE = 0.5;
const MIN_UNSEEN_SECONDS = 1;
const [MIN_RISE_BYTES, MIN_RISE_SHARE] = [48 * 2 ** 20, 0.12];

function unseenTime({ sections, sampledSeconds, durationSeconds, label }: ProcessReport): string[] {
  const inSections = sections
    .filter(({ depth }) => depth === 0)
    .reduce((sum, { totalSeconds, unfinishedSeconds }) => sum + (totalSeconds.value ?? 0) + unfinishedSeconds, 0);
  const sampled = Object.values(sampledSeconds ?? {}).reduce((sum, seconds) => sum + seconds, 0);
  const seconds = durationSeconds - Math.max(inSections, sampled);
  if (seconds < Math.max(MIN_UNSEEN_SECONDS, MAX_UNSEEN_SHARE * durationSeconds)) return [];
  return [
    `${percent(seconds / durationSeconds)} of the time of ${label} is in no section and no sampled stack.${sampledSeconds ? "" : " tensorglass run without --no-stacks, or the option stacks: true, shows it."}`,
  ];
}

/** Memory that was still rising at the end of a run, or of a server's load, too short to call it a leak. */
function unjudgedRise({ processes: [outermost], ranks }: RunModel): string[] {
  const ends = { run: Infinity, load: Math.max(0, ...ranks.flatMap(loadsOf).map(({ to }) => to)) };
  return Object.entries(ends).flatMap(([what, end]) => {
    const rows = outermost?.samples.memory.rows.slice(0, -1).filter(({ start }) => start < end) ?? [];
    const [half = 0, late = 0, last = 0] = [0.5, 0.8, 0.999].map(
      (at) => rows[Math.floor(at * rows.length)]?.mean(0) ?? 0,
    );
    const isRising = last - half > Math.max(MIN_RISE_BYTES, MIN_RISE_SHARE * half) && last - late > (last - half) / 5;
    return rows.length >= 10 && isRising
      ? `Host memory rose by ${formatBytes(last - half)} in the second half of the ${what}, not steadily enough to call it a leak. A longer run tells.`
      : [];
  });
}

/** A provider on a GPU leaves to the CPU the nodes that it lacks, and only a model's own profile tells which. */
function uncheckedFallback({ framework, serving, totals }: ProcessModel): string[] {
  const isUnchecked = framework?.onGpu && serving.models.some(({ runs }) => runs) && totals.ops.size === 0;
  return isUnchecked
    ? ["Whether nodes of its models fell back to the CPU was not checked. tensorglass run --ops shows it."]
    : [];
}

/** A library that goes on after its own `await` has none of the user's functions above it, and so no hotspot and no finding. */
function unjudgedLibrary({ stacks, seconds }: ProcessModel): string[] {
  const byFrame = new Map<Frame, number>();
  for (const { stack, seconds: own } of stacks.flatMap(({ times }) =>
    timedIn(times.stretches, (path) => path === null),
  )) {
    const frame =
      stack.frame.kind !== "idle" &&
      !innermostUsers(stack) &&
      stack.frames.findLast(({ kind }) => kind === "library" || kind === "framework");
    if (frame && frame.kind === "library") byFrame.set(frame, (byFrame.get(frame) ?? 0) + own);
  }
  const [most] = [...byFrame].sort((a, b) => b[1] - a[1]);
  if (!most || most[1] < Math.max(MIN_UNSEEN_SECONDS, MAX_UNSEEN_SHARE * seconds)) return [];
  const [frame, share] = [most[0], percent(Math.min(1, most[1] / seconds))];
  return [
    `${share} of the time is in a library's ${frame.name} (${formatSite(frame)}), outside any section. It is not judged, since no function of yours was seen to call it.`,
  ];
}

/** Where V8's own profiler could not tell which function made them. docs/slow.md says when that is. */
function unplacedCalls({ stacks, seconds }: ProcessModel): string[] {
  const sampled = stacks.flatMap(({ times }) => timedIn(times.stretches, () => true));
  const unplaced = secondsIn(sampled.filter(({ stack }) => stack.frame.name === UNPLACED.name));
  if (unplaced < Math.max(MIN_UNSEEN_SECONDS, MAX_UNSEEN_SHARE * seconds)) return [];
  return [
    `${percent(Math.min(1, unplaced / seconds))} of the time is in built-ins or native calls whose caller could not be told, so it was not judged. Wrap such calls in sections, or run the job with node --cpu-prof.`,
  ];
}

/** A long function on a main thread that has no loop is no `slowCode`: it may run once, or beside the workers' loop. */
function unjudgedFunction({ stacks, seconds, framework }: ProcessModel): string[] {
  const main = stacks.find(({ thread, repeats }) => thread === 0 && repeats < MIN_REPEATS);
  const workersLoop = stacks.some(({ repeats }) => repeats >= MIN_REPEATS);
  // With no framework, the user's code is the work itself.
  if (!main || !(workersLoop || framework)) return [];
  const culprit = culpritOf(main.times, timedIn(main.times.stretches, (path) => path === null).filter(isUsersWork));
  const least = workersLoop ? MIN_FEEDER_SHARE : MIN_CODE_SHARE;
  if (!culprit || culprit.seconds < Math.max(MIN_UNSEEN_SECONDS, least * seconds)) return [];
  const why = workersLoop
    ? "Whether the workers waited for it was not judged."
    : "It was not judged, since no step, prediction or section repeats. Wrap the loop's body in a section.";
  return [
    `${culprit.label} takes ${percent(Math.min(1, culprit.seconds / seconds))} of the main thread's time. ${why}`,
  ];
}

/** Between one `fit` and the next there is no section, and a wait there may be for data or for the job's next task. */
function unjudgedWait({ stacks, sections, serving, seconds }: ProcessModel): string[] {
  const main = stacks.find(({ thread, repeats }) => thread === 0 && repeats >= MIN_REPEATS);
  const steps = [...sections.values()].filter(
    ({ names, count }) => count >= MIN_REPEATS && isStepName(names.at(-1) as string),
  );
  if (!main || steps.length === 0 || isServer(serving)) return [];
  const training = extentOf(steps);
  const during = timedIn(main.times.stretches, (_, { start, end }) => start >= training.start && end <= training.end);
  const idle = secondsIn(during.filter((each) => each.path === null && isIdle(each)));
  const share = idle / secondsIn(during);
  if (idle < Math.max(MIN_UNSEEN_SECONDS, MAX_UNSEEN_SHARE * seconds) || share < MIN_CODE_SHARE) return [];
  return [
    `For ${percent(share)} of the training, the thread was idle outside any section. That was not judged. If it waits for data, load the next part meanwhile.`,
  ];
}

export function unseenOf(model: RunModel, state: State, processes: ProcessReport[]): string[] {
  const ranks = processes.filter(({ rank }) => rank !== null);
  const cut = ranks.find((rank) => rank.state === "killed");
  const limited = model.ranks.flatMap(({ totals }) => totals.files.flatMap(({ sizeLimit }) => sizeLimit ?? []));
  const silentSeconds = Math.max(0, ...limited.map(({ nextSeconds }) => nextSeconds));
  const lost = silentSeconds > 0 ? `up to ${formatSeconds(silentSeconds)} at its end` : "its last half second";
  const hasLeaks = model.processes.some(
    (process) => process.leaks.length + model.hostGrowthOf(process).leaks.length > 0,
  );
  const ofGrowth = [
    ...unjudgedGrowthOf(model.ranks).map(({ remark }) => remark),
    ...model.ranks.flatMap((rank) => model.hostGrowthOf(rank).remark ?? []).slice(0, 1),
  ];
  return [
    ...(state === "running" ? ["The job is still running."] : []),
    ...(model.ranks.some(({ serving }) => serving.gaps.length > 0) ? ["The job's models were not seen."] : []),
    ...model.ranks.flatMap(uncheckedFallback).slice(0, 1),
    ...model.ranks.flatMap(unjudgedLibrary).slice(0, 1),
    ...model.ranks.flatMap(unplacedCalls).slice(0, 1),
    ...model.ranks.flatMap(unjudgedFunction).slice(0, 1),
    ...model.ranks.flatMap(unjudgedWait).slice(0, 1),
    ...(hasLeaks ? [] : model.ranks.flatMap(unjudgedTensors).slice(0, 1)),
    ...model.ranks.flatMap(unjudgedSlowing).slice(0, 1),
    ...(cut ? [`${cut.label} was cut short, so ${lost} is missing.`.replace(/^r/, "R")] : []),
    ...(limited.length > 0 ? ["Past the size limit, too little was kept to see slow code or a trend."] : []),
    ...(ranks.length === 0
      ? [
          "The job was seen only from outside, so its time has no functions and its memory no kinds. tensorglass run looks inside Node processes that load tfjs or onnxruntime-node, serve HTTP or make a GpuProfiler, unless --no-attach is given.",
        ]
      : ranks.flatMap(unseenTime).slice(0, limited.length > 0 ? 0 : 1)),
    ...(hasLeaks || ofGrowth.length > 0 ? ofGrowth : unjudgedRise(model).slice(0, 1)),
  ];
}
