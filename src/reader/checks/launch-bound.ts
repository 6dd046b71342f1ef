// The finding that the GPU waits for the host between kernels, and the measured idle time that others cite.
import { formatCount, formatSeconds, percent } from "../../base/units.js";
import type { GpuTime } from "../../figures/kernel-profile.js";
import type { ProcessModel } from "../model/process-model.js";
import { adviceFor } from "./advice/advice-for.js";
import { type Check, type Finding, MIN_LOST_SHARE, worstOf } from "./finding.js";

const MIN_GAP_SHARE = 0.3;
const MIN_KERNELS = 500;
const MAX_MEAN_SECONDS = 0.0005;
// A section that has this much of the pauses is where they are.
const NEARLY_ALL = 0.8;
// What tracing adds to each kernel on an H100, of which the GPU spends all waiting.
const TRACING_SECONDS = 1.7e-6;
const MIN_TOLD_SHARE = 0.2;

/** A sentence on a section, or on the whole process for null. Nothing without traced kernels. */
export function describeIdle({ kernels }: ProcessModel, path: string | null): string {
  const time = path === null ? kernels?.total : kernels?.sections.find((each) => each.path === path);
  const idle = time?.idleSeconds;
  if (!kernels?.total.busySeconds.value || idle?.value == null) return "";
  const amount = `${idle.reason ? "about " : ""}${formatSeconds(idle.value)}`;
  return ` By its traced kernels, the GPU was idle for ${amount} of ${path === null ? "the run" : `"${path}"`}.`;
}

const gapsOf = ({ shortGapSeconds }: GpuTime) => shortGapSeconds.value ?? 0;
const tracingOf = (time: GpuTime) => Math.min(gapsOf(time), TRACING_SECONDS * (time.kernelCount.value ?? 0));

export function tracingWarnings(ranks: ProcessModel[]): string[] {
  const shares = ranks.flatMap(({ kernels, seconds }) => {
    const [added, idle] = [kernels ? tracingOf(kernels.total) : 0, kernels?.total.idleSeconds.value];
    return idle && added >= MIN_LOST_SHARE * seconds ? Math.min(1, added / idle) : [];
  });
  const share = Math.max(0, ...shares);
  return share < MIN_TOLD_SHARE
    ? []
    : [
        `Tracing adds up to 2 µs to each kernel, which is about ${percent(share)} of the GPU's idle time here. Judge the job's speed by a run without it.`,
      ];
}

function launchBoundIn({ kernels, seconds, framework }: ProcessModel): Finding[] {
  if (!kernels) return [];
  // A kernel with no record leaves a gap too.
  const { dropped, lostBuffers, untimed } = kernels.records;
  const recorded = kernels.total.kernelCount.value ?? 0;
  if (lostBuffers > 0 || dropped + untimed > 0.05 * recorded) return [];
  const holding = kernels.sections.filter((each) => gapsOf(each) >= NEARLY_ALL * gapsOf(kernels.total));
  const time = holding.at(-1) ?? { ...kernels.total, path: null };
  const added = tracingOf(time);
  const [gaps, busy, count] = [gapsOf(time) - added, time.busySeconds.value ?? 0, time.kernelCount.value ?? 0];
  const share = gaps / (busy + Math.max(gaps, (time.idleSeconds.value ?? 0) - added));
  const mean = (time.kernelSeconds.value ?? 0) / count;
  const cost = Math.min(1, gaps / seconds);
  if (count < MIN_KERNELS || !(share >= MIN_GAP_SHARE) || mean > MAX_MEAN_SECONDS || cost < MIN_LOST_SHARE) return [];
  return [
    {
      kind: "launchBound",
      cost,
      title: `The GPU waits between short kernels ${percent(share)} of the time`,
      evidence: `${time.path === null ? "The job" : `"${time.path}"`} launched ${kernels.sampled ? "about " : ""}${formatCount(count)} kernels, of ${formatSeconds(mean)} on average. The GPU worked for ${formatSeconds(busy)}, and stood idle for ${formatSeconds(gaps)} in pauses of under 2 ms, while the host launched the next. That leaves out about ${formatSeconds(added)} that tracing added.`,
      advice: `${adviceFor(framework?.name ?? "")?.launchBound ?? "Give each kernel more to do, as by working on several inputs at once."} A faster GPU will not help.`,
      subject: { section: time.path },
    },
  ];
}

export const launchBound: Check = {
  whenClear: "The GPU does not wait long between short kernels.",
  applies: ({ ranks }) => ranks.some(({ kernels }) => kernels?.total.kernelCount.value),
  find: (model) => worstOf(model, model.ranks, launchBoundIn),
};
