import { aBoolean, aNumber, anInteger, aText, either, oneOf } from "../base/arguments.js";
import { aLogger, type Logger } from "../base/logger.js";
import { type RankOptions, rankRules } from "../base/rank-identity.js";

export interface ProfilerOptions extends RankOptions {
  /** A CUDA ordinal, a UUID or `"all"`. Default 0, or the local rank where several GPUs are visible. */
  device?: number | string;
  /** Time between samples. Default 10, from 1 to 60,000. */
  intervalMs?: number;
  /** Throw `ProfilingUnavailable` where there is no GPU to read. Default false. */
  required?: boolean;
  /** Wait for the GPU at section edges. Default: only while tfjs runs on the GPU. */
  sync?: boolean;
  /** The longest that one such wait may take. Default 900. */
  syncTimeoutMs?: number;
  /** Trace growing tensors to their lines (default), never take a stack, or take one for every tensor, which is slow. */
  leakSites?: boolean | "full";
  /** Record the run in this folder. Default: none, unless `tensorglass run` started the process; `false` declines that. */
  runDir?: string | false;
  /** Default `console`. */
  logger?: Logger;
}

export const profilerRules = {
  device: either(anInteger(0), {
    allowed: 'a UUID that starts with "GPU-" or "MIG-", or "all"',
    accepts: (value) => typeof value === "string" && /^(all$|GPU-|MIG-)/.test(value),
  }),
  intervalMs: aNumber(1, 60_000),
  required: aBoolean,
  sync: aBoolean,
  syncTimeoutMs: aNumber(1, 3_600_000),
  leakSites: oneOf(true, false, "full"),
  logger: aLogger,
  runDir: either(aText, oneOf(false)),
  ...rankRules,
};
