// The layouts that the addon and this side share: native/sampler/channels.h and sampler_binding.cc.

/** Slots of the exchange array. */
export const TENSOR_BYTES = 0;
export const TENSOR_PEAK = 1;
export const WINDOW = 2;
export const PATH = 3;
export const SYNC = 4;
export const STATE_VERSION = 5;
export const READING_LENGTH = 6;
export const READING = 7;

/** A window that is added to no path's totals. */
export const NO_PATH = -1;

/** Seconds, ticks, whether a sync failed; then a value and a grade for each figure. */
export type Reading = readonly number[];
const READING_HEADER = 3;

const HOST_FIGURES = ["cpu", "resident", "tensors"] as const;
const GPU_FIGURES = [
  "samples",
  "utilizationMean",
  "utilizationMin",
  "utilizationMax",
  "memoryUsedMean",
  "memoryUsedPeak",
  "processMemoryPeak",
  "poolUsedPeak",
  "poolReservedPeak",
  "energy",
  "powerMean",
  "powerPeak",
  "temperaturePeak",
  "smClockMean",
  "memoryClockMean",
  "throttleReasons",
] as const;

export const HOST_CHANNELS = ["ownCpu", "childCpu", "resident", "tensors"] as const;
export const GPU_CHANNELS = [
  "utilization",
  "memoryUsed",
  "processMemory",
  "otherProcessMemory",
  "poolUsed",
  "poolReserved",
  "power",
  "temperature",
  "smClock",
  "memoryClock",
  "throttle",
] as const;

export type HostFigure = (typeof HOST_FIGURES)[number];
export type GpuFigure = (typeof GPU_FIGURES)[number];
export type HostChannel = (typeof HOST_CHANNELS)[number];
export type GpuChannel = (typeof GPU_CHANNELS)[number];

export const GRADES = ["measured", "short", "held", "fromPower", "partial", "missing"] as const;
export type Grade = (typeof GRADES)[number];

export const MAX_GPUS = 64;
export const EXCHANGE_LENGTH = READING + READING_HEADER + 2 * (HOST_FIGURES.length + MAX_GPUS * GPU_FIGURES.length);

/** Where a figure's value is in a reading; its grade follows. */
export const hostSlot = (figure: HostFigure) => READING_HEADER + 2 * HOST_FIGURES.indexOf(figure);
export const gpuSlot = (gpu: number, figure: GpuFigure) =>
  READING_HEADER + 2 * (HOST_FIGURES.length + gpu * GPU_FIGURES.length + GPU_FIGURES.indexOf(figure));

export const hostChannel = (channel: HostChannel) => HOST_CHANNELS.indexOf(channel);
export const gpuChannel = (gpu: number, channel: GpuChannel) =>
  HOST_CHANNELS.length + gpu * GPU_CHANNELS.length + GPU_CHANNELS.indexOf(channel);

/** `reading`, with the peaks of `since`. */
export function withPeaksOf(reading: Reading, since: Reading): Reading {
  const slots = [hostSlot("resident"), hostSlot("tensors")];
  for (let gpu = 0; gpuSlot(gpu, "samples") < since.length; gpu++) {
    slots.push(...GPU_FIGURES.filter((figure) => figure.endsWith("Peak")).map((figure) => gpuSlot(gpu, figure)));
  }
  const merged = [...reading];
  for (const slot of slots) merged.splice(slot, 2, ...since.slice(slot, slot + 2));
  return merged;
}
