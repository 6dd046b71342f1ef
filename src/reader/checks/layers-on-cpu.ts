// The finding that a language model has layers on the CPU, though a GPU has room for them.
import { formatShortSite } from "../../base/sources/site.js";
import { formatBytes, formatSeconds } from "../../base/units.js";
import { budgetOf } from "../budget/time-budget.js";
import { workSecondsOf } from "../model/language.js";
import type { ProcessModel } from "../model/process-model.js";
import { type Finding, MIN_LOST_SHARE } from "./finding.js";

const MIN_SECONDS = 0.1;
// The library leaves this much of a card free, and CUDA takes some for itself.
const SPARE_BYTES = 1.5 * 2 ** 30;

const NO_GPU_BUILD =
  "The library's CPU build was loaded. Leave gpu: false out of getLlama(). If it is not there, tensorglass doctor says why the GPU build does not load.";
const FEW_LAYERS =
  'Pass gpuLayers: "max" to loadModel(). Even a few layers on the CPU take most of each token\'s time.';

export function layersOnCpu(process: ProcessModel): Finding[] {
  const free = process.cards.map(({ gpu, levels }) => ({
    gpu,
    bytes: (gpu.totalBytes ?? 0) - (levels.cardMemory.peak ?? 0),
  }));
  const [card] = free.sort((a, b) => b.bytes - a.bytes);
  return process.language.models.flatMap((model): Finding[] => {
    const { name, backend, layers, gpuLayers, weights, peaks, site } = model;
    if (!card || layers === null || gpuLayers === null || gpuLayers >= layers) return [];
    const bytes = (weights?.hostBytes ?? Infinity) + (peaks?.contexts.hostBytes ?? 0);
    const seconds = workSecondsOf(model);
    const share = Math.min(1, seconds / budgetOf(process).seconds);
    if (bytes + SPARE_BYTES > card.bytes || seconds < MIN_SECONDS || share < MIN_LOST_SHARE) return [];
    return [
      {
        kind: "cpuBackend",
        cost: 0.9 * share,
        title: `A language model runs ${gpuLayers > 0 ? "partly " : ""}on the CPU, though a GPU has room${site ? ` (${formatShortSite(site)})` : ""}`,
        evidence: `${gpuLayers || "None"} of the ${layers} layers of "${name}" are on the GPU, and it worked for ${formatSeconds(seconds)}. It holds ${formatBytes(bytes)} on the host, while ${card.gpu.name} had ${formatBytes(card.bytes)} free.`,
        advice: backend === "cpu" ? NO_GPU_BUILD : FEW_LAYERS,
      },
    ];
  });
}
