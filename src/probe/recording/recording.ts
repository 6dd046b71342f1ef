// What a profiler writes to its run file, beside the samples and sections that the addon writes.

import { dirname } from "node:path";
import { every, nowMs } from "../../base/clock.js";
import { undoAll } from "../../base/intercept.js";
import { Listeners, type Undo } from "../../base/listeners.js";
import { threads } from "../../base/package-files.js";
import type { GpuInfo, Summary } from "../../figures/summary.js";
import { decodeHeap, HEAP_CELL_COUNT, type HeapLevels } from "../../format/heap-cells.js";
import type { FieldsOf, RecordType, Status } from "../../format/records.js";
import { frameworks } from "../adapters/frameworks.js";
import type { WriterHandle } from "../addon/stack-types.js";
import type { Sampling } from "../sampling/sampling.js";
import type { Nesting } from "../sections/nesting.js";
import type { Paths } from "../sections/paths.js";
import type { Sections } from "../sections/sections.js";
import { threadTurns } from "../sections/thread-edges.js";
import { FailureRecords } from "./failure-records.js";
import { LastStateFile } from "./last-state-file.js";
import { readLimits } from "./limits.js";
import { addRecorder, jobsRecorders, type Recorder } from "./recorders.js";
import type { RunFile } from "./run-file.js";
import { SizeLimit } from "./size-limit.js";
import { statusOf } from "./status-record.js";
import { readThreadLoad } from "./thread-load.js";
import { Whereabouts } from "./whereabouts.js";

// The status is what a killed job leaves of its leaks and totals. It is written ever less often.
const MIN_STATUS_SECONDS = 0.5;
const MAX_STATUS_SECONDS = 60;
const STATUS_PERIOD_SHARE = 0.1;
const STATUS_PERIOD_PER_COST = 1000;
const INSPECTION_MS = 500;
const MIN_LOAD_MS = 100;
const LOAD_PERIOD_SHARE = 0.02;
const LOAD_PERIOD_PER_COST = 500;
const MAX_REMEMBERED_METRICS = 10_000;

const DELETED = "The run's folder was deleted as the job ran. A process that was killed after that has left no record.";

/** Null where none is left. */
function withoutLogged(values: Record<string, number>, phase: string, recorders: readonly Recorder[]) {
  const entries = Object.entries(values).filter(([name]) => !recorders.some((each) => each.hasLogged(phase, name)));
  return entries.length > 0 ? Object.fromEntries(entries) : null;
}

export type NoteCall = (startMs: number, endMs: number, waitMs: number | null, isFailed: boolean) => void;

export interface RecordedParts {
  sampling: Sampling;
  paths: Paths;
  nesting: Nesting;
  sections: Sections;
}

export class Recording implements Recorder {
  /** Features add what they know to each status, given the summary of the run so far. */
  readonly writingStatus = new Listeners<[Status, Summary]>();
  /** The last chance to record. */
  readonly closing = new Listeners();
  readonly whereabouts: Whereabouts;
  readonly #failures: FailureRecords | null;
  readonly #limit: SizeLimit;
  readonly #heapCells: Float64Array;
  readonly #undos: Undo[] = [];
  /** The names of metrics, by phase. */
  readonly #logged = new Map<string, Set<string>>();
  #devices: GpuInfo[];
  #calleeCount = 0;
  #statusDueMs = 0;
  #loadDueMs = 0;
  #inspectionDueMs = 0;

