// Turns a reading into figures that each say how far they can be trusted. Live profilers and stored runs share it.
import type { GPU_FIGURES, GpuFigure, HOST_FIGURES } from "./catalogue.js";
import { combineAll, decodeThrottleReasons, STATISTICS, type ThrottleReason } from "./definitions.js";
import { doubt, estimated, type Figure, type KnownFigure, mapFigure, measured } from "./figure.js";
import { gradedFigure, REASONS } from "./grades.js";
import {
  type ByChannel,
  type FigureEntry,
  firstFigureOf,
  gpuFigures,
  gradeAt,
  hostFigures,
  type Reading,
  valueAt,
} from "./reading.js";

export interface GpuInfo {
  /** The CUDA ordinal; null for a card that `CUDA_VISIBLE_DEVICES` hides. */
  index: number | null;
  /** The card's index in nvidia-smi. */
  nvmlIndex: number;
  name: string;
  uuid: string;
  totalBytes: number | null;
  /** A MIG instance has its own memory, but the power of its whole card. */
  mig: boolean;
  driverVersion: string;
}

type FiguresOf<Catalogue> = {
  -readonly [Name in keyof Catalogue]: Catalogue[Name] extends { statistic: "count" }
    ? number
    : Catalogue[Name] extends { statistic: "bits" }
      ? Figure<ThrottleReason[]>
      : Figure;
};

export interface GpuSummary<Device = GpuInfo> extends FiguresOf<typeof GPU_FIGURES> {
  /** Null with no GPU, and where the figures are those of several. */
  device: Device | null;
}

export interface SpanFigures<Device = GpuInfo> extends FiguresOf<typeof HOST_FIGURES> {
  /** The GPU. Of several, the sum of energy and power, the mean of means and the highest of peaks. */
  gpu: GpuSummary<Device>;
  gpus: GpuSummary<Device>[];
  /** Null when all is well. */
  gpuError: string | null;
}

export interface Summary extends SpanFigures {
  kind: "summary";
  /** The names of the enclosing sections and its own, joined by `/`. Null for the whole run. */
  path: string | null;
  durationSeconds: KnownFigure;
}

interface DeviceTraits {
  mig: boolean;
  index?: number | null | undefined;
}

/** What held when a reading was taken. Never changed, so readings share one. */
export interface Conditions<Device extends DeviceTraits = GpuInfo> {
  devices: Device[];
  gpuError: string | null;
  /** Why nothing is being sampled, where that is so. */
  samplerError: string | null;
  /** Why a channel's last read failed. */
  gaps: ByChannel<string>;
  tensorCaveat: string | null;
  tensorsOnGpu: boolean;
  /** Why a figure is not in a stored run at all. */
  whyNotStored?(figure: string): string | undefined;
}

/** tfjs computes on the first card that CUDA shows. With several watched, its uploads may lie on another. */
export function tensorsAreOnTheGpu({
  tensorsOnGpu,
  devices,
}: Pick<Conditions<DeviceTraits>, "tensorsOnGpu" | "devices">) {
  return tensorsOnGpu && devices.length === 1 && (devices[0]?.index === undefined || devices[0].index === 0);
}

/** By a figure's name. Throttle reasons are still a mask here, and counts are figures. */
export type Numbers = Record<string, Figure>;

/** Where a figure of a GPU is missing, the one that the catalogue names stands in for it. */
export function withFallback(
  name: GpuFigure,
  own: Figure,
  substitutes: Partial<Numbers>,
  conditions: Pick<Conditions<DeviceTraits>, "tensorsOnGpu" | "devices">,
): Figure {
  const [other, reason] = gpuFigures.find((figure) => figure.name === name)?.fallback ?? [];
  if (own.value !== null || !other || !reason) return own;
  if (other === "tensorPeakBytes" && !tensorsAreOnTheGpu(conditions)) return own;
  const value = substitutes[other]?.value ?? null;
  return value === null ? own : estimated(value, `${reason} ${own.reason}`);
}

function readScope<Channel extends string>(
  reading: Reading,
  entries: FigureEntry<string, Channel>[],
  first: number,
  whyMissing: (entry: FigureEntry<string, Channel>) => string,
): Numbers {
  const numbers: Numbers = {};
  entries.forEach((entry, index) => {
    const [value, grade] = [valueAt(reading, first + index) as number, gradeAt(reading, first + index)];
    numbers[entry.name] = gradedFigure(value, grade, () => whyMissing(entry));
  });
  return numbers;
}

