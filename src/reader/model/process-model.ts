// One process as of the last update: its totals, and what follows from where each of its files ends for now.

import { hostname } from "node:os";
import { groupBy } from "../../base/group-by.js";
import { formatBytes, formatCount, formatSeconds, sentences } from "../../base/units.js";
import type { GpuChannel, HostChannel } from "../../figures/catalogue.js";
import { withEndedChildren } from "../../figures/ended-children.js";
import { doubt, type Figure, mapFigure, unavailable } from "../../figures/figure.js";
import { NO_ALLOCATOR, NO_FRAMEWORK, POOL_UNUSED } from "../../figures/gaps.js";
import { REASONS } from "../../figures/grades.js";
import { type KernelData, type KernelProfile, kernelProfileOf, untraced } from "../../figures/kernel-profile.js";
import { describeRecords } from "../../figures/kernel-text.js";
import type { Conditions } from "../../figures/summary.js";
import { isStepName } from "../../format/format.js";
import type { FrameworkInfo } from "../../format/framework-info.js";
import type { HeapLevels } from "../../format/heap-cells.js";
import type {
  FieldsOf,
  Header,
  RecordedGpu,
  RecordedLeak,
  RecordedPlace,
  RecordedTransfer,
} from "../../format/records.js";
import { isAlive, isStopped, SILENCE_SECONDS } from "../files/liveness.js";
import { openAtDeath } from "../files/open-at-death.js";
import type { StackTimes } from "../stacks/stack-times.js";
import type { CardStats } from "./card-stats.js";
import { type Collections, HEAP } from "./collections.js";
import { type Language, languageOf } from "./language.js";
import type { LoadHistory } from "./load-history.js";
import type { MetricStats } from "./metric-stats.js";
import {
  CHART_ROWS,
  type FileState,
  keyOfMetric,
  keyOfPath,
  MAX_ENTRIES,
  mergeTransfers,
  type ProcessTotals,
  SUMMARY_ROWS,
} from "./process-totals.js";
import type { SampleStats } from "./sample-stats.js";
import { type SectionFigures, SectionStats } from "./section-stats.js";
import { Series } from "./series.js";
import { type Serving, servingOf } from "./serving.js";

const [BRIEF_SECONDS, MIN_BRIEF_WORKERS] = [1, 8];

export type State = "finished" | "running" | "killed";

function stateOfUnclosed({ header, cursor, sizeLimit, isRecovered }: FileState): State {
  if (isRecovered) return "killed";
  // The wall clock may have stepped since the process began.
  const ages = [Date.now() / 1000 - header.startUnixSeconds];
  if (header.clock && header.host === hostname())
    ages.push(Number(process.hrtime.bigint()) / 1e9 - header.clock.startSeconds);
  const silence = Math.min(...ages.map((age) => Math.abs(age - cursor.lastSeconds)));
  const allowed = SILENCE_SECONDS + header.intervalSeconds + (sizeLimit?.nextSeconds ?? 0);
  return (silence < allowed ? isAlive(header) : isStopped(header)) ? "running" : "killed";
}

const describeSizeLimit = (label: string, { limitBytes, sinceSeconds }: FieldsOf<"sizeLimit">) =>
  `The file of ${label} neared its limit of ${formatBytes(limitBytes)} after ${formatSeconds(sinceSeconds)}. From then on sections and requests are kept as totals, samples are merged, metrics are thinned and stacks are left out. run --max-size, or the option maxRunBytes, sets the limit.`;

/** Each of a process's profilers records its failure. The innermost section is the most exact. */
function mergeFailures(failures: FieldsOf<"failure">[]): FieldsOf<"failure"> | null {
  const depthOf = ({ place }: FieldsOf<"failure">) => place.path?.split("/").length ?? 0;
  const [deepest] = failures.toReversed().sort((a, b) => depthOf(b) - depthOf(a));
  if (!deepest) return null;
  const { code, message, site } = failures.find((each) => each.message) ?? deepest;
  const [repeat] = [deepest, ...failures].flatMap(({ place }) => place.repeat ?? []);
  const [step] = [deepest, ...failures].flatMap(({ place }) => place.step ?? []);
  return { code, message, site, place: { ...deepest.place, repeat, step } };
}

