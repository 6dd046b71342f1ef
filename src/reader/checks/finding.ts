import { groupBy } from "../../base/group-by.js";
import { budgetOf } from "../budget/time-budget.js";
import type { ProcessModel } from "../model/process-model.js";
import type { RunModel } from "../model/run-model.js";
import type { NamedFrame } from "./blame.js";

export interface Finding {
  kind:
    | "failed"
    | "failedRequests"
    | "failedRuns"
    | "failedWorkers"
    | "reloadedModel"
    | "repeatedPrompt"
    | "oversizedContext"
    | "outOfMemory"
    | "hostLeak"
    | "diverging"
    | "dataWait"
    | "slowCode"
    | "slowOp"
    | "tinyOps"
    | "tooManyThreads"
    | "blockedLoop"
    | "idleGpu"
    | "memoryJump"
    | "readback"
    | "launchBound"
    | "leak"
    | "nearOutOfMemory"
    | "throttled"
    | "sharedCard"
    | "slowRank"
    | "slowingDown"
    | "slowerRequests"
    | "nonFinite"
    | "explodingGradients"
    | "cpuBackend"
    | "cpuFallback";
  /** From 0 to 1, for ranking: the share of the run's time that it loses, or puts at risk. */
  cost: number;
  title: string;
  evidence: string;
  advice: string;
  subject?: Subject;
  /** The sentence that it adds to the evidence of its cause, where it is folded into that. */
  sequel?: string;
  /** Its evidence is the rise of a card's memory. */
  hasRise?: boolean;
  /** It is about host memory that is neither JavaScript's nor in tensors. */
  isNative?: boolean;
}

/** What a finding is about. With no moment, it is about all the repeats of its section, or else all of its process. */
export interface Subject {
  process?: ProcessModel | null;
  seconds?: number | null;
  step?: number | null;
  /** Where that is not the time of all the repeats of its section. */
  during?: { start: number; end: number };
  section?: string | null;
  metric?: string;
  /** The thread whose stacks show it, where that is a worker. */
  thread?: number;
  frame?: NamedFrame;
  /** Where that is not the usual place for its kind. */
  shownIn?: "flame" | "host-cpu" | "gpu-memory" | "tensor-memory" | "host-memory" | "language-models" | "route-latency";
}

export interface Check {
  /** What it has made sure of, where it finds nothing and has no doubt. */
  whenClear: string;
  /** False for a run that has none of what it looks at. */
  applies(model: RunModel): boolean;
  /** `earlier` has what the checks before it have found. */
  find(model: RunModel, earlier: Finding[]): Finding[];
  /** What it could not judge, and what would settle it. It is asked only where it has found nothing, with what others have. */
  doubts?(model: RunModel, found: Finding[]): string[];
}

export const always = () => true;
export const hasCards = ({ cards }: RunModel) => cards.length > 0;

/** Two processes have the same fault where its function is the same, or else its title, apart from figures other than lines. */
const faultOf = ({ subject, title }: Finding) =>
  subject?.frame
    ? `${subject.frame.name} ${subject.frame.file} ${subject.frame.firstLine}`
    : title.replace(/(?<![:\w])\d[\d.,]*( ?[KMGT]?B| ?[mµ]?s)?/g, "");

/** The costliest finding of each process. A fault that several share is told once, for the one that it costs most. */
export function worstOf(
  model: RunModel,
  processes: ProcessModel[],
  detect: (process: ProcessModel) => Finding[],
): Finding[] {
  const found = processes
    .flatMap((process) => detect(process).map((finding) => ({ process, finding })))
    .sort((a, b) => b.finding.cost - a.finding.cost);
  const worstOfEach = groupBy(found, ({ process }) => process).flatMap((own) => own.slice(0, 1));
  return groupBy(worstOfEach, ({ finding }) => faultOf(finding)).map((same) => {
    const [{ process, finding }, others] = [same[0] as (typeof found)[number], same.length - 1];
    const where =
      model.ranks.length > 1
        ? ` This is ${process.label}${others > 0 ? `, and ${others} more ${others === 1 ? "has" : "have"} it too` : ""}.`
        : "";
    return { ...finding, evidence: finding.evidence + where, subject: { process, ...finding.subject } };
  });
}

/** A smaller share of the run is worth no finding. */
export const MIN_LOST_SHARE = 0.05;
/** A leak ends the job in the end, however slow it is. */
export const LEAK_COST = 0.5;
/** One change to a part of this share can double the speed. */
export const MOST_OF_THE_TIME = 0.5;
/** Thirty samples. */
export const MIN_SAMPLED_SECONDS = 0.3;

/** Of a part of the budget. A server loses the time of its requests, however quiet it is. */
export function costOf(process: ProcessModel, seconds: number): number {
  const budget = budgetOf(process);
  return Math.min(1, seconds / (budget.of === "requests" ? budget.seconds : process.seconds));
}
