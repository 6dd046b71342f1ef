// The finding that a model which was given a GPU runs some of its nodes on the CPU.
import { clip } from "../../base/terminal.js";
import { formatBytes, formatSeconds, percent, plural, sentences } from "../../base/units.js";
import type { RecordedFallback } from "../../format/records.js";
import type { ProcessModel } from "../model/process-model.js";
import { type Check, type Finding, worstOf } from "./finding.js";

const MIN_SHARE = 0.1;
const MAX_NAMED = 3;
const MAX_NAME_WIDTH = 80;

/** Copies that may have waited for the GPU's own work are no sure loss. */
const shareOf = ({ nodeSeconds, copySeconds, copyReason, wallSeconds }: RecordedFallback) =>
  Math.min(1, (nodeSeconds + (copyReason ? 0 : copySeconds)) / wallSeconds);

/** The model's share of a server's answers, or else of the run. */
function weightOf({ serving, seconds }: ProcessModel, { model, wallSeconds }: RecordedFallback): number {
  const running = serving.models.reduce((sum, { name, runs }) => sum + (name === model ? (runs?.seconds ?? 0) : 0), 0);
  const answering = serving.requests.reduce((sum, each) => sum + each.seconds, 0) || seconds;
  return Math.min(1, Math.max(running, wallSeconds) / Math.min(seconds, answering));
}

function findingOf(process: ProcessModel, fallback: RecordedFallback): Finding {
  const { model, provider, runs, wallSeconds, nodes, nodeCount, nodeSeconds, copySeconds, copyBytes, copyReason } =
    fallback;
  const eachRun = (seconds: number) => formatSeconds(seconds / runs);
  const shown = nodes.slice(0, MAX_NAMED);
  const named = shown.map(
    ({ name, kernel, seconds }) => `"${clip(name, MAX_NAME_WIDTH)}" (${kernel}, ${eachRun(seconds)})`,
  );
  const more = nodeCount > shown.length ? ` and ${nodeCount - shown.length} more` : "";
  const kernels = [...new Set(shown.map(({ kernel }) => kernel))];
  const share = shareOf(fallback);
  return {
    kind: "cpuFallback",
    cost: share * weightOf(process, fallback),
    title: `${model} falls back from ${provider} to the CPU for ${copyReason ? "at least " : ""}${percent(share)} of each run`,
    evidence: sentences(
      `Of a run of ${eachRun(wallSeconds)}, ${plural(nodeCount, "node")} took ${eachRun(nodeSeconds)} on the CPU: ${named.join(", ")}${more}.`,
      copyBytes > 0 &&
        `Copying ${formatBytes(copyBytes / runs)} to and from the GPU took ${copyReason ? "at most " : ""}${eachRun(copySeconds)}.`,
      copyReason,
    ),
    advice: `The ${provider} provider did not take ${kernels.join(", ")} in this form. Export the model with ops, types and an opset that it supports, or move this work before or after the model. A newer onnxruntime-node may support more.`,
  };
}

const fallbacksIn = (process: ProcessModel) =>
  [...process.totals.fallbacks.values()]
    .filter((each) => shareOf(each) >= MIN_SHARE)
    .map((each) => findingOf(process, each));

const hasModelOnGpu = ({ framework, serving }: ProcessModel) =>
  framework?.onGpu && serving.models.some(({ runs }) => runs);

export const cpuFallback: Check = {
  whenClear: "No model left much of its work to the CPU.",
  applies: ({ ranks }) => ranks.some(hasModelOnGpu),
  find: (model) => worstOf(model, model.ranks, fallbacksIn),
  // A provider on a GPU leaves to the CPU the nodes that it lacks, and only a model's own profile tells which.
  doubts: ({ ranks }) =>
    ranks.some((rank) => hasModelOnGpu(rank) && rank.totals.ops.size === 0)
      ? ["Whether nodes of its models fell back to the CPU was not checked. tensorglass run --ops shows it."]
      : [],
};
