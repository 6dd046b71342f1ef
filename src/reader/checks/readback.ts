// The finding that a loop spends its time reading tensors back.
import { formatShortSite } from "../../base/sources/site.js";
import { formatBytes, formatSeconds, percent, plural } from "../../base/units.js";
import { MIN_REPEATS } from "../budget/steady-part.js";
import { budgetOf } from "../budget/time-budget.js";
import type { ProcessModel } from "../model/process-model.js";
import { type Check, type Finding, MIN_LOST_SHARE, worstOf } from "./finding.js";
import { describeIdle } from "./launch-bound.js";

const MIN_READBACK_SHARE = 0.2;
const MIN_READBACK_SECONDS = 0.1;
// A read then mostly waits for kernels that would have to run anyway.
const BUSY_CARD_PERCENT = 70;

export const keepsCardBusy = ({ framework, cards }: ProcessModel) =>
  Boolean(framework?.onGpu) && (cards[0]?.levels.utilization.mean ?? 0) >= BUSY_CARD_PERCENT;

function readbackOf(process: ProcessModel): Finding[] {
  if (keepsCardBusy(process)) return [];
  const loop = budgetOf(process).of === "run" ? null : budgetOf(process);
  return process.transfers.flatMap(({ name, site, calls, untracedCalls, bytes, seconds, spanSeconds }): Finding[] => {
    const loopSeconds = Math.max(spanSeconds, loop ? loop.end - loop.start : 0);
    const [share, cost] = [seconds / loopSeconds, Math.min(1, seconds / process.seconds)];
    const isLarge = share >= MIN_READBACK_SHARE && cost >= MIN_LOST_SHARE && seconds >= MIN_READBACK_SECONDS;
    if (name === "upload" || !site || calls < MIN_REPEATS || !isLarge) return [];
    const waiting = process.framework?.onGpu ? " That includes waiting for the GPU to finish what was queued." : "";
    return [
      {
        kind: "readback",
        cost,
        title: `Reading tensors back at ${formatShortSite(site)} takes ${percent(share)} of the loop`,
        evidence: `${untracedCalls ? "About " : ""}${plural(calls, "call")} of ${name} read ${formatBytes(bytes)}, in ${formatSeconds(seconds)} of ${formatSeconds(loopSeconds)}.${waiting}${describeIdle(process, loop?.paths.length === 1 ? (loop.paths[0] as string) : null)}`,
        advice: `Keep the work in tensors and read only its result, or read every few steps.${name.startsWith("array") ? " A nested array costs far more than dataSync's typed one." : ""}`,
      },
    ];
  });
}

export const readback: Check = {
  whenClear: "Little time goes to reading tensors back.",
  applies: ({ ranks }) => ranks.some(({ transfers }) => transfers.length > 0),
  find: (model) => worstOf(model, model.ranks, readbackOf),
};