/** Time in nested sections counts for each, so of two that saw the same work the finer wins. */
const tracedSeconds = ({ kernels }: FileState) =>
  (kernels?.sections ?? []).reduce((sum, { path, busySeconds }) => sum + (path === null ? 0.5 : 1) * busySeconds, 0);

/** Traced totals are written only now and then, so a kill loses the latest. */
function upToLastRecord(data: KernelData, seconds: number, isCut: boolean | undefined): KernelData {
  if (!isCut) return data;
  const error = sentences(
    data.error,
    `The process was cut short, and its last traced totals are from ${formatSeconds(seconds)} in.`,
  );
  return data.total?.launches ? { ...data, error } : untraced(error);
}

/** A file that has not grown for longer than this is no longer being written. */
export const longestPauseOf = ({ intervalSeconds }: Header) => 2 + intervalSeconds;

function briefWorkersOf(files: FileState[]): number {
  const lastStart = files.reduce((latest, { offsetSeconds }) => Math.max(latest, offsetSeconds), 0);
  const workers = groupBy(
    files.filter(({ header }) => header.thread),
    ({ header }) => header.thread,
  );
  // The workers of a pool are all there when the last one starts, however short the run.
  const wasBrief = ({ cursor: { lastSeconds }, offsetSeconds }: FileState) =>
    lastSeconds < BRIEF_SECONDS && offsetSeconds + lastSeconds + BRIEF_SECONDS < lastStart;
  const isMany = workers.filter((ofThread) => ofThread.every(wasBrief)).length >= MIN_BRIEF_WORKERS;
  return isMany ? workers.filter((each) => each.every(({ cursor }) => cursor.lastSeconds < BRIEF_SECONDS)).length : 0;
}

const countCollections = ({ collections }: FileState) => collections?.levels.rows.length ?? -1;

export class ProcessModel {
  readonly header: Header;
  /** On the run's clock. */
  start = Infinity;
  end = 0;
  state: State = "finished";
  framework: FrameworkInfo | null;
  gpuError: string | null;
  tensorCaveat: string | null = null;
  #hostCaveat: string | null = null;
  #endedChildPeakBytes = 0;
  /** Of the framework's own allocator. Null where it could not be read. */
  allocator: { peakBytes: number; limitBytes: number } | null = null;
  /** Its own id, and those of the descendants that it has named. */
  readonly pids: number[];
  /** Without those that a profiler has turned away from. */
  readonly cards: CardStats[];
  readonly samples: SampleStats;
  /** By `keyOfPath`, in the order in which they first came. */
  readonly sections = new Map<string, SectionStats>();
  readonly leaks: RecordedLeak[];
  /** Of each profiler that has sampled stacks. `thread` is 0 for the main one; `repeats` is of its most repeated section. */
  readonly stacks: { thread: number; times: StackTimes; repeats: number }[];
  readonly serving: Serving;
  readonly language: Language;
  readonly transfers: RecordedTransfer[];
  /** By thread, of its profiler that has most. */
  readonly collections: { thread: number; collections: Collections }[];
  /** Every profiler of a process traces all its launches, so this is the file of the one that saw most. */
  readonly kernelFile: FileState | undefined;
  readonly kernelData: KernelData | null;
  readonly kernels: KernelProfile | null;
  /** How it ended, where it could still say that. */
  readonly failure: FieldsOf<"failure"> | null;
  /** Where it failed or was killed. */
  lastPlace: RecordedPlace | null = null;
  /** Of a killed process: the last full collection of its main thread. */
  lastHeap: Pick<HeapLevels, "keptBytes" | "wasLastResort"> | null = null;
  lastTensorBytes: number | null = null;
  /** 0 where they are few. */
  readonly briefWorkers: number;
  readonly warnings: string[] = [];
  #placeSince = -Infinity;
  #allocatorGap = NO_ALLOCATOR;
  /** The last file that has the path. */
  readonly #filesBySection = new Map<SectionStats, FileState>();