function readGpu(reading: Reading, conditions: Conditions<DeviceTraits>, gpu: number, host: Numbers): Numbers {
  const { devices, gaps, gpuError, samplerError } = conditions;
  const device = devices[gpu];
  const numbers = readScope(reading, gpuFigures, firstFigureOf(gpu), ({ name, channel }) => {
    const cause = device && (samplerError ?? conditions.whyNotStored?.(name) ?? gaps.gpus[gpu]?.[channel]);
    return cause ?? gpuError ?? REASONS.silent;
  });
  for (const { name, wholeCard, fallback } of gpuFigures) {
    const own = numbers[name] as Figure;
    if (fallback) numbers[name] = withFallback(name, own, { ...host, ...numbers }, conditions);
    if (wholeCard && device?.mig) numbers[name] = doubt(own, REASONS.wholeCard);
  }
  return numbers;
}

/** One figure from those of several GPUs, by the catalogue's rule, and no better than the worst of them. */
export function combineGpus(name: GpuFigure, figures: Figure[]): Figure {
  const values = figures.flatMap(({ value }) => value ?? []);
  if (values.length === 0) return figures[0] as Figure;
  const reason =
    values.length < figures.length
      ? `Only ${values.length} of ${figures.length} GPUs gave it.`
      : (figures.find((figure) => figure.reason)?.reason ?? null);
  const { statistic } = gpuFigures.find((figure) => figure.name === name) as FigureEntry;
  return doubt(measured(combineAll(STATISTICS[statistic].gpus, values)), reason);
}

/** A count is a plain number, and is left out where a run did not store it. */
function present<Figures>(entries: FigureEntry[], numbers: Numbers, conditions: Conditions<DeviceTraits>): Figures {
  const figures: Record<string, unknown> = {};
  for (const { name, statistic } of entries) {
    const figure = numbers[name] as Figure;
    if (statistic !== "count") figures[name] = statistic === "bits" ? mapFigure(figure, decodeThrottleReasons) : figure;
    else if (!conditions.whyNotStored?.(name)) figures[name] = figure.value ?? 0;
  }
  return figures as Figures;
}

export function figuresOf<Device extends DeviceTraits>(
  reading: Reading,
  conditions: Conditions<Device>,
): SpanFigures<Device> {
  const { devices, gaps, samplerError } = conditions;
  const host = readScope(
    reading,
    hostFigures,
    0,
    ({ name, channel }) => samplerError ?? conditions.whyNotStored?.(name) ?? gaps.host[channel] ?? REASONS.silent,
  );
  host.tensorPeakBytes = doubt(host.tensorPeakBytes as Figure, conditions.tensorCaveat);

  const toGpu = (numbers: Numbers, device: Device | undefined): GpuSummary<Device> => ({
    device: device ? { ...device } : null,
    ...present<FiguresOf<typeof GPU_FIGURES>>(gpuFigures, numbers, conditions),
  });
  const each = devices.map((_, gpu) => readGpu(reading, conditions, gpu, host));
  const gpus = each.map((numbers, gpu) => toGpu(numbers, devices[gpu]));
  const together = (): Numbers => {
    if (each.length === 0) return readGpu(reading, conditions, 0, host);
    const over = (name: GpuFigure) => each.map((numbers) => numbers[name] as Figure);
    return Object.fromEntries(gpuFigures.map(({ name }) => [name, combineGpus(name, over(name))]));
  };
  return {
    ...present<FiguresOf<typeof HOST_FIGURES>>(hostFigures, host, conditions),
    gpu: gpus.length === 1 ? (gpus[0] as GpuSummary<Device>) : toGpu(together(), undefined),
    gpus,
    gpuError: conditions.gpuError,
  };
}

export const durationOf = ({ seconds, unsynchronized }: Reading): KnownFigure =>
  unsynchronized ? estimated(seconds, REASONS.unsynchronized) : measured(seconds);

export function summarize(path: string | null, reading: Reading, conditions: Conditions): Summary {
  return { kind: "summary", path, durationSeconds: durationOf(reading), ...figuresOf(reading, conditions) };
}
