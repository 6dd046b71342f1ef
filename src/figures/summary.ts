// Turns a reading into figures that each say how far they can be trusted. Live profilers and stored runs share it.

import { GPU_FIGURES, type GpuFigure, type HOST_FIGURES } from "./catalogue.js";
import {
  combineAll,
  decodeThrottleReasons,
  type FigureDefinition,
  STATISTICS,
  type ThrottleReason,
} from "./definitions.js";
import { doubt, estimated, type Figure, type KnownFigure, mapFigure, measured } from "./figure.js";
import { GRADE, gradedFigure, REASONS, UNWAITED } from "./grades.js";
import { type ByChannel, type FigureEntry, firstFigureOf, gpuFigures, hostFigures, type Reading } from "./reading.js";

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
  if (own.value !== null) return own;
  const [other, reason] = (GPU_FIGURES[name] as FigureDefinition).fallback ?? [];
  if (!other || !reason) return own;
  if (other === "tensorPeakBytes" && !tensorsAreOnTheGpu(conditions)) return own;
  const value = substitutes[other]?.value ?? null;
  return value === null ? own : estimated(value, `${reason} ${own.reason}`);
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

/** Why each figure would be missing, by its position. Conditions never change, so this is worked out once for each. */
const reasonsByConditions = new WeakMap<object, string[]>();

function reasonsOf(conditions: Conditions<DeviceTraits>): string[] {
  const known = reasonsByConditions.get(conditions);
  if (known) return known;
  const { devices, gaps, gpuError, samplerError } = conditions;
  const general = (name: string) => samplerError ?? conditions.whyNotStored?.(name);
  const ofGpu = (gpu: number) =>
    gpuFigures.map(({ name, channel }) => {
      const cause = devices[gpu] && (general(name) ?? gaps.gpus[gpu]?.[channel]);
      return cause ?? gpuError ?? REASONS.silent;
    });
  const reasons = [
    ...hostFigures.map(({ name, channel }) => general(name) ?? gaps.host[channel] ?? REASONS.silent),
    ...Array.from({ length: devices.length || 1 }, (_, gpu) => ofGpu(gpu)).flat(),
  ];
  reasonsByConditions.set(conditions, reasons);
  return reasons;
}

/** V8 copies an object that has all its keys many times faster than it adds them one by one. */
const blankOf = (keys: string[]): Record<string, unknown> =>
  JSON.parse(JSON.stringify(Object.fromEntries(keys.map((key) => [key, null]))));

const namesOf = (entries: FigureEntry[]) => entries.map(({ name }) => name);
const SPAN_KEYS = [...namesOf(hostFigures), "gpu", "gpus", "gpuError"];
const BLANK_GPU = blankOf(["device", ...namesOf(gpuFigures)]);
const BLANK_FIGURES = blankOf(SPAN_KEYS);
const BLANK_SUMMARY = blankOf(["kind", "path", "durationSeconds", ...SPAN_KEYS]);

const isPlain = ({ statistic }: FigureEntry) => statistic !== "count" && statistic !== "bits";
const [HOST_SCOPE, GPU_SCOPE] = [hostFigures, gpuFigures].map((entries) => ({
  names: namesOf(entries),
  unplain: entries.filter((entry) => !isPlain(entry)),
})) as [Scope, Scope];
const FALLING_BACK = gpuFigures.filter(({ fallback }) => fallback);

interface Scope {
  names: string[];
  /** Those that are shown otherwise than as a figure of a number. */
  unplain: FigureEntry[];
}

function readScope(into: Numbers, { figures }: Reading, { names }: Scope, first: number, reasons: string[]): Numbers {
  for (let index = 0, position = first; index < names.length; index++, position++) {
    const grade = figures[2 * position + 1] ?? GRADE.missing;
    into[names[index] as string] = gradedFigure(figures[2 * position] as number, grade, reasons[position] as string);
  }
  return into;
}

function readGpu(reading: Reading, conditions: Conditions<DeviceTraits>, gpu: number, host: Numbers): Numbers {
  const numbers = readScope({ ...BLANK_GPU } as Numbers, reading, GPU_SCOPE, firstFigureOf(gpu), reasonsOf(conditions));
  for (const { name } of FALLING_BACK) {
    const substitutes = {
      tensorPeakBytes: host.tensorPeakBytes,
      processMemoryPeakBytes: numbers.processMemoryPeakBytes,
    };
    numbers[name] = withFallback(name, numbers[name] as Figure, substitutes, conditions);
  }
  for (const { name, wholeCard } of conditions.devices[gpu]?.mig ? gpuFigures : [])
    if (wholeCard) numbers[name] = doubt(numbers[name] as Figure, REASONS.wholeCard);
  return numbers;
}

/** A count becomes a plain number, and is left out where a run did not store it. A mask becomes its reasons. */
function present(numbers: Numbers, { unplain }: Scope, conditions: Conditions<DeviceTraits>): Record<string, unknown> {
  const figures: Record<string, unknown> = numbers;
  for (const { name, statistic } of unplain) {
    const figure = numbers[name] as Figure;
    if (statistic === "bits") figures[name] = mapFigure(figure, decodeThrottleReasons);
    else if (conditions.whyNotStored?.(name)) delete figures[name];
    else figures[name] = figure.value ?? 0;
  }
  return figures;
}

function together(each: Numbers[]): Numbers {
  const numbers = { ...BLANK_GPU } as Numbers;
  for (const { name } of gpuFigures)
    numbers[name] = combineGpus(
      name,
      each.map((ofGpu) => ofGpu[name] as Figure),
    );
  return numbers;
}

/** `into` has the keys of `SpanFigures`. */
function fillFigures(into: Record<string, unknown>, reading: Reading, conditions: Conditions<DeviceTraits>): unknown {
  const { devices } = conditions;
  const host = readScope(into as Numbers, reading, HOST_SCOPE, 0, reasonsOf(conditions));
  host.tensorPeakBytes = doubt(host.tensorPeakBytes as Figure, conditions.tensorCaveat);
  const each = devices.map((_, gpu) => readGpu(reading, conditions, gpu, host));
  const all = each.length === 1 ? null : each.length === 0 ? readGpu(reading, conditions, 0, host) : together(each);
  const gpus = each.map((numbers, gpu) => {
    const figures = present(numbers, GPU_SCOPE, conditions);
    figures.device = { ...devices[gpu] };
    return figures;
  });
  into.gpu = all ? present(all, GPU_SCOPE, conditions) : gpus[0];
  into.gpus = gpus;
  into.gpuError = conditions.gpuError;
  return present(host, HOST_SCOPE, conditions);
}

export const figuresOf = <Device extends DeviceTraits>(reading: Reading, conditions: Conditions<Device>) =>
  fillFigures({ ...BLANK_FIGURES }, reading, conditions) as SpanFigures<Device>;

export function durationOf({ seconds, unwaited }: Reading): KnownFigure {
  if (unwaited === UNWAITED.no) return measured(seconds);
  return estimated(seconds, unwaited === UNWAITED.sampled ? REASONS.sampledWaits : REASONS.unsynchronized);
}

export function summarize(path: string | null, reading: Reading, conditions: Conditions): Summary {
  const summary = { ...BLANK_SUMMARY };
  summary.kind = "summary";
  summary.path = path;
  summary.durationSeconds = durationOf(reading);
  return fillFigures(summary, reading, conditions) as Summary;
}
