// The finding that a context takes much of the memory, and little of it is ever used.
import { formatShortSite } from "../../base/sources/site.js";
import { formatBytes, formatCount, percent, plural } from "../../base/units.js";
import type { ContextKind } from "../../figures/generations.js";
import type { LanguageModel } from "../model/language.js";
import type { ProcessModel } from "../model/process-model.js";
import { type Check, type Finding, worstOf } from "./finding.js";

const MIN_BYTES = 64 * 2 ** 20;
const [MIN_MEMORY_SHARE, MAX_USED_SHARE] = [0.25, 0.125];
// A small context is mostly buffers that do not shrink with it.
const MIN_UNUSED_TOKENS = 4096;
const MIN_ADVISED_TOKENS = 1024;

function findingOf(process: ProcessModel, model: LanguageModel, context: ContextKind): Finding[] {
  const { site, size, sequences, memory, peakTokens, usedSequences } = context;
  const isOnGpu = memory !== null && memory.gpuBytes > memory.hostBytes;
  const bytes = (isOnGpu ? memory.gpuBytes : memory?.hostBytes) ?? 0;
  const onGpu = process.language.models.flatMap(({ peaks }) => (peaks ? [peaks.weights, peaks.contexts] : []));
  const whole = isOnGpu ? onGpu.reduce((sum, { gpuBytes }) => sum + gpuBytes, 0) : process.hostMemoryPeak.value;
  const [room, used, share] = [size * sequences, peakTokens * usedSequences, Math.min(1, bytes / (whole ?? Infinity))];
  const isLarge = bytes >= MIN_BYTES && share >= MIN_MEMORY_SHARE && room - used >= MIN_UNUSED_TOKENS;
  if (!isLarge || used > MAX_USED_SHARE * room) return [];
  const advised = Math.min(size, Math.max(MIN_ADVISED_TOKENS, 2 ** Math.ceil(Math.log2(2 * peakTokens))));
  const options = [
    advised < size && `contextSize: ${advised}`,
    usedSequences < sequences && `sequences: ${Math.max(1, usedSequences)}`,
  ].filter(Boolean);
  const ofSequences = sequences > 1 ? `, and it used ${usedSequences} of its ${sequences} sequences` : "";
  return [
    {
      kind: "oversizedContext",
      cost: 0.3 * share,
      title: `A context is far larger than its use${site ? ` at ${formatShortSite(site)}` : ""}`,
      evidence: `A context of "${model.name}" takes ${formatBytes(bytes)}, which is ${percent(share)} of ${isOnGpu ? "what the models take on the GPU" : "the process's memory"}. It has room for ${formatCount(size)} tokens a sequence. The most that one held was ${plural(peakTokens, "token")}${ofSequences}.`,
      advice: `If your inputs are never much larger than in this run, make it with ${options.join(" and ")}. By default, a context is as long as the model and the free memory allow.`,
    },
  ];
}

export const oversizedContext: Check = {
  whenClear: "No large context lies mostly unused.",
  applies: ({ ranks }) => ranks.some(({ language }) => language.models.some(({ contexts }) => contexts.length > 0)),
  find: (run) =>
    worstOf(run, run.ranks, (process) =>
      process.language.models.flatMap((model) =>
        model.tokens.totals.batches > 0 ? model.contexts.flatMap((context) => findingOf(process, model, context)) : [],
      ),
    ),
  doubts: ({ ranks }) =>
    ranks
      .flatMap((process) =>
        process.language.models
          .filter((model) => model.contexts.some((context) => findingOf(process, model, context).length > 0))
          .map(
            ({ name }) =>
              `A context of "${name}" takes much of the memory. Nothing was generated, so what it needs was not judged.`,
          ),
      )
      .slice(0, 1),
};
