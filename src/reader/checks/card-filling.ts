// Whether a card's memory rose to the brim just before the job's end.
import { gpuSampleIndex } from "../../format/value-layout.js";
import { FOREIGN_BYTES } from "../model/card-stats.js";
import type { RunModel, SeenCard } from "../model/run-model.js";
import { CARD_NEARLY_FULL, RESERVED_SHARE } from "./full-memory.js";

export interface Filling extends SeenCard {
  start: number;
  end: number;
  fromBytes: number;
  toBytes: number;
  /** It rose in many steps of like size, as a leak does. */
  isSteady: boolean;
}

// An allocator may wait 10 s before it gives up. A card that was full for longer than this was large enough.
const MAX_FULL_SECONDS = 15;
const MAX_STEADY_STEP_SHARE = 0.25;

export function fillingsOf({ cards, seconds }: RunModel): Filling[] {
  return cards.flatMap(({ card, process }) => {
    const { gpu, index, levels, largestRiseBytes } = card;
    const channel = gpuSampleIndex(index, "cardMemory");
    const points = process.samples.series.rows.flatMap((row) => {
      const bytes = row.max(channel);
      return bytes === null ? [] : { seconds: row.end, bytes };
    });
    const peak = levels.cardMemory.peak ?? 0;
    const isOwn = (levels.otherMemory.peak ?? 0) < peak / 2;
    if (!gpu.totalBytes || peak < CARD_NEARLY_FULL * gpu.totalBytes || !isOwn) return [];
    const full = points.find(({ bytes }) => bytes >= peak - FOREIGN_BYTES);
    const low =
      points.findLast((point) => full && point.seconds < full.seconds && point.bytes < 0.1 * peak) ?? points[0];
    const isReserved = largestRiseBytes >= RESERVED_SHARE * peak;
    if (!full || !low || isReserved || seconds - full.seconds > MAX_FULL_SECONDS) return [];
    const isSteady = largestRiseBytes < MAX_STEADY_STEP_SHARE * (peak - low.bytes);
    return { card, process, start: low.seconds, end: full.seconds, fromBytes: low.bytes, toBytes: peak, isSteady };
  });
}
