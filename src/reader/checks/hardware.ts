// Findings about the card, and about who uses it.

import { formatBytes, percent } from "../../base/units.js";
import { FOREIGN_BYTES } from "../model/card-stats.js";
import type { RunModel } from "../model/run-model.js";
import { type Check, type Finding, hasCards } from "./finding.js";

const MIN_SHARE_OF_TIME = 0.1;
const MIN_THROTTLE_COST = 0.02;

export const throttled: Check = {
  whenClear: "Neither heat nor power held the GPU back.",
  applies: hasCards,
  find: ({ cards }) =>
    cards.flatMap(({ card: { throttle, seconds, levels, gpu }, process }): Finding[] => {
      const share = throttle.seconds / seconds;
      if (!(share >= MIN_SHARE_OF_TIME)) return [];
      const reasons = [...throttle.reasons];
      const isHeat = reasons.some((reason) => reason.endsWith("Thermal"));
      const cause = isHeat ? "heat" : reasons.some((reason) => reason.startsWith("power")) ? "power" : "heat or power";
      const [clock, best] = [throttle.clock.mean, levels.smClock.peak];
      const drop = clock !== null && best ? 1 - clock / best : 0;
      const clocks =
        drop > 0.01
          ? ` Its clock was ${Math.round((clock as number) / 1e6)} MHz then, against ${Math.round((best as number) / 1e6)} at best.`
          : "";
      const heat = isHeat && levels.temperature.peak !== null ? ` It reached ${levels.temperature.peak} °C.` : "";
      return [
        {
          kind: "throttled",
          cost: share * Math.max(drop, MIN_THROTTLE_COST),
          title: `The GPU is throttled by ${cause} ${percent(share)} of the time`,
          evidence: `${gpu.name} reported ${reasons.join(", ")}.${clocks}${heat}`,
          advice: isHeat
            ? "Check the fans, the airflow and the cards beside it."
            : "Compare its limit with its maximum in nvidia-smi -q -d POWER. A card at its full limit is simply working flat out.",
          subject: { process },
        },
      ];
    }),
};

/** What processes outside the job held on a card, and for how long. To one rank, the job's other ranks look foreign. */
function outsiders(model: RunModel, { card, process, views }: RunModel["cards"][number]) {
  const peak = card.levels.otherMemory.peak ?? 0;
  if (card.others) {
    const job = new Set(
      model.processes.flatMap(({ header, pids }) => (header.host === process.header.host ? pids : [])),
    );
    const outside = card.others.filter(({ pid }) => !job.has(pid));
    const sum = (key: "peakBytes" | "seconds") => outside.reduce((total, other) => total + other[key], 0);
    return { bytes: Math.min(peak, sum("peakBytes")), seconds: Math.min(card.foreignSeconds, sum("seconds")) };
  }
  // A run that names no processes tells only what the other ranks that watched this card held on it.
  const siblings = views.filter((view) => view.process !== process && view.process.isLauncher === process.isLauncher);
  const bytes = siblings.reduce((rest, view) => rest - (view.card.levels.processMemory.peak ?? 0), peak);
  return { bytes, seconds: card.foreignSeconds };
}

export const sharedCard: Check = {
  whenClear: "No other process used the GPU for long.",
  applies: hasCards,
  find: (model) =>
    model.cards.flatMap((seen): Finding[] => {
      const { card, process } = seen;
      const { bytes, seconds } = outsiders(model, seen);
      const share = seconds / card.seconds;
      // A card that the job never touched is none of its business.
      const isUsed = process.cards.length === 1 || card.levels.processMemory.peak !== null;
      if (!(share >= MIN_SHARE_OF_TIME) || bytes < FOREIGN_BYTES || !isUsed) return [];
      return [
        {
          kind: "sharedCard",
          cost: share * 0.3,
          title: "Another process is using the GPU",
          evidence: `Processes outside this job held up to ${formatBytes(bytes)} on ${card.gpu.name}, for ${percent(share)} of the time. Utilization and energy include their work.`,
          advice: "nvidia-smi lists them. Choose a free card with CUDA_VISIBLE_DEVICES.",
          subject: { process },
        },
      ];
    }),
};
