// Every check's answer. Only where all that apply are clear may a report say that there are no problems.
import type { RunModel } from "../model/run-model.js";
import { blockedLoop } from "./blocked-loop.js";
import { foldConsequences } from "./consequences.js";
import { cpuBackend } from "./cpu-backend.js";
import { cpuFallback } from "./cpu-fallback.js";
import { dataWait } from "./data-wait.js";
import { failed, outOfMemory } from "./ending.js";
import { failedRequests, failedRuns } from "./failed-requests.js";
import { failedWorkers } from "./failed-workers.js";
import type { Check, Finding } from "./finding.js";
import { nearOutOfMemory } from "./full-memory.js";
import { sharedCard, throttled } from "./hardware.js";
import { hostLeak } from "./host-leak.js";
import { idleGpu } from "./idle-gpu.js";
import { launchBound } from "./launch-bound.js";
import { type LocatedFinding, locate } from "./locate.js";
import { leak } from "./memory.js";
import { memoryJump } from "./memory-jump.js";
import { diverging, explodingGradients, nonFinite } from "./numerics.js";
import { oversizedContext } from "./oversized-context.js";
import { readback } from "./readback.js";
import { reloadedModel } from "./reloaded-model.js";
import { repeatedPrompt } from "./repeated-prompt.js";
import { slowCode } from "./slow-code.js";
import { slowOp, tinyOps } from "./slow-ops.js";
import { slowRank } from "./slow-rank.js";
import { slowerRequests } from "./slower-requests.js";
import { slowingDown } from "./slowing-down.js";
import { tooManyThreads } from "./too-many-threads.js";

const CHECKS: Record<Finding["kind"], Check> = {
  failed,
  outOfMemory,
  failedRequests,
  failedRuns,
  failedWorkers,
  nonFinite,
  diverging,
  explodingGradients,
  cpuBackend,
  cpuFallback,
  leak,
  hostLeak,
  memoryJump,
  oversizedContext,
  nearOutOfMemory,
  dataWait,
  reloadedModel,
  repeatedPrompt,
  slowCode,
  slowOp,
  tinyOps,
  tooManyThreads,
  blockedLoop,
  readback,
  launchBound,
  idleGpu,
  slowRank,
  slowingDown,
  slowerRequests,
  throttled,
  sharedCard,
};

export interface CheckResult {
  /** The kind of finding that it looks for. */
  name: Finding["kind"];
  result: "found" | "clear" | "unjudged";
  /** For `unjudged`, it names what would settle it. */
  reason: string;
}

export function judge(model: RunModel): { findings: LocatedFinding[]; checks: CheckResult[] } {
  const raised: Finding[] = [];
  for (const check of Object.values(CHECKS)) raised.push(...check.find(model, raised));
  const { findings, causes } = foldConsequences(raised);
  const checks = (Object.keys(CHECKS) as Finding["kind"][]).flatMap((name): CheckResult[] => {
    const check = CHECKS[name];
    const own = raised.filter(({ kind }) => kind === name);
    const found = own.find((each) => !causes.has(each)) ?? own[0];
    if (found) {
      const cause = causes.get(found);
      return [{ name, result: "found", reason: `${found.title}.${cause ? ` It follows from ${cause.kind}.` : ""}` }];
    }
    const doubts = check.doubts?.(model, raised) ?? [];
    if (doubts.length > 0) return [{ name, result: "unjudged", reason: doubts.join(" ") }];
    return check.applies(model) ? [{ name, result: "clear", reason: check.whenClear }] : [];
  });
  // Costliest first. Nothing costs more than a bad end.
  return { findings: findings.sort((a, b) => b.cost - a.cost).map((each) => locate(each, model)), checks };
}
