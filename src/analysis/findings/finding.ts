import type { Analysis } from "../analysis.js";
import type { Track } from "../track.js";

export interface Finding {
  kind:
    | "dataWait"
    | "leak"
    | "nearOutOfMemory"
    | "throttled"
    | "sharedCard"
    | "slowRank"
    | "slowingDown"
    | "nonFinite"
    | "explodingGradients"
    | "cpuBackend";
  /** From 0 to 1, for ranking: the share of the run's time that it loses, or puts at risk. */
  cost: number;
  title: string;
  evidence: string;
  advice: string;
}

export type Detector = (analysis: Analysis) => Finding[];

export const percent = (share: number) => `${Math.round(100 * share)}%`;

/** The costliest of the processes that show it, so that a fault of all ranks is told once. */
export function worstOf(analysis: Analysis, tracks: Track[], detect: (track: Track) => Finding[]): Finding[] {
  const found = tracks.flatMap((track) => detect(track).map((finding) => ({ track, finding })));
  const [worst] = found.sort((a, b) => b.finding.cost - a.finding.cost);
  if (!worst) return [];
  const others = new Set(found.map(({ track }) => track)).size - 1;
  const where =
    analysis.processes.length > 1
      ? ` This is ${worst.track.label}${others > 0 ? `, and ${others} more ${others === 1 ? "has" : "have"} it too` : ""}.`
      : "";
  return [{ ...worst.finding, evidence: worst.finding.evidence + where }];
}
