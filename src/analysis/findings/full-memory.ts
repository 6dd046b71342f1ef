// The finding that memory is nearly full, by the best limit that is known.
import { formatBytes } from "../../base/units.js";
import type { ProcessModel } from "../process-model.js";
import type { RunModel } from "../run-model.js";
import { type Detector, type Finding, percent, worstOf } from "./finding.js";

const NEARLY_FULL = 0.9;
const CARD_NEARLY_FULL = 0.95;
// What TensorFlow leaves free on a card of compute capability 8 and up. Older cards have less taken off.
const TENSORFLOW_MARGIN_BYTES = 1536 * 2 ** 20;
// Memory that comes at one stroke is a framework's reservation, and says nothing of what is in use.
const RESERVED_SHARE = 0.7;

function nearlyFull(subject: string, share: number, evidence: string, cost = 0.4): Finding[] {
  const advice =
    "One larger batch can end the job. Lower the batch size, or accumulate gradients. A section's option peakCensus lists what was alive.";
  const title = `${subject} is close to out of memory: ${percent(Math.min(share, 1))} full`;
  return [{ kind: "nearOutOfMemory", cost, title, evidence, advice }];
}

function inAllocator({ allocator, framework }: ProcessModel): Finding[] {
  if (!allocator || allocator.peakBytes < NEARLY_FULL * allocator.limitBytes) return [];
  const { peakBytes, limitBytes } = allocator;
  const evidence = `At the peak, ${formatBytes(peakBytes)} were in use of the ${formatBytes(limitBytes)} that TensorFlow's allocator may take.`;
  return nearlyFull(framework?.onGpu ? "The GPU" : "TensorFlow's allocator", peakBytes / limitBytes, evidence);
}

function onCard({ card: { gpu, levels, largestRiseBytes }, views }: RunModel["cards"][number]): Finding[] {
  const { totalBytes, name } = gpu;
  const computing = views.filter(({ process }) => process.framework?.onGpu && process.cards.length === 1);
  if (!totalBytes || computing.some(({ process }) => process.allocator)) return [];
  const inUse = (bytes: number) =>
    `At the peak, ${formatBytes(bytes)} of the ${formatBytes(totalBytes)} on ${name} were in use.`;

  const known = views.flatMap((view) => {
    const { allocated, otherMemory } = view.card.levels;
    const own = allocated.peak ?? (computing.includes(view) ? view.process.samples.host.tensors.peak : null);
    const limit = totalBytes - (allocated.peak === null ? Math.min(TENSORFLOW_MARGIN_BYTES, totalBytes / 4) : 0);
    return own === null ? [] : { bytes: own + (otherMemory.peak ?? 0), limit };
  });
  const [fullest] = known.sort((a, b) => b.bytes / b.limit - a.bytes / a.limit);
  if (fullest) {
    const { bytes, limit } = fullest;
    const margin = limit < totalBytes ? ` TensorFlow takes no more than about ${formatBytes(limit)}.` : "";
    return bytes < NEARLY_FULL * limit ? [] : nearlyFull("The GPU", bytes / limit, inUse(bytes) + margin);
  }

  const bytes = levels.cardMemory.peak ?? 0;
  if (bytes < CARD_NEARLY_FULL * totalBytes || largestRiseBytes >= RESERVED_SHARE * bytes) return [];
  const evidence = `${inUse(bytes)} That is the whole card, with what a framework merely keeps in its cache.`;
  return nearlyFull("The GPU", bytes / totalBytes, evidence, 0.2);
}

export const nearOutOfMemory: Detector = (model) => [
  ...worstOf(model, model.ranks, inAllocator),
  ...model.cards.flatMap(onCard),
];
