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

type Environment = Record<string, string | undefined>;

interface Launcher {
  rank: string;
  size: string;
  local: string[];
  needsSize?: boolean;
}

const TORCHRUN: Launcher = { rank: "RANK", size: "WORLD_SIZE", local: ["LOCAL_RANK"] };
const KUBERNETES: Launcher = { rank: "JOB_COMPLETION_INDEX", size: "WORLD_SIZE", local: [] };

// The innermost launcher first: torchrun is often started by srun or mpirun.
const LAUNCHERS: Launcher[] = [
  TORCHRUN,
  { rank: "OMPI_COMM_WORLD_RANK", size: "OMPI_COMM_WORLD_SIZE", local: ["OMPI_COMM_WORLD_LOCAL_RANK"] },
  { rank: "PMI_RANK", size: "PMI_SIZE", local: ["MPI_LOCALRANKID", "PMI_LOCAL_RANK", "PALS_LOCAL_RANKID"] },
  // A plain batch script has SLURM_PROCID too.
  { rank: "SLURM_PROCID", size: "SLURM_STEP_NUM_TASKS", local: ["SLURM_LOCALID"], needsSize: true },
  KUBERNETES,
];

/** The value of the first of these variables that is set. */
function readNumber(env: Environment, ...names: (string | undefined)[]): number | undefined {
  for (const name of names) {
    const text = name && env[name]?.trim();
    if (!text) continue;
    if (!/^\d+$/.test(text)) throw invalid(`the environment variable ${name}`, "a whole number", text);
    return Number(text);
  }
  return undefined;
}

const findLauncher = (env: Environment) =>
  LAUNCHERS.find(({ rank, size, needsSize }) => env[rank] && (!needsSize || env[size]));

/** A launcher that gives another rank started an ancestor of this process, so its local rank is not this one's. */
function readLocalRank(env: Environment): number | undefined {
  const launcher = findLauncher(env);
  const ownRank = launcher ? Number(env[launcher.rank]) : 0;
  const agreeing = LAUNCHERS.filter(
    (each) => each === launcher || !env[each.rank] || Number(env[each.rank]) === ownRank,
  );
  return readNumber(env, ...agreeing.flatMap(({ local }) => local));
}

/** The rank of a worker whose parent set LOCAL_RANK and WORLD_SIZE but no RANK, as PyTorch Lightning does. */
function readWorkerRank(env: Environment, outer: Launcher | undefined): number {
  const read = (...names: (string | undefined)[]) => readNumber(env, ...names);
  const [localRank, worldSize] = [read("LOCAL_RANK") ?? 0, read("WORLD_SIZE") ?? 1];
  const [givenNode, givenPerNode] = [read("GROUP_RANK", "NODE_RANK"), read("LOCAL_WORLD_SIZE")];
  const outerRank = read(outer?.rank);
  // A Kubernetes Job has no size of its own: there, WORLD_SIZE counts pods unless each is said to hold several workers.
  const outerSize = outer === KUBERNETES && (givenPerNode || localRank > 0) ? undefined : read(outer?.size);

  // With as many tasks as workers, a wrapper has only copied the outer launcher's variables.
  const isTheTask = givenNode === undefined || (read(...(outer?.local ?? [])) ?? localRank) === localRank;
  if (outerRank !== undefined && outerSize === worldSize && isTheTask) return outerRank;

  const perNode = givenPerNode ?? worldSize / (read("GROUP_WORLD_SIZE") ?? outerSize ?? Number.NaN);
  const node = givenNode ?? (perNode === worldSize ? 0 : (outerRank ?? (perNode < worldSize ? Number.NaN : 0)));
  if (node === 0) return localRank;
  const rank = node * perNode + localRank;
  if (Number.isInteger(perNode) && localRank < perNode && rank < worldSize) return rank;
  throw new TypeError(
    `tensorglass: this is local rank ${localRank} in a world of ${worldSize}, but which rank? Set RANK, or NODE_RANK and LOCAL_WORLD_SIZE.`,
  );
}

/** Throws where a launcher's variable is not a whole number, or where the variables leave the rank open. */
export function readRank(options: RankOptions = {}, env: Environment = process.env): RankIdentity {
  const launcher = findLauncher(env);
  const isWorker = launcher !== TORCHRUN && env.LOCAL_RANK?.trim() && env.WORLD_SIZE?.trim();
  const rank = options.rank ?? (isWorker ? readWorkerRank(env, launcher) : readNumber(env, launcher?.rank));
  const sizeName = isWorker ? TORCHRUN.size : launcher?.size;
  return {
    rank: rank ?? 0,
    worldSize: options.worldSize ?? readNumber(env, sizeName) ?? (rank === undefined ? 1 : null),
    localRank: options.localRank ?? readLocalRank(env) ?? null,
  };
}

/** For callers that only label or filter by rank, and must not fail over someone else's `RANK`. */
export function guessRank(options: RankOptions = {}, env: Environment = process.env): RankIdentity {
  try {
    return readRank(options, env);
  } catch {
    // The local rank picks the card, so it is kept even where the rank is unknown.
    return readRank(options, { LOCAL_RANK: env.LOCAL_RANK?.match(/^\d+$/)?.[0] });
  }
}

/** "ranks 1, 4 and 5", shortened where there are many. */
export function nameRanks(ranks: number[]): string {
  if (ranks.length === 1) return `rank ${ranks[0]}`;
  const last = ranks.length > 8 ? `${ranks.length - 7} more` : ranks.at(-1);
  return `ranks ${ranks.slice(0, Math.min(7, ranks.length - 1)).join(", ")} and ${last}`;
}
