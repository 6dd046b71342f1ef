// The part of a process's run that repeats, apart from its start-up, and the sampled stacks that stand for it.
import { START_UP } from "../../format/format.js";
import { isIdle, isWithin, secondsIn, type Timed, timedIn } from "../checks/blame.js";
import type { ProcessModel } from "../model/process-model.js";
import { extentOf, SECONDS, type SectionStats, totalSecondsOf } from "../model/section-stats.js";
import { median } from "../model/series.js";
import { isRoute } from "../model/serving.js";
import type { StackTimes } from "../stacks/stack-times.js";
import { type Span, workingTimeOf } from "./card-use.js";

export const MIN_REPEATS = 5;
// A first repeat this many times as long as the others is a warm-up.
const WARM_UP_FACTOR = 5;
// Samples stand for at most this many times their own time.
const MAX_STAND_IN = 4;

export interface SteadyPart {
  /** `run` is for a job in which nothing was seen to repeat. */
  of: "loop" | "requests" | "run";
  start: number;
  end: number;
  /** For requests, the time in which at least one was open. */
  seconds: number;
  /** Its outermost sections. */
  paths: string[];
}

function endOfWarmUp({ series }: SectionStats): number {
  const [first, ...others] = series.rows;
  const usual = median(others.flatMap((row) => row.mean(SECONDS) ?? []));
  const longest = first?.max(SECONDS) ?? 0;
  return first && longest > WARM_UP_FACTOR * usual ? (first.maxAt(SECONDS) as number) + longest : 0;
}

const outermostOf = (sections: SectionStats[]) => [...new Set(sections.map(({ names }) => names[0] as string))];

export function steadyPartOf(process: ProcessModel): SteadyPart {
  const { serving, totals } = process;
  const ended = [...process.sections.values()].filter(({ count }) => count > 0);
  const routes = ended.filter(({ names }) => names.length === 1 && isRoute(serving, names[0]));
  const repeated = ended.filter(({ count, names }) => count >= MIN_REPEATS && !isRoute(serving, names[0]));
  const outer = ended.filter(({ names, path }) => names.length === 1 && outermostOf(repeated).includes(path));

  const served = totals.files.reduce((most, { calls }) => Math.max(most, calls.servingSeconds), 0);
  const requests = extentOf(routes);
  // Older runs have no single calls.
  const answering = Math.min(served || totalSecondsOf(routes), requests.end - requests.start);
  // A training job may answer a request for its status.
  if (routes.length > 0 && answering >= totalSecondsOf(outer) / 2)
    return { of: "requests", ...requests, seconds: answering, paths: outermostOf(routes) };

  if (repeated.length === 0) {
    const startUp = ended.filter(({ path }) => path === START_UP);
    const afterStartUp = Math.max(process.start, extentOf(startUp).end);
    const { start, end } = (process.isLauncher && workingTimeOf(process)) || {
      start: afterStartUp < (process.start + process.end) / 2 ? afterStartUp : process.start,
      end: process.end,
    };
    return { of: "run", start, end, seconds: end - start, paths: outermostOf(ended) };
  }
  const [loop, paths] = [extentOf(repeated), outermostOf(repeated)];
  if (serving.servesMessages) {
    // A message has no section, so all that the thread does between the model's runs counts.
    const around = process.stacks.map(({ times }) =>
      outsideOf({ ...loop, paths }, times).filter((each) => !isIdle(each)),
    );
    const seconds = totalSecondsOf(outer) + Math.max(0, ...around.map(secondsIn));
    return { of: "requests", ...loop, seconds: Math.min(seconds, loop.end - loop.start), paths };
  }
  const first = repeated.find((section) => extentOf([section]).start === loop.start);
  const start = Math.max(loop.start, first ? endOfWarmUp(first) : 0);
  return { of: "loop", start, end: loop.end, seconds: loop.end - start, paths };
}

/** At most `seconds` of them, or exactly that with `isExact`. */
function scaled(all: Timed[], seconds: number, isExact = false): Timed[] {
  const factor = Math.min(isExact ? Infinity : 1, Math.max(0, seconds) / secondsIn(all));
  return factor > 0 && factor < Infinity ? all.map((each) => ({ ...each, seconds: each.seconds * factor })) : [];
}

const overlapOf = (a: Span, b: Span) => Math.min(a.end, b.end) - Math.max(a.start, b.start);
const isIn = (paths: string[]) => (path: string | null) => paths.some((outer) => isWithin(path, outer));

/**
 * The samples outside its sections. A stretch at either end also holds the start-up or what follows, so the stretches in
 * between stand in for it, unless they are too few.
 */
function outsideOf({ start, end, paths }: Omit<SteadyPart, "of" | "seconds">, { stretches }: StackTimes): Timed[] {
  const inner = stretches.filter((each) => each.start >= start && each.end <= end);
  const others = timedIn(inner, (path) => !isIn(paths)(path));
  const atEnds = stretches.filter((each) => !inner.includes(each));
  const room = atEnds.reduce(
    (sum, each) => sum + Math.max(0, overlapOf(each, { start, end }) - secondsIn(timedIn([each], isIn(paths)))),
    0,
  );
  return scaled(others, Math.min(secondsIn(others) + room, MAX_STAND_IN * secondsIn(others)), true);
}

/** They are shorter than the part where some of it was not sampled. */
export function samplesOf(part: SteadyPart, times: StackTimes): Timed[] {
  const { of, seconds, paths } = part;
  const isOwn = of === "run" ? (path: string | null) => path !== START_UP : isIn(paths);
  const own = times.stretches.flatMap((each) => scaled(timedIn([each], isOwn), overlapOf(each, part)));
  if (of === "run") return own;
  const [others, left] = [outsideOf(part, times), seconds - secondsIn(own)];
  if (of === "loop") return [...own, ...scaled(others, left)];
  // While requests of several routes overlap, code is in no section. What the thread does then, it does for them.
  const busy = scaled(
    others.filter((each) => !isIdle(each)),
    left,
  );
  return scaled([...own, ...busy, ...scaled(others.filter(isIdle), left - secondsIn(busy))], seconds);
}
