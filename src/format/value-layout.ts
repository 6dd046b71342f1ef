// Which value stands where in a stored sample or section. `v` is frozen, since the first release's reader checks its
// length. The rest of the catalogue goes into `x`, in an order that each file's header names.
import type { GpuChannel, GpuFigure, HostChannel, HostFigure } from "../figures/catalogue.js";
import { gpuChannels, gpuFigures, hostChannels, hostFigures } from "../figures/reading.js";

/** An array holds the host's values, then each GPU's. */
export interface ValueNames<Host = string, Gpu = string> {
  host: Host[];
  gpu: Gpu[];
}

function layoutOf<Host extends string, Gpu extends string>(
  values: ValueNames<Host, Gpu>,
  host: { name: Host }[],
  gpu: { name: Gpu }[],
): { values: ValueNames<Host, Gpu>; extras: ValueNames<Host, Gpu> } {
  const without = <Name>(entries: { name: Name }[], taken: Name[]) =>
    entries.map(({ name }) => name).filter((name) => !taken.includes(name));
  return { values, extras: { host: without(host, values.host), gpu: without(gpu, values.gpu) } };
}

export const SAMPLE_LAYOUT = layoutOf<HostChannel, GpuChannel>(
  {
    host: ["cpu", "hostMemory", "tensors"],
    gpu: [
      "utilization",
      "cardMemory",
      "processMemory",
      "otherMemory",
      "allocated",
      "reserved",
      "power",
      "temperature",
      "smClock",
      "throttle",
    ],
  },
  hostChannels.filter(({ exportKey }) => exportKey),
  gpuChannels.filter(({ exportKey }) => exportKey),
);

export const SECTION_LAYOUT = layoutOf<HostFigure, GpuFigure>(
  {
    host: ["hostMemoryPeakBytes", "tensorPeakBytes"],
    gpu: ["utilizationMeanPercent", "memoryUsedPeakBytes", "allocatedPeakBytes", "energyJoules"],
  },
  hostFigures,
  gpuFigures,
);

/** The position of a channel's value in a sample's `v`. */
export const hostSampleIndex = (name: HostChannel) => SAMPLE_LAYOUT.values.host.indexOf(name);

export function gpuSampleIndex(gpu: number, name: GpuChannel): number {
  const { values } = SAMPLE_LAYOUT;
  return values.host.length + gpu * values.gpu.length + values.gpu.indexOf(name);
}
