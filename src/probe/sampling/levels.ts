// Memory as it is now, as against its peak over a span.
import { GPU_FIGURES } from "../../figures/catalogue.js";
import { doubt, type Figure, measured, unavailable } from "../../figures/figure.js";
import { REASONS } from "../../figures/grades.js";
import { combineGpus, withFallback } from "../../figures/summary.js";
import type { Sampling } from "./sampling.js";

// The process list is otherwise up to 400 ms old. The wait is bounded, for a driver that hangs.
const REFRESH_SECONDS = 0.05;

export interface Levels {
  /** Of several GPUs, the highest, as is `reservedBytes`. */
  allocatedBytes: Figure;
  reservedBytes: Figure;
  tensorBytes: Figure;
  /** This process and its descendants. */
  hostBytes: Figure;
}

export function readLevels(sampling: Sampling): Levels {
  if (sampling.stopped) {
    const unknown = unavailable(REASONS.stopped);
    return { allocatedBytes: unknown, reservedBytes: unknown, tensorBytes: unknown, hostBytes: unknown };
  }
  const { sampler } = sampling;
  sampling.takeEdge(); // which finds an allocator that is new
  if (sampling.inspect().devices.length > 0) sampler.refresh(REFRESH_SECONDS, REFRESH_SECONDS);
  sampler.readHost();
  const conditions = sampling.inspect();
  const { gaps, samplerError, gpuError } = conditions;
  const { host, gpus } = sampler.state().values;
  const known = (bytes: number | undefined, gap: string | undefined): Figure =>
    bytes === undefined || Number.isNaN(bytes) ? unavailable(gap ?? samplerError ?? REASONS.silent) : measured(bytes);
  const tensorBytes = doubt(known(sampler.tensorBytes, gaps.host.tensors), conditions.tensorCaveat);

  // A level falls back, and combines over GPUs, as its peak does.
  const likePeak = (peak: "allocatedPeakBytes" | "reservedPeakBytes") => {
    const { channel } = GPU_FIGURES[peak];
    const figures = gpus.map((values, gpu) => {
      const substitutes = { tensorPeakBytes: tensorBytes, processMemoryPeakBytes: known(values.processMemory, "") };
      return withFallback(peak, known(values[channel], gaps.gpus[gpu]?.[channel]), substitutes, conditions);
    });
    return figures.length > 0 ? combineGpus(peak, figures) : unavailable(gpuError ?? REASONS.silent);
  };
  return {
    allocatedBytes: likePeak("allocatedPeakBytes"),
    reservedBytes: likePeak("reservedPeakBytes"),
    tensorBytes,
    hostBytes: doubt(known(host.hostMemory, gaps.host.hostMemory), host.childResident ? REASONS.summed : null),
  };
}
