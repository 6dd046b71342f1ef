// What the records of one process add up to so far, in memory that does not grow with the length of the run.

import { numberFromJson } from "../../base/exact-json.js";
import { groupBy } from "../../base/group-by.js";
import { addOpTimes } from "../../figures/op-times.js";
import type {
  FieldsOf,
  Header,
  RecordedFallback,
  RecordedGpu,
  RecordedOp,
  RecordedTransfer,
  RecordOf,
  RunRecord,
} from "../../format/records.js";
import { SectionDecoder } from "../../format/section-values.js";
import { hostSampleIndex } from "../../format/value-layout.js";
import { RecordCursor } from "../files/record-cursor.js";
import type { StoredFile } from "../files/run-folder.js";
import { type GpuOperation, StoredKernels } from "../files/stored-kernels.js";
import { SampledStacks } from "../stacks/sampled-stacks.js";
import { storedSources } from "../stacks/stored-sources.js";
import { StoredStacks } from "../stacks/stored-stacks.js";
import { Collections } from "./collections.js";
import { MEMORY_CHANNELS } from "./host-memory.js";
import { StoredLanguage } from "./language.js";
import { LoadHistory } from "./load-history.js";
import { MetricStats } from "./metric-stats.js";
import { type Sample, SampleMerger, SampleStats } from "./sample-stats.js";
import { SectionStats } from "./section-stats.js";
import { Series } from "./series.js";
import { StoredCalls } from "./stored-calls.js";
import { UsageHistory } from "./usage-history.js";

export const CHART_ROWS = 4096;
const MEMORY_ROWS = 128;
export const SUMMARY_ROWS = 32;
const MAX_CHARTED_PATHS = 32;
const MAX_CHARTED_METRICS = 32;
export const MAX_ENTRIES = 20_000;
const MAX_MESSAGES = 20;
const MAX_OPERATIONS = 50_000;
const MAX_SETTINGS = 1000;
const MAX_TRANSFERS = 200;

export type Setting = FieldsOf<"config">["values"][string];

export const keyOfMetric = (name: string, phase: string, isAutomatic: boolean) => `${isAutomatic} ${phase} ${name}`;
export const keyOfPath = (names: string[]) => names.join("\0");

/** One row for each kind and line, longest first. */
export function mergeTransfers(rows: RecordedTransfer[]): RecordedTransfer[] {
  const merged = groupBy(rows, ({ name, site }) => JSON.stringify([name, site?.file, site?.line])).map((same) => {
    const sum = (key: "calls" | "untracedCalls" | "bytes" | "seconds" | "spanSeconds") =>
      same.reduce((total, row) => total + (row[key] ?? 0), 0);
    const { name, site } = same[0] as RecordedTransfer;
    return {
      name,
      site,
      calls: sum("calls"),
      untracedCalls: sum("untracedCalls"),
      bytes: sum("bytes"),
      seconds: sum("seconds"),
      spanSeconds: sum("spanSeconds"),
    };
  });
  return merged.sort((a, b) => b.seconds - a.seconds).slice(0, MAX_TRANSFERS);
}

/** What is kept apart for each of a process's files. */
export interface FileState {
  readonly index: number;
  readonly path: string;
  readonly header: Header;
  readonly offsetSeconds: number;
  readonly cursor: RecordCursor;
  readonly decoder: SectionDecoder;
  /** By the id of their path. */
  readonly sections: Map<number, SectionStats | undefined>;
  /** For each of the file's GPUs, its index in the process's cards. */
  cardIndexes: number[];
  /** What that was up to each time at which it changed, on the file's clock. */
  readonly earlierCards: { until: number; indexes: number[] }[];
  /** The latest, which replaces those before it. */
  status: RecordOf<"status"> | undefined;
  stacks: SampledStacks | undefined;
  olderStacks: StoredStacks | undefined;
  readonly load: LoadHistory;
  /** For each of `MEMORY_CHANNELS`, its position in a sample's `v`, and in its `x`. */
  readonly memoryAt: [number, number][];
  collections: Collections | undefined;
  readonly kernelNames: StoredKernels;
  kernels: RecordOf<"kernels"> | undefined;
  /** Only of a process that is charted. */
  readonly operations: GpuOperation[];
  serving: FieldsOf<"serving"> | undefined;
  readonly language: StoredLanguage;
  sizeLimit: FieldsOf<"sizeLimit"> | undefined;
  limits: FieldsOf<"limits"> | undefined;
  failure: FieldsOf<"failure"> | undefined;
  workerErrors: RecordOf<"workerErrors"> | undefined;
  /** By the path around them: when the latest of its sections ended. */
  readonly lastEnds: Map<string, number>;
  droppedSections: number;
  readonly calls: StoredCalls;
  isClosed: boolean;
  /** Its process died, and nothing that it had noted is lost. */
  isRecovered: boolean;
}

