// The finding that the GPU waits for the host between kernels, and the measured idle time that others cite.
import { formatCount, formatSeconds } from "../../base/units.js";
import type { GpuTime } from "../../figures/kernel-profile.js";
import type { ProcessModel } from "../model/process-model.js";
import { type Detector, type Finding, MIN_LOST_SHARE, percent, worstOf } from "./finding.js";

const MIN_GAP_SHARE = 0.3;
const MIN_KERNELS = 500;
const MAX_MEAN_SECONDS = 0.0005;
// A section that has this much of the pauses is where they are.
const NEARLY_ALL = 0.8;

/** A sentence on a section, or on the whole process for null. Nothing without traced kernels. */
export function describeIdle({ kernels }: ProcessModel, path: string | null): string {
  const time = path === null ? kernels?.total : kernels?.sections.find((each) => each.path === path);
  const idle = time?.idleSeconds;
  if (!kernels?.total.busySeconds.value || idle?.value == null) return "";
  const amount = `${idle.reason ? "about " : ""}${formatSeconds(idle.value)}`;
  return ` By its traced kernels, the GPU was idle for ${amount} of ${path === null ? "the run" : `"${path}"`}.`;
}

function launchBoundIn({ kernels, seconds }: ProcessModel): Finding[] {
  const gapsOf = ({ shortGapSeconds }: GpuTime) => shortGapSeconds.value ?? 0;
  if (!kernels) return [];
  // A kernel with no record leaves a gap too.
  const { dropped, lostBuffers, untimed } = kernels.records;
  const recorded = kernels.total.kernelCount.value ?? 0;
  if (lostBuffers > 0 || dropped + untimed > 0.05 * recorded) return [];
  const holding = kernels.sections.filter((each) => gapsOf(each) >= NEARLY_ALL * gapsOf(kernels.total));
  const time = holding.at(-1) ?? { ...kernels.total, path: null };
  const [gaps, busy, count] = [gapsOf(time), time.busySeconds.value ?? 0, time.kernelCount.value ?? 0];
  const share = gaps / (busy + Math.max(gaps, time.idleSeconds.value ?? 0));
  const mean = (time.kernelSeconds.value ?? 0) / count;
  const cost = Math.min(1, gaps / seconds);
  if (count < MIN_KERNELS || !(share >= MIN_GAP_SHARE) || mean > MAX_MEAN_SECONDS || cost < MIN_LOST_SHARE) return [];
  return [
    {
      kind: "launchBound",
      cost,
      title: `The GPU waits between short kernels ${percent(share)} of the time`,
      evidence: `${time.path === null ? "The job" : `"${time.path}"`} launched ${kernels.sampled ? "about " : ""}${formatCount(count)} kernels, of ${formatSeconds(mean)} on average. The GPU worked for ${formatSeconds(busy)}, and stood idle for ${formatSeconds(gaps)} in pauses of under 2 ms, while the host launched the next.`,
      advice:
        "Give each kernel more to do: raise the batch size, and put loops over samples or time steps into single tensor ops. A faster GPU will not help.",
      subject: { section: time.path },
    },
  ];
}

export const launchBound: Detector = (model) => worstOf(model, model.ranks, launchBoundIn);
