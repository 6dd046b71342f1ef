import type { ProcessModel } from "../model/process-model.js";
import type { RunModel } from "../model/run-model.js";

export interface Finding {
  kind:
    | "failed"
    | "failedRequests"
    | "failedRuns"
    | "failedWorkers"
    | "reloadedModel"
    | "outOfMemory"
    | "hostLeak"
    | "diverging"
    | "dataWait"
    | "slowCode"
    | "readback"
    | "launchBound"
    | "leak"
    | "nearOutOfMemory"
    | "throttled"
    | "sharedCard"
    | "slowRank"
    | "slowingDown"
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
  /** Where that is not the usual place for its kind. */
  shownIn?: "gpu-memory" | "tensor-memory" | "host-memory";
}

export type Detector = (model: RunModel) => Finding[];

export const percent = (share: number) => `${Math.round(100 * share)}%`;

/** The costliest of the processes that show it, so that a fault of all ranks is told once. */
export function worstOf(
  model: RunModel,
  processes: ProcessModel[],
  detect: (process: ProcessModel) => Finding[],
): Finding[] {
  const found = processes.flatMap((process) => detect(process).map((finding) => ({ process, finding })));
  const [worst] = found.sort((a, b) => b.finding.cost - a.finding.cost);
  if (!worst) return [];
  const others = new Set(found.map(({ process }) => process)).size - 1;
  const where =
    model.ranks.length > 1
      ? ` This is ${worst.process.label}${others > 0 ? `, and ${others} more ${others === 1 ? "has" : "have"} it too` : ""}.`
      : "";
  return [
    {
      ...worst.finding,
      evidence: worst.finding.evidence + where,
      subject: { process: worst.process, ...worst.finding.subject },
    },
  ];
}

/** A smaller share of the run is worth no finding. */
export const MIN_LOST_SHARE = 0.05;
/** A leak ends the job in the end, however slow it is. */
export const LEAK_COST = 0.5;
