import { aBoolean, aNumber, anInteger, aRecordOf, aText, either, oneOf } from "../../base/arguments.js";
import { aLogger } from "../../base/logger.js";
import { rankRules } from "../../base/rank-identity.js";
import type { CoreOptions } from "../../probe/core-options.js";

export interface ProfilerOptions extends CoreOptions {
  /** Trace growing tensors to their lines (default), never take a stack, or take one for every tensor, which is slow. */
  leakSites?: boolean | "full";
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
  config: aRecordOf({
    allowed: "a number, a string or a boolean",
    accepts: (value) => value == null || ["number", "string", "boolean"].includes(typeof value),
  }),
  stacks: aBoolean,
  kernels: either(aBoolean, oneOf("sample")),
  nvtx: aBoolean,
  logger: aLogger,
  runDir: either(aText, oneOf(false)),
  maxRunBytes: aNumber(100_000),
  ...rankRules,
};
