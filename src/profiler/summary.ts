// Turns a reading into figures that each say how far they can be trusted.

import { NO_FRAMEWORK } from "../adapters/index.js";
import type { Fault } from "../addon/addon.js";
import {
  type GpuChannel,
  type GpuFigure,
  GRADES,
  type Grade,
  gpuChannel,
  gpuSlot,
  hostChannel,
  hostSlot,
  type Reading,
} from "../addon/reading.js";
import type { GpuInfo } from "../devices/choose-devices.js";
import { describeFault } from "../devices/faults.js";
import {
  doubt,
  estimated,
  type Figure,
  type KnownFigure,
  mapFigure,
  measured,
  unavailable,
} from "../figures/figure.js";

const THROTTLE_REASONS = [
  "idle",
  "applicationClocks",
  "powerCap",
  "hardwareSlowdown",
  "syncBoost",
  "softwareThermal",
  "hardwareThermal",
  "powerBrake",
  "displayClock",
] as const;

export type ThrottleReason = (typeof THROTTLE_REASONS)[number];

export interface GpuFigures {
  /** The share of time in which any kernel ran, not the share of cores in use. */
  utilizationMeanPercent: Figure;
  utilizationMinPercent: Figure;
  utilizationMaxPercent: Figure;
  /** The whole card, all processes. */
  memoryUsedMeanBytes: Figure;
  memoryUsedPeakBytes: Figure;
  /** This process as the driver sees it, its CUDA context included. */
  processMemoryPeakBytes: Figure;
  /** This process's allocator. */
  allocatedPeakBytes: Figure;
  reservedPeakBytes: Figure;
  energyJoules: Figure;
  powerMeanWatts: Figure;
  powerPeakWatts: Figure;
  temperaturePeakCelsius: Figure;
  smClockMeanHertz: Figure;
  memoryClockMeanHertz: Figure;
  /** Every reason for lowered clocks that was seen. */
  throttleReasons: Figure<ThrottleReason[]>;
}

export interface GpuSummary extends GpuFigures {
  /** Null with no GPU, and where the figures are those of several. */
  device: GpuInfo | null;
  sampleCount: number;
}

export interface Summary {
  kind: "summary";
  /** The names of the enclosing sections and its own, joined by `/`. Null for the whole run. */
  path: string | null;
  durationSeconds: KnownFigure;
  /** Ticks of the sampler. */
  sampleCount: number;
  /** Live tensors, each buffer once. Absolute, not relative to the start. */
  tensorPeakBytes: Figure;
  /** This process and its descendants. 100 is one core. */
  cpuMeanPercent: Figure;
  hostMemoryPeakBytes: Figure;
  /** The GPU. Of several, the sum of energy and power, the mean of means and the highest of peaks. */
  gpu: GpuSummary;
  gpus: GpuSummary[];
  /** Null when all is well. */
  gpuError: string | null;
}

/** What held when a reading was taken. Never changed, so readings share one. */
export interface Conditions {
  devices: GpuInfo[];
  gpuError: string | null;
  /** Why nothing is being sampled, where that is so. */
  samplerError: string | null;
  faults: (Fault | null)[];
  tensorCaveat: string | null;
  tensorsOnGpu: boolean;
}

export const REASONS = {
  short: "Too short for the sensor, which refreshes every 100 to 200 ms, or for the sampling interval.",
  held: "No sample fell inside, so this is the one just before.",
  fromPower: "Integrated from power readings, because the card's energy counter gave none.",
  partial: "The sensor answered for only part of the time.",
  unsynchronized: "The GPU could not be waited for, so its work may lie partly outside. See the option syncTimeoutMs.",
  noFramework: NO_FRAMEWORK,
  stopped: "The profiler had stopped.",
  silent: "The sensor gave no reading in this time.",
  wholeCard: "A MIG instance reports the power of its whole card.",
  fromTensors: "Live tensor bytes, because CUDA's memory pool is not in use.",
  fromProcess: "The process's memory as the driver sees it, because CUDA's memory pool is not in use.",
};

export function decodeThrottleReasons(mask: number): ThrottleReason[] {
  return THROTTLE_REASONS.filter((_, bit) => mask & (1 << bit));
}

export function explainMissing(conditions: Conditions, channel: number, fallback = REASONS.silent): string {
  const fault = conditions.faults[channel];
  return conditions.samplerError ?? (fault ? describeFault(fault) : fallback);
}

function figureAt(reading: Reading, slot: number, whyMissing: () => string): Figure {
  const value = reading[slot] as number;
  const grade: Grade = GRADES[reading[slot + 1] as number] ?? "missing";
  if (grade === "missing") return unavailable(whyMissing());
  return grade === "measured" ? measured(value) : estimated(value, REASONS[grade]);
}

/** The pool's own figure, else the nearest thing to it. */
export function orEstimate(pool: Figure, substitute: Figure | null, reason: string): Figure {
  return pool.value === null && substitute && substitute.value !== null ? estimated(substitute.value, reason) : pool;
}

/** tfjs keeps its tensors on one card, and does not say on which. */
export function tensorsAreOnTheGpu({ tensorsOnGpu, devices }: Conditions): boolean {
  return tensorsOnGpu && devices.length === 1;
}

