// What a `status` record has before any feature adds to it.

import { REASONS } from "../../figures/grades.js";
import type { GpuInfo, Summary } from "../../figures/summary.js";
import type { Status } from "../../format/records.js";
import { frameworks } from "../adapters/frameworks.js";
import type { Sampling } from "../sampling/sampling.js";

export function statusOf(sampling: Sampling, summary: Summary): Status {
  const { gaps, tensorCaveat } = sampling.conditions;
  const { descendants, others, hasHadSeveral, endedChildPeakBytes } = sampling.sampler.processes();
  return {
    framework: frameworks.describe(),
    gpus: summary.gpus.map(({ device, energyJoules }, gpu) => ({
      ...(device as GpuInfo),
      energyJoules,
      gaps: gaps.gpus[gpu] ?? {},
      others: others.flatMap(({ uuid, ...other }) => (uuid === device?.uuid ? other : [])),
    })),
    gpuError: summary.gpuError,
    tensorCaveat,
    leaks: [],
    tensorBytes: sampling.sampler.tensorBytes >= 0 ? sampling.sampler.tensorBytes : undefined,
    hostCaveat: hasHadSeveral ? REASONS.summed : undefined,
    endedChildPeakBytes: endedChildPeakBytes || undefined,
    gpuAdvice: sampling.link.advice ?? undefined,
    allocator: {
      peakBytes: summary.allocatorPeakBytes.value,
      limitBytes: summary.allocatorLimitBytes.value,
      gap: gaps.host.allocator ?? null,
    },
    descendants,
  };
}