  constructor(
    private readonly file: RunFile,
    private readonly parts: RecordedParts,
    readonly isAutomatic: boolean,
    readonly hasOwnFolder: boolean,
    maxBytes: number,
  ) {
    const { sampling, paths } = parts;
    this.#limit = new SizeLimit(file, maxBytes, parts.sections, () => sampling.sampler.flushRecords());
    this.#devices = sampling.conditions.devices;
    file.appender.beforeClose = (exitCode) => this.#finish(exitCode);
    // A worker with no framework has no sections, and may well be terminated.
    const hasState = !file.isLaunchers && (threads().isMainThread || frameworks.describe());
    const lastState = hasState ? LastStateFile.create(file) : null;
    file.appender.follow(sampling.sampler.id, file.origin);
    this.whereabouts = new Whereabouts(parts.sections, lastState, file.clockLeadSeconds);
    this.#failures = file.isLaunchers ? null : new FailureRecords(file, this.whereabouts);
    this.#heapCells = lastState?.heapCells ?? new Float64Array(HEAP_CELL_COUNT);
    sampling.sampler.publishHeapTo(this.#heapCells);
    file.write("limits", readLimits(decodeHeap(this.#heapCells)?.limitBytes));
    // A job that dies at once must keep its header, and the limit that tells of a full heap.
    file.appender.flush();
    this.#undos.push(
      paths.added.add(({ id, parent, name }) =>
        file.write("path", { id, parent: parent?.parent ? parent.id : null, name }),
      ),
      // A reader takes what precedes a status for the old GPUs', and what follows for the new ones'.
      sampling.link.replacing.add(() => this.#flush()),
      threadTurns.add(() => this.#tick()),
      sampling.changed.add(() => this.#noteChange()),
      every(1000, () => this.#tick()),
      addRecorder(this),
    );
  }

  /** It follows a folder that has been moved, as of the closing. */
  get folder(): string {
    return dirname(this.file.appender.path);
  }

  /** Null where V8 does not tell. */
  readHeap(): HeapLevels | null {
    this.parts.sampling.sampler.readHeap();
    return decodeHeap(this.#heapCells);
  }

  /** For the records that the addon puts together. */
  get writer(): WriterHandle | null {
    return this.file.appender.writer;
  }

  /** Has the status written at the next tick, for a finding that a kill must not lose. */
  hurry(): void {
    this.#statusDueMs = 0;
    this.parts.sections.hurryTurn();
  }

  /** On the file's clock. */
  get seconds(): number {
    return this.file.seconds;
  }

  write<T extends RecordType>(type: T, fields: FieldsOf<T>): void {
    this.#limit.write(type, fields);
  }

  /** Names a route, or the loads or runs of a model. What it returns records one call, of times by `nowMs`. */
  addCallee(fields: Omit<FieldsOf<"callee">, "id">): NoteCall {
    const id = this.#calleeCount++;
    const [{ sampler }, { clockLeadSeconds }] = [this.parts.sampling, this.file];
    this.write("callee", { id, ...fields });
    return (startMs, endMs, waitMs, isFailed) => {
      const [{ callSums }, seconds] = [this.#limit, (endMs - startMs) / 1000];
      const waitSeconds = waitMs === null ? null : waitMs / 1000;
      if (callSums) callSums.add(id, seconds, waitSeconds, isFailed);
      else sampler.noteCall(id, startMs / 1000 + clockLeadSeconds, seconds, waitSeconds ?? Number.NaN, isFailed);
    };
  }

  /** The automatic profiler leaves out the metrics that the job logs itself. */
  writeMetrics(values: Record<string, number>, phase: string, step: number | undefined): void {
    if (step !== undefined && phase === "train") this.whereabouts.noteStep(step);
    if (this.isAutomatic) {
      const own = jobsRecorders();
      const unlogged = own.length > 0 ? withoutLogged(values, phase, own) : values;
      if (unlogged) this.write("metrics", { phase, step, values: unlogged });
      return;
    }
    const logged = this.#logged.get(phase) ?? new Set();
    this.#logged.set(phase, logged);
    for (const name in values) if (logged.size < MAX_REMEMBERED_METRICS) logged.add(name);
    this.write("metrics", { phase, step, values });
  }

  hasLogged(phase: string, metric: string): boolean {
    return this.#logged.get(phase)?.has(metric) ?? false;
  }

  innermost(): ReturnType<Recorder["innermost"]> {
    const innermost = this.parts.nesting.innermost();
    const section = innermost?.isRecorded === false ? innermost.parent : innermost;
    return section && { section, names: section.path.names };
  }

  countBegun(names: readonly string[]): number {
    return this.parts.paths.find(names)?.begun ?? 0;
  }

  #tick(): void {
    const start = nowMs();
    this.#limit.tick();
    if (start >= this.#inspectionDueMs) {
      this.#inspectionDueMs = start + INSPECTION_MS;
      this.#inspectFile();
    }
    if (start >= this.#loadDueMs) this.#writeLoad(start);
    if (start < this.#statusDueMs) return;
    this.#writeStatus();
    const period = Math.max(1000 * STATUS_PERIOD_SHARE * this.file.seconds, STATUS_PERIOD_PER_COST * (nowMs() - start));
    this.#statusDueMs = start + Math.min(Math.max(period, 1000 * MIN_STATUS_SECONDS), 1000 * MAX_STATUS_SECONDS);
  }

  close(): void {
    this.file.appender.close();
  }

  #inspectFile(): void {
    if (this.file.appender.inspect() === "deleted" && this.file.isLaunchers) this.write("note", { message: DELETED });
  }

  #flush(): void {
    this.parts.sampling.sampler.flushRecords();
    this.#limit.writeRound();
  }

  #writeLoad(startMs: number): void {
    // Only sections can slow down.
    const load = this.parts.paths.root.children.size > 0 ? readThreadLoad() : null;
    const made = this.parts.sampling.tensors.made;
    if (load) this.write("load", { ...load, tensors: made?.count, tensorBytes: made?.bytes });
    const periodMs = Math.max(1000 * LOAD_PERIOD_SHARE * this.file.seconds, LOAD_PERIOD_PER_COST * (nowMs() - startMs));
    this.#loadDueMs = startMs + Math.min(Math.max(periodMs, MIN_LOAD_MS), 1000 * MAX_STATUS_SECONDS);
  }

  #noteChange(): void {
    this.#inspectFile();
    const { devices } = this.parts.sampling.conditions;
    if (devices === this.#devices) return;
    this.#devices = devices;
    this.#writeStatus();
    this.#limit.writeRound();
  }

  #writeStatus(): void {
    const summary = this.parts.sampling.summarizeRun();
    const status = statusOf(this.parts.sampling, summary);
    this.writingStatus.emit(status, summary);
    this.write("status", status);
  }

  #finish(exitCode: number | undefined): void {
    this.#failures?.close(exitCode);
    this.parts.sampling.sampler.settle(true);
    this.closing.emit();
    this.#writeLoad(nowMs());
    // Before the flush, since it takes the last peaks into the last sample.
    this.#writeStatus();
    undoAll(this.#undos);
    this.#flush();
    this.write("end", {});
    this.whereabouts.stop();
  }
}