function summarizeGpu(reading: Reading, conditions: Conditions, gpu: number, tensors: Figure): GpuSummary {
  const device = conditions.devices[gpu] ?? null;
  const read = (figure: GpuFigure, channel: GpuChannel) =>
    device
      ? figureAt(reading, gpuSlot(gpu, figure), () =>
          explainMissing(conditions, gpuChannel(gpu, channel), conditions.gpuError ?? undefined),
        )
      : unavailable(conditions.gpuError ?? REASONS.silent);
  const power = (figure: GpuFigure) => doubt(read(figure, "power"), device?.mig ? REASONS.wholeCard : null);
  const processMemory = read("processMemoryPeak", "processMemory");
  const tensorsHere = tensorsAreOnTheGpu(conditions) ? tensors : null;
  return {
    device: device && { ...device },
    sampleCount: reading[gpuSlot(gpu, "samples")] || 0,
    utilizationMeanPercent: read("utilizationMean", "utilization"),
    utilizationMinPercent: read("utilizationMin", "utilization"),
    utilizationMaxPercent: read("utilizationMax", "utilization"),
    memoryUsedMeanBytes: read("memoryUsedMean", "memoryUsed"),
    memoryUsedPeakBytes: read("memoryUsedPeak", "memoryUsed"),
    processMemoryPeakBytes: processMemory,
    allocatedPeakBytes: orEstimate(read("poolUsedPeak", "poolUsed"), tensorsHere, REASONS.fromTensors),
    reservedPeakBytes: orEstimate(read("poolReservedPeak", "poolUsed"), processMemory, REASONS.fromProcess),
    energyJoules: power("energy"),
    powerMeanWatts: power("powerMean"),
    powerPeakWatts: power("powerPeak"),
    temperaturePeakCelsius: read("temperaturePeak", "temperature"),
    smClockMeanHertz: read("smClockMean", "smClock"),
    memoryClockMeanHertz: read("memoryClockMean", "memoryClock"),
    throttleReasons: mapFigure(read("throttleReasons", "throttle"), decodeThrottleReasons),
  };
}

/** One figure from those of several GPUs, and no better than the worst of them. */
export function combine<T>(figures: Figure<T>[], reduce: (values: T[]) => T): Figure<T> {
  const values = figures.flatMap((figure) => (figure.quality === "unavailable" ? [] : [figure.value]));
  if (values.length === 0) return figures[0] as Figure<T>;
  const reason =
    values.length < figures.length
      ? `Only ${values.length} of ${figures.length} GPUs gave it.`
      : (figures.find((figure) => figure.reason)?.reason ?? null);
  return doubt(measured(reduce(values)), reason);
}

function combineGpus(gpus: GpuSummary[]): GpuSummary {
  const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);
  const mean = (values: number[]) => sum(values) / values.length;
  const max = (values: number[]) => Math.max(...values);
  const over = (key: Exclude<keyof GpuFigures, "throttleReasons">, reduce: (values: number[]) => number) =>
    combine(
      gpus.map((gpu) => gpu[key]),
      reduce,
    );
  return {
    device: null,
    sampleCount: max(gpus.map((gpu) => gpu.sampleCount)),
    utilizationMeanPercent: over("utilizationMeanPercent", mean),
    utilizationMinPercent: over("utilizationMinPercent", (values) => Math.min(...values)),
    utilizationMaxPercent: over("utilizationMaxPercent", max),
    memoryUsedMeanBytes: over("memoryUsedMeanBytes", mean),
    memoryUsedPeakBytes: over("memoryUsedPeakBytes", max),
    processMemoryPeakBytes: over("processMemoryPeakBytes", max),
    allocatedPeakBytes: over("allocatedPeakBytes", max),
    reservedPeakBytes: over("reservedPeakBytes", max),
    energyJoules: over("energyJoules", sum),
    powerMeanWatts: over("powerMeanWatts", sum),
    powerPeakWatts: over("powerPeakWatts", max),
    temperaturePeakCelsius: over("temperaturePeakCelsius", max),
    smClockMeanHertz: over("smClockMeanHertz", mean),
    memoryClockMeanHertz: over("memoryClockMeanHertz", mean),
    throttleReasons: combine(
      gpus.map((gpu) => gpu.throttleReasons),
      (lists) => [...new Set(lists.flat())],
    ),
  };
}

export function summarize(path: string | null, reading: Reading, conditions: Conditions): Summary {
  const [seconds = 0, ticks = 0, unsynchronized] = reading;
  const tensors = doubt(
    figureAt(reading, hostSlot("tensors"), () => conditions.samplerError ?? REASONS.noFramework),
    conditions.tensorCaveat,
  );
  const gpuAt = (gpu: number) => summarizeGpu(reading, conditions, gpu, tensors);
  const gpus = conditions.devices.map((_, gpu) => gpuAt(gpu));
  return {
    kind: "summary",
    path,
    durationSeconds: unsynchronized ? estimated(seconds, REASONS.unsynchronized) : measured(seconds),
    sampleCount: ticks,
    tensorPeakBytes: tensors,
    cpuMeanPercent: figureAt(reading, hostSlot("cpu"), () => explainMissing(conditions, hostChannel("ownCpu"))),
    hostMemoryPeakBytes: figureAt(reading, hostSlot("resident"), () =>
      explainMissing(conditions, hostChannel("resident")),
    ),
    gpu: gpus.length > 1 ? combineGpus(gpus) : (gpus[0] ?? gpuAt(0)),
    gpus,
    gpuError: conditions.gpuError,
  };
}
