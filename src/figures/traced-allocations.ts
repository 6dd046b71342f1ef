// Traced allocations stand in for `allocatedPeakBytes`, where a library has no allocator that the profiler can read.
import type { Figure } from "./figure.js";
import { gpuTimeOf, type KernelData } from "./kernel-profile.js";

interface OfGpu {
  device: { index?: number | null | undefined } | null;
  allocatedPeakBytes: Figure;
}

/** `path` is null for the whole run. Where several cards had allocations, the peak is of no one card. */
export function tracedPeakOf(
  { device, allocatedPeakBytes: own }: OfGpu,
  path: string | null,
  data: KernelData | null,
): Figure {
  const [ordinal, ...others] = data?.allocations?.devices ?? [];
  if (!data || own.value !== null || ordinal === undefined || others.length > 0 || device?.index !== ordinal)
    return own;
  const sums = path === null ? data.total : data.sections.find((each) => each.path === path);
  return sums ? gpuTimeOf(sums, data).allocatedPeakBytes : own;
}

/** Changes `figures`. */
export function addTracedPeaks(
  figures: { path: string | null; gpu: OfGpu; gpus: OfGpu[] },
  data: KernelData | null,
): void {
  for (const each of figures.gpus) {
    each.allocatedPeakBytes = tracedPeakOf(each, figures.path, data);
    if (figures.gpu.allocatedPeakBytes.value === null && each.allocatedPeakBytes.value !== null)
      figures.gpu.allocatedPeakBytes = each.allocatedPeakBytes;
  }
}
