// A run's figures and findings as plain data: what `report --json` prints, and what the text and the page show.

import type { FrameworkInfo } from "../adapters/types.js";
import { numberToJson } from "../base/exact-json.js";
import type { GpuChannel, GpuFigure } from "../figures/catalogue.js";
import type { ThrottleReason } from "../figures/definitions.js";
import { doubt, type Figure, measured, unavailable } from "../figures/figure.js";
import { REASONS } from "../figures/grades.js";
import { combineGpus, withFallback } from "../figures/summary.js";
import type { RecordedLeak, RecordedOp, RecordedTransfer } from "../run/records.js";
import { type Hotspot, hotspotsOf, type SampledSeconds, sampledSecondsOf } from "../stacks/hotspots.js";
import type { Finding } from "./findings/finding.js";
import { findingsOf } from "./findings/index.js";
import type { ProcessModel, State } from "./process-model.js";
import { keyOfPath, type ProcessTotals } from "./process-totals.js";
import { remaindersOf, unfinishedSecondsOf } from "./remainders.js";
import type { RunModel, SeenCard } from "./run-model.js";
import type { SectionFigures, SectionStats } from "./section-stats.js";

const MAX_HOTSPOTS = 100;

export interface SectionRow extends SectionFigures {
  /** So far, of those that are still open. */
  unfinishedSeconds: number;
  /** Its time, less that of the sections inside it. Null where there are none. */
  remainderSeconds: Figure | null;
}

export interface ProcessReport {
  label: string;
  /** Null for a launcher, whose figures are those of the whole tree below it. */
  rank: number | null;
  host: string;
  pid: number;
  state: State;
  durationSeconds: number;
  framework: FrameworkInfo | null;
  cpuMeanPercent: Figure;
  hostMemoryPeakBytes: Figure;
  tensorPeakBytes: Figure;
  sections: SectionRow[];
  /** The run's duration, less that of the top-level sections. */
  remainderSeconds: Figure;
  /** The longest, and all sampled time. Null without sampled stacks. */
  hotspots: (Hotspot & { thread: number })[] | null;
  sampledSeconds: SampledSeconds | null;
  transfers: RecordedTransfer[];
  /** Values that are not finite are strings. */
  metrics: { name: string; phase: string; count: number; last: number | string; nonFinite: number }[];
  ops: (RecordedOp & { section: string; timing: string })[];
  /** What lies beside the kernels, in each section that has `ops`. */
  opSections: { section: string; wallSeconds: number; remainderSeconds: number; transfers: RecordedTransfer[] }[];
  leaks: RecordedLeak[];
}

export interface CardReport {
  name: string;
  uuid: string;
  driverVersion: string;
  totalBytes: number | null;
  utilizationMeanPercent: Figure;
  memoryUsedPeakBytes: Figure;
  allocatedPeakBytes: Figure;
  powerMeanWatts: Figure;
  temperaturePeakCelsius: Figure;
  energyJoules: Figure;
  throttleReasons: ThrottleReason[] | null;
}

export interface Report {
  command: string[];
  startedAt: string;
  durationSeconds: number;
  state: State;
  /** Known only under `tensorglass run`. */
  exit: ProcessTotals["exit"];
  /** Of several GPUs or processes: the sum of energy, the mean of utilization and the highest of the peaks. */
  totals: Record<
    | "utilizationMeanPercent"
    | "cardMemoryPeakBytes"
    | "allocatedPeakBytes"
    | "energyJoules"
    | "tensorPeakBytes"
    | "hostMemoryPeakBytes"
    | "cpuMeanPercent",
    Figure
  >;
  /** Costliest first. */
  findings: Finding[];
  gpus: CardReport[];
  gpuError: string | null;
  processes: ProcessReport[];
  warnings: string[];
}

/** Each before those inside it, without the paths that were only passed through. */
export function inTreeOrder(process: ProcessModel): SectionStats[] {
  const order = new Map([...process.sections.keys()].map((key, index) => [key, index]));
  const placed = [...process.sections.values()]
    .filter(({ count, unfinished }) => count + unfinished.length > 0)
    .map((section) => ({
      section,
      place: section.names.map((_, depth) => order.get(keyOfPath(section.names.slice(0, depth + 1))) ?? -1),
    }));
  const compare = (a: number[], b: number[]) => {
    const depth = a.findIndex((index, at) => index !== b[at]);
    return depth < 0 ? a.length - b.length : (a[depth] as number) - (b[depth] ?? -2);
  };
  return placed.sort((a, b) => compare(a.place, b.place)).map(({ section }) => section);
}

function opSectionsOf({ totals }: ProcessModel): ProcessReport["opSections"] {
  const inKernels = new Map<string, number>();
  for (const { section, kernel, seconds } of totals.ops.values())
    if (kernel !== null) inKernels.set(section, (inKernels.get(section) ?? 0) + seconds);
  return [...totals.opSections].map(([section, { wallSeconds, transfers }]) => {
    const left = transfers.reduce((rest, { seconds }) => rest - seconds, wallSeconds - (inKernels.get(section) ?? 0));
    return { section, wallSeconds, remainderSeconds: Math.max(0, left), transfers };
  });
}

