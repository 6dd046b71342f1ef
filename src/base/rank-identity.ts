// Which rank this process is, from options or from the launcher's environment.
import { anInteger, invalid } from "./arguments.js";

export interface RankOptions {
  rank?: number;
  worldSize?: number;
  /** The rank among the processes on this machine. */
  localRank?: number;
}

export interface RankIdentity {
  rank: number;
  /** Null where the launcher gives a rank and no size, as a Kubernetes Job does. */
  worldSize: number | null;
  localRank: number | null;
}

const MAX_WORLD_SIZE = 65_536;

export const rankRules = {
  rank: anInteger(0),
  worldSize: anInteger(1, MAX_WORLD_SIZE),
  localRank: anInteger(0),
};

// The innermost launcher first: torchrun is often started by srun or mpirun.
const LAUNCHERS: { rank: string; size: string; local?: string; needsSize?: boolean }[] = [
  { rank: "RANK", size: "WORLD_SIZE", local: "LOCAL_RANK" },
  { rank: "OMPI_COMM_WORLD_RANK", size: "OMPI_COMM_WORLD_SIZE", local: "OMPI_COMM_WORLD_LOCAL_RANK" },
  { rank: "PMI_RANK", size: "PMI_SIZE", local: "MPI_LOCALRANKID" },
  // A plain batch script has SLURM_PROCID too.
  { rank: "SLURM_PROCID", size: "SLURM_STEP_NUM_TASKS", local: "SLURM_LOCALID", needsSize: true },
  { rank: "JOB_COMPLETION_INDEX", size: "WORLD_SIZE" },
];

/** Throws where a launcher's variable is not a whole number. */
export function readRank(
  options: RankOptions = {},
  env: Record<string, string | undefined> = process.env,
): RankIdentity {
  const launcher = LAUNCHERS.find(({ rank, size, needsSize }) => env[rank] && (!needsSize || env[size]));
  const read = (name: string | undefined): number | undefined => {
    const text = name && env[name]?.trim();
    if (!text) return undefined;
    if (!/^\d+$/.test(text)) throw invalid(`the environment variable ${name}`, "a whole number", text);
    return Number(text);
  };
  const rank = options.rank ?? read(launcher?.rank);
  return {
    rank: rank ?? 0,
    worldSize: options.worldSize ?? read(launcher?.size) ?? (rank === undefined ? 1 : null),
    localRank: options.localRank ?? read(launcher?.local) ?? null,
  };
}

/** For callers that only label or filter by rank, and must not fail over someone else's `RANK`. */
export function guessRank(options: RankOptions = {}): RankIdentity {
  try {
    return readRank(options);
  } catch {
    return readRank(options, {});
  }
}

/** "ranks 1, 4 and 5", shortened where there are many. */
export function nameRanks(ranks: number[]): string {
  if (ranks.length === 1) return `rank ${ranks[0]}`;
  const last = ranks.length > 8 ? `${ranks.length - 7} more` : ranks.at(-1);
  return `ranks ${ranks.slice(0, Math.min(7, ranks.length - 1)).join(", ")} and ${last}`;
}