  constructor(
    readonly totals: ProcessTotals,
    readonly label: string,
  ) {
    const { files } = totals;
    const { stats, coveredUntil } = totals.samples.result(files.length);
    this.header = (files[0] as FileState).header;
    this.framework = this.header.framework;
    this.gpuError = this.header.gpuError;
    this.samples = stats;
    this.cards = stats.cards.filter(({ index }) => files.some(({ cardIndexes }) => cardIndexes.includes(index)));
    this.pids = [this.header.pid, ...files.flatMap(({ status }) => status?.descendants ?? [])];
    // The automatic profiler follows the same tensors as the job's own, under other paths.
    const withLeaks = files.filter(({ status }) => status?.leaks.length);
    const ofJob = withLeaks.filter(({ header }) => !header.automatic);
    this.leaks = (ofJob.length > 0 ? ofJob : withLeaks).flatMap(({ status }) => status?.leaks ?? []);
    const repeatsIn = ({ sections }: FileState) =>
      [...sections.values()].reduce((most, section) => Math.max(most, section?.count ?? 0), 0);
    this.stacks = files.flatMap((file) => {
      const times = file.stacks?.times.stretches.length ? file.stacks.times : file.olderStacks?.times;
      return times ? { thread: file.header.thread ?? 0, times, repeats: repeatsIn(file) } : [];
    });
    this.warnings.push(...new Set(files.flatMap(({ stacks }) => stacks?.error ?? [])));
    this.transfers = mergeTransfers(files.flatMap(({ status }) => status?.transfers ?? []));
    this.serving = servingOf(files);
    this.language = languageOf(files);
    this.warnings.push(...this.serving.gaps, ...this.language.gaps);
    this.collections = groupBy(files, ({ header }) => header.thread ?? 0).flatMap((ofThread) => {
      const { collections, header } = ofThread.toSorted((a, b) => countCollections(b) - countCollections(a))[0] ?? {};
      return collections ? { thread: header?.thread ?? 0, collections } : [];
    });
    [this.kernelFile] = files.filter(({ kernels }) => kernels).sort((a, b) => tracedSeconds(b) - tracedSeconds(a));
    const { kernels, kernelNames } = this.kernelFile ?? {};
    const isCut = this.kernelFile && !this.kernelFile.isClosed && stateOfUnclosed(this.kernelFile) === "killed";
    this.kernelData = kernels && kernelNames ? upToLastRecord(kernelNames.dataOf(kernels), kernels.t, isCut) : null;
    this.kernels = this.kernelData && kernelProfileOf(this.kernelData);
    const whyUntraced =
      this.kernels?.error &&
      `Kernels were not${this.kernels.total.launches === null ? "" : " all"} traced. ${this.kernels.error}`;
    this.warnings.push(
      ...[whyUntraced, this.kernels && describeRecords(this.kernels)].flatMap((remark) => remark || []),
    );
    this.failure = mergeFailures(files.flatMap(({ failure }) => failure ?? []));
    this.lastPlace = this.failure?.place ?? null;
    this.warnings.push(...totals.notes);
    for (const label of totals.pendingOps)
      this.warnings.push(
        `--ops has no table for ${label} so far, and a kill loses it. Run the model twice or more, then wait 2 s.`,
      );
    const hasMainThread = files.some(({ header }) => !header.thread);
    for (const section of totals.sections.values()) section.unfinished = [];
    for (const file of files) {
      this.start = Math.min(this.start, file.offsetSeconds);
      this.end = Math.max(this.end, file.offsetSeconds + file.cursor.lastSeconds);
      // A worker that is terminated, or that ends with its process, cannot close its file.
      const isOver = file.isClosed || (file.header.thread && hasMainThread);
      if (!isOver) this.state = stateOfUnclosed(file);
      this.#takeSections(file, !file.isClosed && this.state === "killed");
      this.#takeStatus(file, coveredUntil[file.index] as number);
      this.warnings.push(...file.cursor.warnings);
      if (file.sizeLimit) this.warnings.push(describeSizeLimit(label, file.sizeLimit));
      if (file.droppedSections > 0)
        this.warnings.push(
          `${formatCount(file.droppedSections)} sections came too fast to be recorded, and are in no figure here.`,
        );
    }
    const lacksEnd = ({ isClosed, isRecovered, header }: FileState) => !isClosed && !header.thread && !isRecovered;
    if (
      this.state === "killed" &&
      files.some(lacksEnd) &&
      this.serving.models.length + this.serving.requests.length > 0
    )
      this.warnings.push(
        "The process was cut short, so its last requests and model runs are not counted: those of half a second, or more in a long run.",
      );
    this.briefWorkers = briefWorkersOf(files);
    if (this.briefWorkers > 0)
      this.warnings.push(
        `${formatCount(this.briefWorkers)} worker threads each lived for less than ${BRIEF_SECONDS} s. Profiling adds time and memory to the start of each, so the job ran slower than it does alone. A pool of workers avoids that.`,
      );
  }

