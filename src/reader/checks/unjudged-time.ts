// The large parts of a budget that no check can look into.

import { formatSite } from "../../base/sources/site.js";
import { formatSeconds, percent } from "../../base/units.js";
import { ARITHMETIC, type Part } from "../budget/parts.js";
import { type Budget, budgetOf, NATIVE_THREADS } from "../budget/time-budget.js";
import type { ProcessModel } from "../model/process-model.js";
import type { RunModel } from "../model/run-model.js";
import { busiestBy } from "./blame.js";
import { MIN_SAMPLED_SECONDS } from "./finding.js";

const [MIN_SHARE, MIN_SECONDS] = [0.3, 1];

const PAST_THE_LIMIT = "Past the size limit, too little was kept to see slow code or a trend.";
const isPastLimit = ({ ranks }: RunModel) => ranks.some(({ totals }) => totals.files.some((file) => file.sizeLimit));

const FROM_OUTSIDE =
  "The job was seen only from outside, so its time has no functions and its memory no kinds. tensorglass run looks inside Node processes that load tfjs, onnxruntime-node or node-llama-cpp, serve HTTP or make a GpuProfiler, unless --no-attach is given.";

function busiestFunctionOf({ samples }: Part): string {
  const frameOf = ({ stack }: Part["samples"][number]) => stack.frames.findLast(({ kind }) => kind === "library");
  const [most] = busiestBy(samples, frameOf);
  const frame = most && frameOf(most);
  return frame ? `, most of all in ${frame.name} (${formatSite(frame)})` : "";
}

/** The rest of a sentence that begins with a share of the time. Null for a part that some check judges. */
function whyUnjudged({ stacks, framework }: ProcessModel, { of }: Budget, part: Part): string | null {
  const { kind, name, samples } = part;
  if (kind === "library" && name !== framework?.name)
    return `is in ${name}${busiestFunctionOf(part)}. It is not judged, since no function of yours was seen to call it.`;
  if (kind === "elsewhere" && !name.includes("JavaScript"))
    return `is a wait for ${name}, whose work is not seen. A native profiler such as perf shows it${name === NATIVE_THREADS ? ", or node --cpu-prof if they are your own worker threads" : ""}.`;
  if (kind === "gc")
    return "is garbage collection, which is given to no function. Look for code that makes many objects.";
  if (kind === "unknown" && samples.length > 0)
    return "is in built-ins or native calls whose caller could not be told, so it was not judged. Wrap such calls in sections, or run the job with node --cpu-prof.";
  if (kind === "unknown")
    return `is in no section and no sampled stack.${stacks.length > 0 ? "" : " tensorglass run without --no-stacks, or the option stacks: true, shows it."}`;
  // With no framework, the user's code is the work itself.
  if (of === "run" && framework && (kind === "function" || (kind === "op" && !ARITHMETIC.test(name))))
    return `is in ${name}. It was not judged, since no step, prediction or section repeats. Wrap the loop's body in a section.`;
  return null;
}

/** Those that an all-clear must account for. */
export const largePartsOf = ({ parts, seconds }: Budget) =>
  parts.filter((part) => part.seconds >= Math.max(MIN_SECONDS, MIN_SHARE * seconds));

/** A large part of a short loop has too few samples for a finding, and too many for an all-clear. */
function unjudgedBriefPart(process: ProcessModel, budget: Budget): string[] {
  const hasFindings = budget.of === "requests" || (budget.of === "loop" && process.framework);
  const brief = budget.parts.find(
    (part) =>
      part.seconds >= MIN_SHARE * budget.seconds &&
      part.samples.length > 0 &&
      (part.kind === "function"
        ? part.seconds < MIN_SAMPLED_SECONDS
        : part.seconds < MIN_SECONDS && whyUnjudged(process, budget, part)),
  );
  return brief && hasFindings
    ? [
        `${percent(brief.seconds / budget.seconds)} of the time is in ${brief.name}, but ${formatSeconds(brief.seconds)} is too little to judge. A longer run tells.`,
      ]
    : [];
}

function unjudgedIn(process: ProcessModel): string[] {
  const budget = budgetOf(process);
  const large = largePartsOf(budget).flatMap((part) => {
    const why = whyUnjudged(process, budget, part);
    return why ? `${percent(part.seconds / budget.seconds)} of the time ${why}` : [];
  });
  return [...large, ...unjudgedBriefPart(process, budget)];
}

export function unjudgedTime(model: RunModel): string[] {
  if (model.ranks.length === 0) return [FROM_OUTSIDE];
  if (isPastLimit(model)) return [PAST_THE_LIMIT];
  return model.ranks.map(unjudgedIn).find((doubts) => doubts.length > 0) ?? [];
}