export function sampleOf(file: FileState, { t, d, v, x }: RecordOf<"sample">, cardIndexes: number[]): Sample {
  const memory = file.memoryAt.map(([inV, inX]) => (inV >= 0 ? v[inV] : inX >= 0 ? x?.[inX] : null) ?? null);
  return { start: t + file.offsetSeconds, seconds: d, values: v, memory, cardIndexes };
}

/**
 * The totals are those of reading each file to its end before the next. Files may grow side by side all the same, as long
 * as they add to different totals. Where they do not, `read` says so, and the process is read anew.
 */
export class ProcessTotals {
  readonly files: FileState[] = [];
  readonly samples: SampleMerger;
  readonly sections = new Map<string, SectionStats>();
  /** By `keyOfMetric`. */
  readonly metrics = new Map<string, MetricStats>();
  readonly ops = new Map<string, RecordedOp & { section: string; timing: string }>();
  /** By the section in which ops were timed. */
  readonly opSections = new Map<string, { wallSeconds: number; transfers: RecordedTransfer[] }>();
  /** The first value of each setting. */
  readonly config = { given: new Map<string, Setting>(), found: new Map<string, Setting>() };
  /** The parameter count of a model, by the section in which its ops were timed. */
  readonly opParameters = new Map<string, number>();
  /** By the section in which ops were timed. */
  readonly fallbacks = new Map<string, RecordedFallback>();
  /** The models whose ops are still to be recorded. */
  readonly pendingOps = new Set<string>();
  readonly notes = new Set<string>();
  /** The last two. */
  censuses: RecordOf<"census">[] = [];
  readonly nonFinite: { seconds: number; message: string }[] = [];
  /** Its outputs were checked for NaN. */
  isGuarded = false;
  /** Only a launcher has any. */
  readonly usage = new UsageHistory();
  exit: FieldsOf<"exit"> | null = null;
  leftRunning: FieldsOf<"leftRunning">["processes"] = [];
  /** The latest. */
  allocationFailure: (FieldsOf<"allocationFailure"> & { seconds: number }) | null = null;
  /** In a pipeline. */
  stage = 0;

  /** By `keyOfMetric`. */
  readonly #threadsByMetric = new Map<string, number>();
  /** For each total, the index of the last file that changed it. */
  readonly #changedBy = new Map<unknown, number>();
  #isInOrder = true;

