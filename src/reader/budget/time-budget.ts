// Where the time of a process's steady part went, in parts that add up to it.
import { groupBy } from "../../base/group-by.js";
import { isModelRunName } from "../../format/format.js";
import { isWithin, secondsIn } from "../checks/blame.js";
import type { ProcessModel } from "../model/process-model.js";
import { totalSecondsOf } from "../model/section-stats.js";
import { RUNNING } from "../model/usage-history.js";
import { busyCoresOver, heldCardsOf, meanOver, utilizationOver } from "./card-use.js";
import { languagePartsOf } from "./language-parts.js";
import { type Part, type PartKind, partsOf } from "./parts.js";
import { type SteadyPart, samplesOf, steadyPartOf } from "./steady-part.js";

export interface Budget extends SteadyPart {
  /** The thread whose stacks it was made from. Null where there are none. */
  thread: number | null;
  /** Longest first. */
  parts: Part[];
}

export const SMALLER_PARTS = "smaller parts";
export const NATIVE_THREADS = "native threads";
const OUTSIDE = "outside its sections";
// Sampling misses this much of a short time, at its ends.
const WHOLE = 0.95;
// The thread waits in a call that blocks, or lies idle. Each list has the order in which such a wait is looked for.
const MAY_WAIT_FOR_GPU = ["read", "model", "elsewhere", "idle"].map((kind) => (part: Part) => part.kind === kind);
const MAY_WAIT_FOR_TOKENS = [
  ({ kind, name }: Part) => kind === "elsewhere" && name === NATIVE_THREADS,
  ({ kind }: Part) => kind === "idle",
];
const MAX_LISTED = 20;
// Ten samples. Fewer would give a whole short loop to whatever they happened to fall on.
const MIN_SAMPLED_SECONDS = 0.1;

const plain = (kind: PartKind, name: string, seconds: number): Part => ({ kind, name, seconds, samples: [] });
const sumOf = (parts: { seconds: number }[]) => parts.reduce((sum, { seconds }) => sum + seconds, 0);

/** Of the thread that spends most time in its sections. */
function byStacks({ stacks }: ProcessModel, steady: SteadyPart): Pick<Budget, "thread" | "parts"> | null {
  const threads = stacks.map(({ thread, times }) => {
    const samples = samplesOf(steady, times);
    const inside = samples.filter(({ path }) => steady.paths.some((outer) => isWithin(path, outer)));
    return { thread, times, samples, seconds: secondsIn(inside) };
  });
  const [most] = threads.sort((a, b) => b.seconds - a.seconds || a.thread - b.thread);
  return most ? { thread: most.thread, parts: partsOf(most.times, most.samples, steady.of !== "run") } : null;
}

/** Each section has its time, less that of the sections inside it. */
function bySections({ sections }: ProcessModel, { paths }: SteadyPart): Part[] {
  const own = [...sections.values()].filter(({ names }) => paths.includes(names[0] as string));
  const inside = new Map(groupBy(own, ({ outerKey }) => outerKey).map((same) => [same[0]?.outerKey, same]));
  return own.map(({ names, path, totalSeconds }) => {
    const seconds = Math.max(0, totalSeconds - totalSecondsOf(inside.get(JSON.stringify(names)) ?? []));
    return plain(isModelRunName(names.at(-1) as string) ? "model" : "section", path, seconds);
  });
}

/** From outside, the time in which the GPU is not busy is shared out by the CPU's load. */
function bySamples(process: ProcessModel, steady: SteadyPart, gpuSeconds: number): Part[] {
  const left = steady.seconds - gpuSeconds;
  const computing = left * Math.min(1, busyCoresOver(process, steady));
  const programs = groupBy(process.totals.usage.processes, ({ program }) => program).map((same) => {
    const during = same.flatMap(({ series }) => series.rows).filter(({ end }) => end > steady.start);
    const seconds = during.reduce(
      (sum, row) => sum + (meanOver([row], RUNNING, steady) ?? 0) * (row.end - row.start),
      0,
    );
    return plain("cpu", `${same[0]?.program} on the CPU`, seconds);
  });
  const named = sumOf(programs) > 0 ? programs : [plain("cpu", "on the CPU", 1)];
  return [
    ...named.map((part) => ({ ...part, seconds: (computing * part.seconds) / sumOf(named) })),
    plain("idle", "idle", left - computing + gpuSeconds),
  ];
}

function fitted(parts: Part[], { seconds, of }: SteadyPart, hasStacks: boolean): Part[] {
  const sum = sumOf(parts);
  if (sum >= WHOLE * seconds) return parts.map((part) => ({ ...part, seconds: (part.seconds * seconds) / sum || 0 }));
  return [...parts, plain("unknown", hasStacks && of !== "loop" ? "not sampled" : OUTSIDE, seconds - sum)];
}

/** Takes as much as `known` add up to out of the parts that `mayHold` it, in that order, or all that those have. */
function withKnownWaits(parts: Part[], known: Part[], mayHold: ((part: Part) => boolean)[]): Part[] {
  const wanted = sumOf(known);
  let taken = 0;
  for (const holds of mayHold) {
    const waiting = parts.filter(holds);
    const share = Math.min(1, (wanted - taken) / sumOf(waiting)) || 0;
    taken += share * sumOf(waiting);
    for (const part of waiting) part.seconds *= 1 - share;
  }
  return [...parts, ...known.map((part) => ({ ...part, seconds: (part.seconds * taken) / wanted || 0 }))];
}

function makeBudget(process: ProcessModel): Budget {
  const steady = steadyPartOf(process);
  const busiest = Math.max(0, ...heldCardsOf(process).map((card) => utilizationOver(process, card, steady) ?? 0));
  const gpuSeconds = Math.min(steady.seconds, busiest * (steady.end - steady.start));
  const sampled = steady.seconds < MIN_SAMPLED_SECONDS ? null : byStacks(process, steady);
  const parts =
    sampled?.parts ?? (steady.paths.length > 0 ? bySections(process, steady) : bySamples(process, steady, gpuSeconds));
  const tokens = sampled ? languagePartsOf(process, sampled.thread ?? 0, steady) : [];
  const named = withKnownWaits(fitted(parts, steady, sampled !== null), tokens, MAY_WAIT_FOR_TOKENS);
  const forGpu = plain("gpu", "waiting for the GPU", Math.max(0, gpuSeconds - sumOf(tokens)));
  return {
    ...steady,
    thread: sampled?.thread ?? null,
    parts: withKnownWaits(named, [forGpu], MAY_WAIT_FOR_GPU)
      .filter(({ seconds }) => seconds > 1e-9)
      .sort((a, b) => b.seconds - a.seconds),
  };
}

const known = new WeakMap<ProcessModel, Budget>();

export function budgetOf(process: ProcessModel): Budget {
  if (!known.has(process)) known.set(process, makeBudget(process));
  return known.get(process) as Budget;
}

/** From 0 to 1. */
export const shareOf = ({ parts, seconds }: Budget, ...kinds: PartKind[]) =>
  sumOf(parts.filter(({ kind }) => kinds.includes(kind))) / seconds || 0;

/** Longest first, with the many small ones as one. */
export function listedPartsOf({ parts }: Budget): { name: string; seconds: number }[] {
  const rest = parts.length > MAX_LISTED ? [{ name: SMALLER_PARTS, seconds: sumOf(parts.slice(MAX_LISTED)) }] : [];
  return [...parts.slice(0, MAX_LISTED), ...rest]
    .map(({ name, seconds }) => ({ name, seconds }))
    .sort((a, b) => b.seconds - a.seconds);
}
