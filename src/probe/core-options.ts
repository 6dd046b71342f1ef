// What a core is made with.
import type { Logger } from "../base/logger.js";
import type { RankOptions } from "../base/rank-identity.js";
import type { Settings } from "./adapters/adapter-types.js";

export interface CoreOptions extends RankOptions {
  /** A CUDA ordinal, a UUID or `"all"`. Default: the card that tfjs computes on; else the local rank's; else 0. */
  device?: number | string;
  /** Time between samples. Default 20, from 1 to 60,000. */
  intervalMs?: number;
  /** Throw `ProfilingUnavailable` where there is no GPU to read. Default false. */
  required?: boolean;
  /** Wait for the GPU at section edges. Default: only while tfjs alone uses the GPU, and its kernels are not traced. */
  sync?: boolean;
  /** The longest that one such wait may take. Default 900. */
  syncTimeoutMs?: number;
  /** Record the run in this folder. Default: none, unless `tensorglass run` started the process; `false` declines that. */
  runDir?: string | false;
  /** The run's settings, for its report and for `compare`: numbers, texts and booleans. Secrets are masked. */
  config?: Settings;
  /** Past this size of its file, a run keeps sections as totals. Default 512 MB, or that of `run --max-size`. */
  maxRunBytes?: number;
  /** Sample the JavaScript stack, for `hotspots()`, and time reads and uploads. Default: only under `tensorglass run`. */
  stacks?: boolean;
  /** Trace the GPU's work through CUPTI, for `kernels()`: all of it, or a few steps now and then. Default: only under `tensorglass run --kernels`. */
  kernels?: boolean | "sample";
  /** Show sections as NVTX ranges, where Nsight has started the job. Default false. */
  nvtx?: boolean;
  /** Default `console`. */
  logger?: Logger;
}

/** Who a core works for. */
export type Role =
  | { kind: "job" }
  /** `tensorglass run`, inside a Node process of the job. */
  | { kind: "automatic" }
  /** `tensorglass run` itself, which watches the processes of `command` in place of its own. */
  | { kind: "launcher"; command: string[] };
