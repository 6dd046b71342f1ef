// The finding that one large input raised memory, and that the runtime kept it.
import { formatBytes } from "../../base/units.js";
import { modelRunName } from "../../format/format.js";
import { gpuSampleIndex, hostSampleIndex } from "../../format/value-layout.js";
import type { ProcessModel } from "../model/process-model.js";
import { extentOf } from "../model/section-stats.js";
import { adviceFor } from "./advice/advice-for.js";
import { type Check, type Finding, worstOf } from "./finding.js";

const [MIN_BYTES, MIN_SHARE] = [100 * 2 ** 20, 0.25];
// Memory that the usual input needs is no jump.
const MIN_INPUT_FACTOR = 4;
// The level must stay for this long after the run.
const MIN_KEPT_SECONDS = 1;

function jumpsIn(process: ProcessModel): Finding[] {
  const { serving, samples, sections, cards } = process;
  const memories = [
    { title: "Host memory", channel: hostSampleIndex("hostMemory"), shownIn: "host-memory" as const },
    ...cards.map(({ index }) => ({
      title: "GPU memory",
      channel: gpuSampleIndex(index, "processMemory"),
      shownIn: "gpu-memory" as const,
    })),
  ];
  return serving.models.flatMap(({ name, framework, runs, largestInput: input }) => {
    if (!runs || !input || input.elements < MIN_INPUT_FACTOR * input.meanElements) return [];
    const running = extentOf([...sections.values()].filter(({ names }) => names.at(-1) === modelRunName(name)));
    const [start, end] = [input.startSeconds, input.startSeconds + input.seconds];
    const [earlier, later] = [
      samples.series.rows.filter((row) => row.end <= start && row.end > running.start),
      samples.series.rows.filter((row) => row.start >= end && row.start <= running.end),
    ];
    return memories.flatMap(({ title, channel, shownIn }): Finding[] => {
      const before = earlier.at(-1)?.max(channel);
      const after = later.reduce((least, row) => Math.min(least, row.min(channel) ?? least), Infinity);
      const isKept = running.end - end >= MIN_KEPT_SECONDS && after < Infinity;
      if (!before || !isKept || after - before < Math.max(MIN_BYTES, MIN_SHARE * before)) return [];
      return [
        {
          kind: "memoryJump",
          cost: 0.4 * (1 - before / after),
          title: `One large input raised ${title.replace("Host", "host")} by ${formatBytes(after - before)}, which stays`,
          evidence: `"${name}" ran on ${input.shapes}, ${Math.round(input.elements / input.meanElements)} times its mean input. ${title} went from ${formatBytes(before)} to ${formatBytes(after)} or more, and did not come down. It is one step, and no steady leak.`,
          advice: adviceFor(framework)?.memoryJump ?? "Split large inputs into smaller ones.",
          subject: { seconds: start, shownIn },
        },
      ];
    });
  });
}

export const memoryJump: Check = {
  whenClear: "No one input left memory much higher.",
  applies: ({ ranks }) => ranks.some(({ serving }) => serving.models.some(({ largestInput }) => largestInput)),
  find: (model) => worstOf(model, model.ranks, jumpsIn),
};
