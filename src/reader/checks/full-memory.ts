// The finding that memory is nearly full, by the best limit that is known.

import { formatBytes, percent } from "../../base/units.js";
import type { GpuChannel } from "../../figures/catalogue.js";
import { gpuSampleIndex, hostSampleIndex } from "../../format/value-layout.js";
import type { CardStats } from "../model/card-stats.js";
import type { ProcessModel } from "../model/process-model.js";
import type { RunModel } from "../model/run-model.js";
import { highestRow } from "../model/series.js";
import { adviceFor } from "./advice/advice-for.js";
import { type Check, type Finding, hasCards, type Subject, worstOf } from "./finding.js";

const NEARLY_FULL = 0.9;
export const CARD_NEARLY_FULL = 0.95;
// What TensorFlow leaves free on a card of compute capability 8 and up. Older cards have less taken off.
const TENSORFLOW_MARGIN_BYTES = 1536 * 2 ** 20;
// Memory that comes at one stroke is a framework's reservation, and says nothing of what is in use.
export const RESERVED_SHARE = 0.7;

/** The moment at which the first of these channels that has values was highest. */
function peakOf(process: ProcessModel, card: CardStats | undefined, channels: GpuChannel[]): Subject {
  const onCard = channels.find((channel) => card?.levels[channel].peak != null);
  const channel = card && onCard ? gpuSampleIndex(card.index, onCard) : hostSampleIndex("tensors");
  const seconds = highestRow(process.samples.series.rows, channel)?.maxAt(channel);
  return { process, seconds, shownIn: onCard ? "gpu-memory" : "tensor-memory" };
}

function nearlyFull(holder: string, share: number, evidence: string, subject: Subject, cost = 0.4): Finding[] {
  const ofFramework = adviceFor(subject.process?.framework?.name ?? "")?.nearlyFull;
  const advice = `One larger batch can end the job. Lower the batch size; in training, gradients can be accumulated.${ofFramework ? ` ${ofFramework}` : ""}`;
  const title = `${holder} is close to out of memory: ${percent(Math.min(share, 1))} full`;
  return [{ kind: "nearOutOfMemory", cost, title, evidence, advice, subject }];
}

function inAllocator(process: ProcessModel): Finding[] {
  const { allocator, framework, cards } = process;
  if (!allocator || allocator.peakBytes < NEARLY_FULL * allocator.limitBytes) return [];
  const { peakBytes, limitBytes } = allocator;
  const evidence = `At the peak, ${formatBytes(peakBytes)} were in use of the ${formatBytes(limitBytes)} that TensorFlow's allocator may take.`;
  return nearlyFull(
    framework?.onGpu ? "The GPU" : "TensorFlow's allocator",
    peakBytes / limitBytes,
    evidence,
    peakOf(process, cards[0], ["allocated"]),
  );
}

function onCard({ card, process, views }: RunModel["cards"][number]): Finding[] {
  const { gpu, levels, largestRiseBytes } = card;
  const { totalBytes, name } = gpu;
  const computing = views.filter(({ process }) => process.framework?.onGpu && process.cards.length === 1);
  if (!totalBytes || computing.some(({ process }) => process.allocator)) return [];
  const inUse = (bytes: number) =>
    `At the peak, ${formatBytes(bytes)} of the ${formatBytes(totalBytes)} on ${name} were in use.`;

  const known = views.flatMap((view) => {
    const { allocated, otherMemory } = view.card.levels;
    const own = allocated.peak ?? (computing.includes(view) ? view.process.samples.host.tensors.peak : null);
    const limit = totalBytes - (allocated.peak === null ? Math.min(TENSORFLOW_MARGIN_BYTES, totalBytes / 4) : 0);
    return own === null ? [] : { bytes: own + (otherMemory.peak ?? 0), limit, view };
  });
  const [fullest] = known.sort((a, b) => b.bytes / b.limit - a.bytes / a.limit);
  if (fullest) {
    const { bytes, limit, view } = fullest;
    const peak = peakOf(view.process, view.card, ["allocated"]);
    const margin = limit < totalBytes ? ` TensorFlow takes no more than about ${formatBytes(limit)}.` : "";
    return bytes < NEARLY_FULL * limit ? [] : nearlyFull("The GPU", bytes / limit, inUse(bytes) + margin, peak);
  }

  const bytes = levels.cardMemory.peak ?? 0;
  if (bytes < CARD_NEARLY_FULL * totalBytes || largestRiseBytes >= RESERVED_SHARE * bytes) return [];
  const evidence = `${inUse(bytes)} That is the whole card, with what a framework merely keeps in its cache.`;
  return nearlyFull("The GPU", bytes / totalBytes, evidence, peakOf(process, card, ["cardMemory"]), 0.2);
}

export const nearOutOfMemory: Check = {
  whenClear: "Memory had room to spare.",
  applies: (model) => hasCards(model) || model.ranks.some(({ allocator }) => allocator),
  find: (model) => [...worstOf(model, model.ranks, inAllocator), ...model.cards.flatMap(onCard)],
};
