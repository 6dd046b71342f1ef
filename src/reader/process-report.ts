// One process of a report, as plain data.

import { numberToJson } from "../base/exact-json.js";
import { groupBy } from "../base/group-by.js";
import { doubt, type Figure, measured, unavailable } from "../figures/figure.js";
import { REASONS } from "../figures/grades.js";
import type { KernelProfile } from "../figures/kernel-profile.js";
import { bySlowerSide, remainderOf } from "../figures/op-times.js";
import { addTracedPeaks } from "../figures/traced-allocations.js";
import type { FrameworkInfo } from "../format/framework-info.js";
import type { RecordedLeak, RecordedOp, RecordedTransfer } from "../format/records.js";
import { threadUseOf } from "./budget/thread-use.js";
import { type Budget, budgetOf, listedPartsOf } from "./budget/time-budget.js";
import type { HostLeak } from "./checks/host-growth-verdict.js";
import { type MemoryKinds, splitMemory } from "./model/host-memory.js";
import { generationsIn } from "./model/language.js";
import type { ProcessModel, State } from "./model/process-model.js";
import { keyOfPath } from "./model/process-totals.js";
import { remaindersOf, unfinishedSecondsOf } from "./model/remainders.js";
import type { RunModel } from "./model/run-model.js";
import type { SectionFigures, SectionStats } from "./model/section-stats.js";
import { requestsOf, type Serving } from "./model/serving.js";
import { type Hotspot, hotspotsOf, type SampledSeconds, sampledSecondsOf } from "./stacks/hotspots.js";

const MAX_HOTSPOTS = 100;
const OF_ONE_THREAD =
  "Several threads have tensors. This is the peak of the fullest, and together they may have held more.";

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
  /** How it ended, where that was not well and is known. `state` only tells whether its record is whole. */
  failure: { code: number | null; signal: string | null } | null;
  durationSeconds: number;
  framework: FrameworkInfo | null;
  cpuMeanPercent: Figure;
  hostMemoryPeakBytes: Figure;
  /** At the peak of resident memory. Null for a launcher, and where the heap was not read. */
  hostMemoryByKind: MemoryKinds | null;
  tensorPeakBytes: Figure;
  /** Those that it may use, and how many threads wanted one for much of its steady part. Null where that was not read. */
  cores: number | null;
  busyThreads: number | null;
  /** Where the time of its loop or its requests went, longest first. The parts add up to that time. */
  timeBudget: { name: string; seconds: number }[];
  /** `run` is for a process in which nothing was seen to repeat. */
  timeBudgetOf: Budget["of"];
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
  /** The parameter count of each model whose `ops` came with one. */
  opParameters: { section: string; parameters: number }[];
  /** Null without the option `kernels`. */
  kernels: KernelProfile | null;
  leaks: RecordedLeak[];
  hostLeaks: HostLeak[];
  /** By thread, as are `requests` and `unreleased`. */
  models: Serving["models"];
  requests: Serving["requests"];
  /** For each language model. */
  generations: ReturnType<typeof generationsIn>;
  /** Sessions, contexts and their like that leak. */
  unreleased: Serving["unreleased"];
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
  const all = [...totals.ops.values()].filter(({ kernel }) => kernel !== null);
  const bySection = new Map(groupBy(all, ({ section }) => section).map((rows) => [rows[0]?.section, rows]));
  return [...totals.opSections].map(([section, { wallSeconds, transfers }]) => {
    const remainderSeconds = remainderOf(wallSeconds, bySection.get(section) ?? [], transfers);
    return { section, wallSeconds, remainderSeconds, transfers };
  });
}

function failureOf({ failure, totals: { exit } }: ProcessModel): ProcessReport["failure"] {
  if (exit) return exit.code === 0 ? null : { code: exit.code, signal: exit.signal };
  return failure && { code: failure.code, signal: null };
}

export function describeProcess(process: ProcessModel, model: RunModel): ProcessReport {
  const { label, header, state, framework, samples, tensorCaveat } = process;
  const { host } = samples;
  const listed = inTreeOrder(process);
  const remainders = remaindersOf(process, listed, model.seconds);
  const sections = listed.map((section) => {
    const figures = process.figuresOf(section);
    addTracedPeaks(figures, process.kernelData);
    return {
      ...figures,
      allocatedPeakBytes: figures.gpu.allocatedPeakBytes,
      unfinishedSeconds: unfinishedSecondsOf(section, process),
      remainderSeconds: remainders.get(section) ?? null,
    };
  });
  const { stacks } = process;
  const [budget, [threads]] = [budgetOf(process), threadUseOf(model, process)];
  const hotspots = stacks.flatMap(({ thread, times }) => hotspotsOf(times).map((hotspot) => ({ ...hotspot, thread })));
  // A profiler that only overlapped another has its samples left out, but not its sections.
  const tensorPeaks = [host.tensors.peak, ...sections.map(({ tensorPeakBytes }) => tensorPeakBytes.value)].filter(
    (peak) => peak !== null,
  );
  const withTensors = process.totals.files.filter(({ status }) => status?.tensorBytes !== undefined);
  const caveat = new Set(withTensors.map(({ header }) => header.thread)).size > 1 ? OF_ONE_THREAD : tensorCaveat;
  return {
    label,
    rank: process.isLauncher ? null : header.rank,
    host: header.host,
    pid: header.pid,
    state,
    failure: failureOf(process),
    durationSeconds: process.seconds,
    framework,
    cpuMeanPercent: host.cpu.meanFigure(samples.seconds, REASONS.silent),
    hostMemoryPeakBytes: process.hostMemoryPeak,
    hostMemoryByKind: splitMemory(samples.peakMemory ?? [], framework),
    tensorPeakBytes:
      tensorPeaks.length > 0
        ? doubt(measured(tensorPeaks.reduce((a, b) => Math.max(a, b))), caveat)
        : unavailable(process.whyMissing("tensors")),
    cores: threads?.cores ?? process.limitsOf(0)?.cores ?? null,
    busyThreads: threads?.busy ?? null,
    timeBudget: listedPartsOf(budget),
    timeBudgetOf: budget.of,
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
    ops: [...process.totals.ops.values()].map((op) => ({ ...op })).sort(bySlowerSide),
    opSections: opSectionsOf(process),
    opParameters: [...process.totals.opParameters].map(([section, parameters]) => ({ section, parameters })),
    kernels: process.kernels,
    leaks: process.leaks,
    hostLeaks: model.hostGrowthOf(process).leaks,
    models: process.serving.models,
    requests: requestsOf(process, model.ranks),
    generations: generationsIn([process], model.ranks),
    unreleased: [...process.serving.unreleased, ...process.language.unreleased],
  };
}