  /** Only a process that `isCharted` keeps enough rows to draw: of its first paths and metrics, and those `pinned`. */
  constructor(
    readonly isCharted: boolean,
    readonly pinned?: ReadonlySet<string>,
  ) {
    this.samples = new SampleMerger(
      new SampleStats(this.#seriesFor(true), new Series(isCharted ? CHART_ROWS : MEMORY_ROWS)),
    );
  }

  /** Takes in what is new. False where that cannot be added to what was read before, which leaves the totals useless. */
  read(files: StoredFile[]): boolean {
    const isSame = ({ index, header, offsetSeconds }: FileState) =>
      files[index]?.header === header && files[index].offsetSeconds === offsetSeconds;
    if (!this.files.every(isSame)) return false;
    return files.every((stored, index) => {
      const file = this.files[index] ?? this.#addFile(stored);
      for (const record of file.cursor.read(stored.size, stored.lostEnd)) this.#add(file, record);
      return this.#isInOrder && !file.cursor.isOutdated;
    });
  }

  #addFile({ path, header, offsetSeconds }: StoredFile): FileState {
    const file: FileState = {
      index: this.files.length,
      path,
      header,
      offsetSeconds,
      cursor: new RecordCursor(path),
      decoder: new SectionDecoder(header),
      sections: new Map(),
      cardIndexes: [],
      earlierCards: [],
      status: undefined,
      stacks: undefined,
      olderStacks: undefined,
      load: new LoadHistory(),
      memoryAt: MEMORY_CHANNELS.map((name) => [hostSampleIndex(name), header.sampleExtras?.host.indexOf(name) ?? -1]),
      collections: undefined,
      kernelNames: new StoredKernels(),
      kernels: undefined,
      operations: [],
      serving: undefined,
      language: new StoredLanguage(() => this.#seriesFor(true)),
      sizeLimit: undefined,
      limits: undefined,
      failure: undefined,
      workerErrors: undefined,
      lastEnds: new Map(),
      droppedSections: 0,
      calls: new StoredCalls(offsetSeconds),
      isClosed: false,
      isRecovered: false,
    };
    this.files.push(file);
    this.#setCards(file, header.gpus, -Infinity);
    return file;
  }

  #add(file: FileState, record: RunRecord): void {
    const at = record.t + file.offsetSeconds;
    switch (record.type) {
      case "sample":
        this.#isInOrder &&= this.samples.add(file.index, sampleOf(file, record, file.cardIndexes));
        break;
      case "section": {
        const section = this.#change(file, this.#sectionOf(file, record.path));
        if (!section) break;
        section.add(at, record, file.decoder, file.cardIndexes);
        section.noteThread(file.header.thread ?? 0, at, at + record.d);
        const lastEnd = file.lastEnds.get(section.outerKey) ?? -Infinity;
        section.overlapSeconds += Math.min(record.d, Math.max(0, lastEnd - at));
        file.lastEnds.set(section.outerKey, at + record.d);
        break;
      }
      case "totals": {
        const section = this.#change(file, this.#sectionOf(file, record.path));
        section?.add(at - record.overSeconds, record, file.decoder, file.cardIndexes);
        break;
      }
      case "sizeLimit":
        file.sizeLimit = record;
        break;
      case "stacks":
        file.olderStacks ??= new StoredStacks();
        file.olderStacks.add(at, record);
        break;
      case "sampled":
      case "sources":
        file.stacks ??= new SampledStacks(storedSources(file.header).of);
        if (record.type === "sampled") file.stacks.add(at - record.d, at, record);
        else file.stacks.setSources(record.sites);
        break;
      case "load":
        file.load.add(at, record);
        break;
      case "collected":
      case "scavenged":
      case "survivors":
      case "retained":
        file.collections ??= new Collections(storedSources(file.header));
        file.collections.add(at, record);
        break;
      case "kernelName":
        file.kernelNames.addName(record);
        break;
      case "kernels":
        file.kernels = record;
        break;
      case "operations":
        for (const operation of this.isCharted ? file.kernelNames.operationsOf(record) : [])
          if (file.operations.length < MAX_OPERATIONS) file.operations.push(operation);
        break;
      case "config": {
        const settings = this.config[record.found ? "found" : "given"];
        for (const [name, value] of Object.entries(record.values))
          if (!settings.has(name) && settings.size < MAX_SETTINGS) this.#change(file, settings).set(name, value);
        break;
      }
      case "serving":
        file.serving = record;
        break;
      case "languageModels":
        file.language.latest = record;
        break;
      case "tokens":
        file.language.add(at, record);
        break;
      case "callee":
      case "calls":
      case "callSums":
        file.calls.add(record);
        break;
      case "usage":
        this.#change(file, this.usage).add(at, record);
        break;
      case "leftRunning":
        this.leftRunning = record.processes;
        break;
      case "guarded":
        this.isGuarded = true;
        break;
      case "recovered":
        file.isRecovered = true;
        break;
      case "limits":
        file.limits = record;
        break;
      case "failure":
        file.failure = record;
        break;
      case "workerErrors":
        file.workerErrors = record;
        break;
      case "path":
        this.#sectionOf(file, record.id);
        break;
      case "open":
        // The cursor follows these.
        break;
      case "metrics":
        for (const name in record.values) {
          const value = numberFromJson(record.values[name]) as number;
          this.#change(file, this.#metricOf(file, name, record.phase))?.add(at, record.step ?? null, value);
        }
        break;
      case "status":
        file.status = record;
        this.#setCards(file, record.gpus, record.t);
        break;
      case "dropped":
        file.droppedSections += record.sections;
        break;
      case "end":
        file.isClosed = true;
        break;
      default:
        this.#change(file, record.type);
        this.#addEvent(at, record);
    }
  }

