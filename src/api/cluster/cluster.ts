import {
  aListOf,
  aNumber,
  anObject,
  anyNumber,
  aRecordOf,
  aText,
  check,
  checkOptions,
  either,
  invalid,
  oneOf,
} from "../../base/arguments.js";
import { aLogger, type Logger } from "../../base/logger.js";
import { type RankOptions, rankRules, readRank } from "../../base/rank-identity.js";
import { type HealthStats, mergeHealthStats } from "../../probe/numerics/health.js";
import { findStragglers, type RankTimings, type Stragglers, slowingReasons } from "../../reader/checks/stragglers.js";
import { aProfiler } from "../profiler/core-of.js";
import type { GpuProfiler } from "../profiler/gpu-profiler.js";
import { type Gathered, type Group, groupOfOne, groups, present, type WaitOptions } from "./group.js";
import { REDUCTIONS, type Reduced, type Reducible, type Reduction, reduceGathered } from "./reduce.js";
import { findRunId } from "./run-id.js";
import { placeOf, type Topology } from "./topology.js";
import { WorkerGroup } from "./worker-group.js";

export interface ClusterOptions extends RankOptions {
  /** `redis://` or, for TLS, `rediss://`. Default: the environment's `TENSORGLASS_URL`. */
  url?: string;
  /** PEM text of the authority that signed the server's certificate. */
  ca?: string;
  /** The same on all ranks of a job, and different between jobs. Default: from the launcher. */
  runId?: string;
  /** The longest wait for joining, and for each operation. Default 30,000. */
  timeoutMs?: number;
  topology?: Topology;
  logger?: Logger;
}

/** Ranks must call the operations in the same order. None waits past its deadline, or fails because of the server. */
export interface Cluster extends AsyncDisposable {
  readonly rank: number;
  readonly worldSize: number;
  readonly localRank: number | null;
  /** Gives every rank's value: anything that JSON takes, up to 16 MiB. NaN and the infinities survive. */
  allGather<T>(value: T, options?: WaitOptions): Promise<Gathered<T>>;
  /** Combines the ranks' numbers, key by key. The default reduction is `"sum"`. */
  allReduce<T extends Reducible>(value: T, reduction?: Reduction, options?: WaitOptions): Promise<Reduced<T>>;
  barrier(options?: WaitOptions): Promise<{ missing: number[] }>;
  /** Merges health statistics, as if one process had all the ranks' elements. */
  reduceHealth(stats: HealthStats, options?: WaitOptions): Promise<HealthStats & { missing: number[] }>;
  findStragglers(profiler: GpuProfiler, options?: WaitOptions): Promise<Stragglers>;
  /** Leaves the cluster. Later operations list every other rank as missing. */
  close(): Promise<void>;
}

const MAX_COMPARED_SECTIONS = 200;
const aTimeout = aNumber(1, 86_400_000);

function readUrl(given: string | undefined): string {
  const url = given ?? process.env.TENSORGLASS_URL;
  if (!url)
    throw new TypeError(
      "tensorglass: several ranks need a server. Set the option url or TENSORGLASS_URL, such as redis://host:6379.",
    );
  const standard = url.trim().replace(/^valkey/, "redis");
  // The error omits the URL: where it does not parse, nothing tells which part is the password.
  if (!/^rediss?:\/\/./.test(standard) || !URL.canParse(standard)) {
    throw new TypeError(
      "tensorglass: the server's URL must look like redis://user:password@host:6379, or rediss://… for TLS. Percent-encode a password's special characters.",
    );
  }
  return standard;
}

function clusterOver(group: Group, localRank: number | null, close: () => Promise<void>): Cluster {
  const { rank, worldSize, topology } = group.place;
  const gather = async <T>(value: T, options: WaitOptions = {}) => {
    checkOptions("a cluster's operation", options, { timeoutMs: aTimeout });
    return group.gather(value, options);
  };
  const cluster: Cluster = {
    rank,
    worldSize,
    localRank,
    allGather: gather,
    async allReduce(value, reduction = "sum", options) {
      check("the value of allReduce", value, either(anyNumber, aListOf(anyNumber), aRecordOf(anyNumber)));
      check("the second argument of allReduce", reduction, oneOf(...REDUCTIONS));
      return reduceGathered(value, await gather(value, options), reduction);
    },
    barrier: async (options) => ({ missing: (await gather(0, options)).missing }),
    async reduceHealth(stats, options) {
      if (stats?.kind !== "health") throw invalid("the argument of reduceHealth", "a result of healthStats", stats);
      const gathered = await gather(stats, options);
      return { ...mergeHealthStats(present(gathered).map(({ value }) => value)), missing: gathered.missing };
    },
    async findStragglers(profiler, options) {
      check("the argument of findStragglers", profiler, aProfiler);
      const longest = profiler.sections().sort((a, b) => b.totalSeconds.value - a.totalSeconds.value);
      const reasons = profiler.summary().gpu.throttleReasons.value;
      const own: RankTimings = {
        rank,
        stage: topology.pipeline.rank,
        sections: longest
          .slice(0, MAX_COMPARED_SECTIONS)
          .map(({ path, count, p50Seconds, p95Seconds }) => ({ path, count, p50Seconds, p95Seconds })),
        throttled: reasons && slowingReasons(reasons),
      };
      const gathered = await gather(own, options);
      return {
        kind: "stragglers",
        stragglers: findStragglers(present(gathered).map(({ value }) => value)),
        missing: gathered.missing,
      };
    },
    close,
    [Symbol.asyncDispose]: close,
  };
  groups.set(cluster, group);
  return cluster;
}

/** Throws for wrong settings. If the server or rank 0 is not there by the deadline, it warns and keeps trying. */
export async function joinCluster(options: ClusterOptions = {}): Promise<Cluster> {
  checkOptions("joinCluster", options, {
    url: aText,
    ca: aText,
    runId: aText,
    timeoutMs: aTimeout,
    topology: anObject,
    logger: aLogger,
    ...rankRules,
  });
  const identity = readRank(options);
  const { rank, worldSize, localRank } = identity;
  if (worldSize === null)
    throw new TypeError(`tensorglass: this is rank ${rank}, but of how many? Set the option worldSize or WORLD_SIZE.`);
  check("the world size", worldSize, rankRules.worldSize);
  const place = placeOf(rank, worldSize, options.topology);
  if (worldSize === 1) return clusterOver(groupOfOne(identity), localRank, async () => {});

  const { ca, runId = findRunId(), timeoutMs = 30_000 } = options;
  const group = new WorkerGroup(
    place,
    { url: readUrl(options.url), ca, runId, rank, worldSize, timeoutMs },
    options.logger,
  );
  await group.join();
  return clusterOver(group, localRank, () => group.close());
}
