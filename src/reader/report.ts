// A run's figures and findings as plain data: what `report --json` prints, and what the text and the page show.

import type { GpuChannel, GpuFigure } from "../figures/catalogue.js";
import type { ThrottleReason } from "../figures/definitions.js";
import { BETWEEN_SAMPLES } from "../figures/ended-children.js";
import { doubt, type Figure, unavailable } from "../figures/figure.js";
import { PEAK_TOLERANCE, REASONS } from "../figures/grades.js";
import { combineGpus, withFallback } from "../figures/summary.js";
import { tracedPeakOf } from "../figures/traced-allocations.js";
import { type CheckResult, judge } from "./checks/checks.js";
import { tracingWarnings } from "./checks/launch-bound.js";
import type { LocatedFinding } from "./checks/locate.js";
import { ownWorkWarnings } from "./checks/own-work.js";
import { generationsIn } from "./model/language.js";
import { type OpenRequest, overdueRequestsOf } from "./model/open-requests.js";
import type { ProcessModel, State } from "./model/process-model.js";
import type { Setting } from "./model/process-totals.js";
import type { RunModel, SeenCard } from "./model/run-model.js";
import { type Requests, wholeModelsOf, wholeRequestsOf } from "./model/whole-server.js";
import { describeProcess, type ProcessReport } from "./process-report.js";

export interface CardReport {
  name: string;
  uuid: string;
  host: string;
  /** Those that watched it, without any that watched several cards and held no memory on this one. */
  ranks: number[];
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
  /** The option `config`, and what was found of the model, the optimizer, the libraries and the commit. */
  config: Record<string, Setting>;
  /** Known only under `tensorglass run`. */
  exit: { code: number | null; signal: string | null } | null;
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
  findings: LocatedFinding[];
  /** Each check that applies to this run. */
  checks: CheckResult[];
  /** The reasons of those that are `unjudged`. */
  unseen: string[];
  /** These three are of all processes together. `requests` is null where there were none, or where they cannot be merged. */
  requests: Requests | null;
  models: ProcessReport["models"];
  generations: ProcessReport["generations"];
  /** Requests that never ended, and had been open for far longer than others took. */
  overdueRequests: OpenRequest[];
  /** The job's processes that were still running when its command had ended. */
  leftRunning: { pid: number; program: string }[];
  gpus: CardReport[];
  gpuError: string | null;
  processes: ProcessReport[];
  warnings: string[];
}

/** The known figure with the highest value, else the last reason why there is none. */
function highest(figures: Figure[]): Figure {
  return figures.reduce((best, figure) => (best.value === null || (figure.value ?? -1) > best.value ? figure : best));
}

/** A launcher only estimates the peak that a profiler inside the process has measured. */
function highestHostPeak(peaks: Figure[]): Figure {
  const top = highest(peaks);
  const asHigh = peaks.filter(({ value, reason }) => !reason && PEAK_TOLERANCE * (value ?? 0) >= (top.value ?? 0));
  return top.reason === BETWEEN_SAMPLES && asHigh.length > 0 ? highest(asHigh) : top;
}

function allocatedOf({ card, process }: SeenCard): Figure {
  const own = card.levels.allocated.peakFigure(process.whyMissing("allocated", card));
  const tensorPeakBytes = process.samples.host.tensors.peakFigure("");
  const allocatedPeakBytes = withFallback(
    "allocatedPeakBytes",
    own,
    { tensorPeakBytes },
    process.conditionsOf(process.cards),
  );
  return tracedPeakOf({ device: card.gpu, allocatedPeakBytes }, null, process.kernelData);
}

function describeCard({ card, process, views }: RunModel["cards"][number]): CardReport {
  const { name, uuid, driverVersion, totalBytes, mig } = card.gpu;
  const mean = (value: GpuChannel) => card.levels[value].meanFigure(card.seconds, process.whyMissing(value, card));
  const peak = (value: GpuChannel) =>
    highest(views.map((view) => view.card.levels[value].peakFigure(view.process.whyMissing(value, view.card))));
  const users = views.filter(
    (view) => !view.process.isLauncher && (view.process.cards.length === 1 || view.card.levels.processMemory.peak),
  );
  return {
    name,
    uuid,
    host: process.header.host,
    ranks: [...new Set(users.map((view) => view.process.header.rank))],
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
  const processes = model.processes.map((process) => describeProcess(process, model));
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
      hostMemoryPeakBytes: highestHostPeak(processes.map((each) => each.hostMemoryPeakBytes)),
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
  const exit = exits.find((each) => each && each.code !== 0) ?? first.totals.exit;
  const state = states.includes("running") ? "running" : states.includes("killed") ? "killed" : "finished";
  const { findings, checks } = judge(model);
  return {
    command: first.header.command,
    startedAt: new Date(1000 * model.run.startUnixSeconds).toISOString(),
    durationSeconds: model.seconds,
    state,
    config: model.config,
    exit: exit && { code: exit.code, signal: exit.signal },
    totals,
    findings,
    checks,
    unseen: checks.flatMap(({ result, reason }) => (result === "unjudged" ? reason : [])),
    requests: wholeRequestsOf(model.ranks),
    models: wholeModelsOf(model.ranks),
    generations: generationsIn(model.ranks, model.ranks),
    overdueRequests: overdueRequestsOf(model.ranks),
    leftRunning: model.processes.flatMap((process) => process.totals.leftRunning),
    ...details,
    warnings: [...model.warnings, ...ownWorkWarnings(model.ranks), ...tracingWarnings(model.ranks)],
  };
}