  /** Each type of event has a total of its own. */
  #addEvent(
    at: number,
    record: RecordOf<"census" | "ops" | "opsPending" | "finding" | "exit" | "stage" | "note" | "allocationFailure">,
  ): void {
    if (record.type === "census") {
      this.censuses = [...this.censuses.slice(-1), record];
    } else if (record.type === "ops") {
      for (const row of record.rows) this.#addOp(record, row);
      this.#addOpSection(record);
      if (record.fallback && this.fallbacks.size < MAX_ENTRIES) this.fallbacks.set(record.path, record.fallback);
    } else if (record.type === "opsPending") {
      if (!record.isPending) this.pendingOps.delete(record.label);
      else if (this.pendingOps.size < MAX_MESSAGES) this.pendingOps.add(record.label);
    } else if (record.type === "note") {
      if (this.notes.size < MAX_MESSAGES) this.notes.add(record.message);
    } else if (record.type === "stage") {
      this.stage = record.stage;
    } else if (record.type === "exit") {
      this.exit = record;
    } else if (record.type === "allocationFailure") {
      this.allocationFailure = { ...record, seconds: at };
    } else if (record.kind === "nonFinite" && this.nonFinite.length < MAX_MESSAGES) {
      this.nonFinite.push({ seconds: at, message: record.message });
    }
  }

  /** Every change to a total that the files share goes through here. */
  #change<T>(file: FileState, total: T): T {
    if (file.index < (this.#changedBy.get(total) ?? 0)) this.#isInOrder = false;
    else if (file.index > 0 && total !== undefined) this.#changedBy.set(total, file.index);
    return total;
  }

  #seriesFor(isDrawn: boolean): Series {
    return new Series(this.isCharted && isDrawn ? CHART_ROWS : SUMMARY_ROWS);
  }

  #setCards(file: FileState, gpus: RecordedGpu[], until: number): void {
    const { stats } = this.samples;
    const indexes = stats.cardIndexesOf(gpus);
    if (indexes.some((index) => !file.cardIndexes.includes(index))) this.#change(file, stats.cards);
    if (file.cardIndexes.some((index) => !indexes.includes(index))) {
      for (const section of file.sections.values()) this.#change(file, section)?.forgetGpus();
    }
    if (indexes.join() !== file.cardIndexes.join()) file.earlierCards.push({ until, indexes: file.cardIndexes });
    file.cardIndexes = indexes;
  }

  #sectionOf(file: FileState, pathId: number): SectionStats | undefined {
    if (!file.sections.has(pathId) && file.sections.size < MAX_ENTRIES) {
      const sections = this.#change(file, this.sections);
      const names = file.cursor.namesOf(pathId);
      const key = keyOfPath(names);
      const isDrawn = sections.size < MAX_CHARTED_PATHS || Boolean(this.pinned?.has(names.join("/")));
      if (!sections.has(key) && sections.size < MAX_ENTRIES)
        sections.set(key, new SectionStats(names, this.#seriesFor(isDrawn)));
      file.sections.set(pathId, sections.get(key));
    }
    return file.sections.get(pathId);
  }

  /** Threads train models of their own, so a name that another thread logged first gets this one's added. */
  #metricOf(file: FileState, logged: string, phase: string): MetricStats | undefined {
    const { automatic = false, thread = 0 } = file.header;
    const plainKey = keyOfMetric(logged, phase, automatic);
    const isOwn = (this.#threadsByMetric.get(plainKey) ?? thread) === thread;
    const name = isOwn ? logged : `${logged} (${thread > 0 ? `worker ${thread}` : "main thread"})`;
    const key = isOwn ? plainKey : keyOfMetric(name, phase, automatic);
    if (!this.metrics.has(key)) {
      const { size } = this.#change(file, this.metrics);
      const isDrawn = size < MAX_CHARTED_METRICS || name === "loss" || Boolean(this.pinned?.has(name));
      if (size >= MAX_ENTRIES) return undefined;
      this.metrics.set(key, new MetricStats(name, phase, this.#seriesFor(isDrawn)));
      this.#threadsByMetric.set(key, thread);
    }
    return this.metrics.get(key);
  }

  #addOpSection({ path, wallSeconds, transfers = [], parameters }: RecordOf<"ops">): void {
    if (parameters !== undefined && this.opParameters.size < MAX_ENTRIES) this.opParameters.set(path, parameters);
    const known = this.opSections.get(path);
    if (wallSeconds === undefined || (!known && this.opSections.size >= MAX_ENTRIES)) return;
    const all = mergeTransfers([...(known?.transfers ?? []), ...transfers]);
    this.opSections.set(path, { wallSeconds: (known?.wallSeconds ?? 0) + wallSeconds, transfers: all });
  }

  #addOp(
    { path, timing }: RecordOf<"ops">,
    { kernel, layer, phase, calls, seconds, hostSeconds, deviceSeconds, flops, outputBytes, provider }: RecordedOp,
  ): void {
    const key = JSON.stringify([path, kernel, layer, phase, timing, provider]);
    const known = this.ops.get(key);
    if (known) {
      known.calls += calls;
      addOpTimes(known, { seconds, hostSeconds, deviceSeconds });
      known.outputBytes += outputBytes;
      if (flops !== null) known.flops = (known.flops ?? 0) + flops;
    } else if (this.ops.size < MAX_ENTRIES) {
      const op = { section: path, timing, kernel, layer, phase, calls, seconds, flops, outputBytes };
      addOpTimes(op, { seconds: 0, hostSeconds, deviceSeconds });
      this.ops.set(key, provider === undefined ? op : { ...op, provider });
    }
  }
}