  get isLauncher(): boolean {
    return this.header.role === "launcher";
  }

  get seconds(): number {
    return this.end - this.start;
  }

  get hostMemoryPeak(): Figure {
    const { hostMemory } = this.samples.host;
    const sampled =
      hostMemory.peak === 0
        ? unavailable("It ended before its memory was read.")
        : doubt(hostMemory.peakFigure(REASONS.silent), this.#hostCaveat);
    return withEndedChildren(sampled, this.#endedChildPeakBytes);
  }

  /** Without an automatic series of a metric that the job logs itself. */
  get metrics(): MetricStats[] {
    const { metrics } = this.totals;
    return [...metrics.values()].filter(
      (each) => (metrics.get(keyOfMetric(each.name, each.phase, false)) ?? each) === each,
    );
  }

  /** `names` are section paths and metrics. One that it does not have needs no chart. */
  hasChartsOf(names: string[]): boolean {
    const named = [
      ...[...this.totals.sections.values()].filter(({ path, count }) => count > 0 && names.includes(path)),
      ...this.metrics.filter(({ name }) => names.includes(name)),
    ];
    return this.totals.isCharted && named.every(({ series }) => series.capacity === CHART_ROWS);
  }

  whyMissing(channel: HostChannel | GpuChannel, card = this.cards[0]): string {
    if (channel === "tensors") return NO_FRAMEWORK;
    if (channel === "hostMemory" || channel === "cpu") return REASONS.silent;
    if (!card) return this.gpuError ?? REASONS.silent;
    return card.gaps[channel] ?? (channel === "allocated" ? POOL_UNUSED : REASONS.silent);
  }

  /** As its profiler last had them. */
  conditionsOf(cards: CardStats[]): Conditions<RecordedGpu> {
    return {
      devices: cards.map(({ gpu }) => gpu),
      gpuError: this.gpuError,
      samplerError: null,
      gaps: {
        host: { tensors: NO_FRAMEWORK, allocator: this.#allocatorGap, allocatorLimit: this.#allocatorGap },
        gpus: cards.map((card) => ({ ...card.gaps, allocated: this.whyMissing("allocated", card) })),
      },
      tensorCaveat: this.tensorCaveat,
      tensorsOnGpu: this.framework?.onGpu ?? false,
    };
  }

  limitsOf(thread: number): FieldsOf<"limits"> | undefined {
    return this.totals.files.find(({ header, limits }) => limits && (header.thread ?? 0) === thread)?.limits;
  }

  /** Of the thread that has the section. */
  loadOf(section: SectionStats): LoadHistory | undefined {
    return this.#filesBySection.get(section)?.load;
  }

  figuresOf(section: SectionStats): SectionFigures {
    // A GPU whose driver opened after the last of these sections is listed too, with no figures.
    const indexes = new Set([...section.cardIndexes, ...(this.#filesBySection.get(section)?.cardIndexes ?? [])]);
    const figures = section.figures(
      this.conditionsOf([...indexes].map((each) => this.samples.cards[each] as CardStats)),
    );
    // The first releases counted a shared page once in their samples, and for each process in their sections.
    const { hostMemoryPeakBytes: own } = figures;
    const ceiling = (own.reason === REASONS.summed && this.hostMemoryPeak.value) || Infinity;
    return { ...figures, hostMemoryPeakBytes: mapFigure(own, (bytes) => Math.min(bytes, ceiling)) };
  }

  #takeSections(file: FileState, isKilled: boolean): void {
    const { cursor, sections, offsetSeconds } = file;
    for (const section of sections.values()) {
      if (!section) continue;
      this.sections.set(keyOfPath(section.names), section);
      this.#filesBySection.set(section, file);
    }
    const last = openAtDeath(file, cursor, isKilled);
    for (const { pathId, names, start } of last.open) {
      const section = sections.get(pathId) ?? this.#sectionNamed(names);
      const until = file.header.thread ? offsetSeconds + cursor.lastSeconds : null;
      section?.unfinished.push({ start: start + offsetSeconds, until });
      this.end = Math.max(this.end, start + offsetSeconds);
    }
    if (isKilled && !this.failure) this.#takeDeath(file, last);
  }

  /** Of a process's profilers, the one whose open section began last knows best where it was. */
  #takeDeath({ header, offsetSeconds, collections }: FileState, { open, state }: ReturnType<typeof openAtDeath>): void {
    const keptBytes = collections?.levels.rows.at(-1)?.max(HEAP);
    if (!header.thread)
      this.lastHeap = state?.heap ?? this.lastHeap ?? (keptBytes ? { keptBytes, wasLastResort: 0 } : null);
    const newest = open.at(-1);
    const since = newest ? newest.start + offsetSeconds : -Infinity;
    if (since < this.#placeSince || (!newest && !state)) return;
    this.#placeSince = since;
    const step = open.findLast(({ names }) => isStepName(names.at(-1) as string));
    this.lastPlace = {
      path: newest?.names.join("/") ?? null,
      relation: state?.open ? "in" : "lastSeenIn",
      repeat: step?.repeat ? { path: step.names.join("/"), count: step.repeat } : this.lastPlace?.repeat,
      step: state?.step ?? this.lastPlace?.step,
    };
  }

  /** For an open section whose `path` record is lost. */
  #sectionNamed(names: string[]): SectionStats | undefined {
    const key = keyOfPath(names);
    if (!this.sections.has(key) && this.sections.size < MAX_ENTRIES)
      this.sections.set(key, this.totals.sections.get(key) ?? new SectionStats(names, new Series(SUMMARY_ROWS)));
    return this.sections.get(key);
  }

  /** `coveredUntil` is when the samples of the files before this one end. */
  #takeStatus({ status, cardIndexes, isClosed, offsetSeconds, cursor }: FileState, coveredUntil: number): void {
    if (!status) return;
    const hasOwnTotals = isClosed && offsetSeconds + cursor.lastSeconds / 2 > coveredUntil;
    this.framework = status.framework ?? this.framework;
    this.gpuError = status.gpuError;
    this.lastTensorBytes = status.tensorBytes ?? this.lastTensorBytes;
    this.tensorCaveat ??= status.tensorCaveat;
    this.#hostCaveat ??= status.hostCaveat ?? null;
    this.#endedChildPeakBytes = Math.max(this.#endedChildPeakBytes, status.endedChildPeakBytes ?? 0);
    const { peakBytes = null, limitBytes, gap } = status.allocator ?? {};
    if (gap) this.#allocatorGap = gap;
    if (peakBytes !== null && limitBytes)
      this.allocator = { peakBytes: Math.max(peakBytes, this.allocator?.peakBytes ?? 0), limitBytes };
    for (const remark of [status.gpuAdvice, status.stacksError]) if (remark) this.warnings.push(remark);
    status.gpus.forEach((gpu, index) => {
      const card = this.samples.cards[cardIndexes[index] ?? -1];
      if (!card) return;
      card.gaps = gpu.gaps;
      if (gpu.others) card.others = [...(card.others ?? []), ...gpu.others];
      if (hasOwnTotals) card.noteEnd(gpu, status.t);
    });
  }
}