function describeProcess(process: ProcessModel, runSeconds: number): ProcessReport {
  const { label, header, state, framework, samples, tensorCaveat } = process;
  const { host } = samples;
  const listed = inTreeOrder(process);
  const remainders = remaindersOf(process, listed, runSeconds);
  const sections = listed.map((section) => ({
    ...process.figuresOf(section),
    unfinishedSeconds: unfinishedSecondsOf(section, process),
    remainderSeconds: remainders.get(section) ?? null,
  }));
  const { stacks } = process;
  const hotspots = stacks.flatMap(({ thread, times }) => hotspotsOf(times).map((hotspot) => ({ ...hotspot, thread })));
  // A profiler that only overlapped another has its samples left out, but not its sections.
  const tensorPeaks = [host.tensors.peak, ...sections.map(({ tensorPeakBytes }) => tensorPeakBytes.value)].filter(
    (peak) => peak !== null,
  );
  return {
    label,
    rank: process.isLauncher ? null : header.rank,
    host: header.host,
    pid: header.pid,
    state,
    durationSeconds: process.seconds,
    framework,
    cpuMeanPercent: host.cpu.meanFigure(samples.seconds, REASONS.silent),
    hostMemoryPeakBytes:
      host.hostMemory.peak === 0
        ? unavailable("It ended before its memory was read.")
        : doubt(host.hostMemory.peakFigure(REASONS.silent), process.hostCaveat),
    tensorPeakBytes:
      tensorPeaks.length > 0
        ? doubt(measured(tensorPeaks.reduce((a, b) => Math.max(a, b))), tensorCaveat)
        : unavailable(process.whyMissing("tensors")),
    sections,
    remainderSeconds: remainders.get(null) as Figure,
    hotspots: stacks.length > 0 ? hotspots.sort((a, b) => b.seconds - a.seconds).slice(0, MAX_HOTSPOTS) : null,
    sampledSeconds: stacks.length > 0 ? sampledSecondsOf(stacks.map(({ times }) => times)) : null,
    transfers: process.transfers,
    metrics: process.metrics.map(({ name, phase, count, last, nonFinite }) => ({
      name,
      phase,
      count,
      last: numberToJson(last),
      nonFinite,
    })),
    ops: [...process.totals.ops.values()].map((op) => ({ ...op })).sort((a, b) => b.seconds - a.seconds),
    opSections: opSectionsOf(process),
    leaks: process.leaks,
  };
}

/** The known figure with the highest value, else the last reason why there is none. */
function highest(figures: Figure[]): Figure {
  return figures.reduce((best, figure) => (best.value === null || (figure.value ?? -1) > best.value ? figure : best));
}

function allocatedOf({ card, process }: SeenCard): Figure {
  const own = card.levels.allocated.peakFigure(process.whyMissing("allocated", card));
  const tensorPeakBytes = process.samples.host.tensors.peakFigure("");
  return withFallback("allocatedPeakBytes", own, { tensorPeakBytes }, process.conditionsOf(process.cards));
}

function describeCard({ card, process, views }: RunModel["cards"][number]): CardReport {
  const { name, uuid, driverVersion, totalBytes, mig } = card.gpu;
  const mean = (value: GpuChannel) => card.levels[value].meanFigure(card.seconds, process.whyMissing(value, card));
  const peak = (value: GpuChannel) =>
    highest(views.map((view) => view.card.levels[value].peakFigure(view.process.whyMissing(value, view.card))));
  return {
    name,
    uuid,
    driverVersion,
    totalBytes,
    utilizationMeanPercent: mean("utilization"),
    memoryUsedPeakBytes: peak("cardMemory"),
    allocatedPeakBytes: highest(views.map(allocatedOf)),
    powerMeanWatts: doubt(mean("power"), mig ? REASONS.wholeCard : null),
    temperaturePeakCelsius: peak("temperature"),
    energyJoules: doubt(card.energy(process.whyMissing("power", card)), mig ? REASONS.wholeCard : null),
    throttleReasons: card.levels.throttle.peak === null ? null : [...card.throttle.reasons],
  };
}

/** The figures of the whole run, and those of each GPU and process from which they come. */
export function figuresOf(model: RunModel): Pick<Report, "totals" | "gpus" | "gpuError" | "processes"> {
  const processes = model.processes.map((process) => describeProcess(process, model.seconds));
  const gpus = model.cards.map(describeCard);
  const gpuError = model.processes.find((process) => process.gpuError)?.gpuError ?? null;
  const overCards = (name: GpuFigure & keyof CardReport & `${string}${"Percent" | "Bytes" | "Joules"}`) =>
    gpus.length > 0
      ? combineGpus(
          name,
          gpus.map((gpu) => gpu[name]),
        )
      : unavailable(gpuError ?? REASONS.silent);
  return {
    totals: {
      utilizationMeanPercent: overCards("utilizationMeanPercent"),
      cardMemoryPeakBytes: overCards("memoryUsedPeakBytes"),
      allocatedPeakBytes: overCards("allocatedPeakBytes"),
      energyJoules: overCards("energyJoules"),
      tensorPeakBytes: highest(processes.map((each) => each.tensorPeakBytes)),
      hostMemoryPeakBytes: highest(processes.map((each) => each.hostMemoryPeakBytes)),
      cpuMeanPercent: (processes[0] as ProcessReport).cpuMeanPercent,
    },
    gpus,
    gpuError,
    processes,
  };
}

/** Leaves the model as it is, and later updates leave the report as it is. */
export function buildReport(model: RunModel): Report {
  const { totals, ...details } = figuresOf(model);
  const first = model.processes[0] as ProcessModel;
  const states = model.processes.map(({ state }) => state);
  const exits = model.processes.map((process) => process.totals.exit);
  return {
    command: first.header.command,
    startedAt: new Date(1000 * model.run.startUnixSeconds).toISOString(),
    durationSeconds: model.seconds,
    state: states.includes("running") ? "running" : states.includes("killed") ? "killed" : "finished",
    exit: exits.find((exit) => exit && exit.code !== 0) ?? first.totals.exit,
    totals,
    findings: findingsOf(model),
    ...details,
    warnings: model.warnings,
  };
}
