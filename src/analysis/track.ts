// Everything that one process recorded, in memory that does not grow with the length of the run.
import { hostname } from "node:os";
import type { FrameworkInfo } from "../adapters/framework.js";
import { numberFromJson } from "../base/exact-json.js";
import { formatCount } from "../base/units.js";
import { REASONS } from "../profiler/summary.js";
import { SAMPLE_GPU, SAMPLE_HOST } from "../run/format.js";
import { FileProgress, namesOf, readRecords, type StoredFile, type StoredRun } from "../run/reader.js";
import type { Header, RecordedGpu, RecordedLeak, RecordedOp, RunRecord, Status } from "../run/records.js";
import { CardTally, Level } from "./card-tally.js";
import { MetricTally } from "./metric-tally.js";
import { SectionTally } from "./section-tally.js";
import { Series } from "./series.js";

const CHART_ROWS = 4096;
const SUMMARY_ROWS = 32;
export const MAX_CHARTED_PATHS = 32;
const MAX_CHARTED_METRICS = 32;
const MAX_ENTRIES = 20_000;
const MAX_MESSAGES = 20;
const MAX_CARDS = 64;
// A live process writes a sample at least this often, or once an interval.
const SILENCE_SECONDS = 5;

type RecordOf<T> = Extract<RunRecord, { type: T }>;
export type State = "finished" | "running" | "killed";

function isAlive({ host, pid }: Header): boolean {
  try {
    return host !== hostname() || (pid > 0 && process.kill(pid, 0));
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}

export class Track {
  readonly header: Header;
  label = "";
  start = Infinity;
  end = 0;
  state: State = "finished";
  exit: { code: number | null; signal: string | null } | null = null;
  framework: FrameworkInfo | null;
  gpuError: string | null;
  tensorCaveat: string | null = null;
  /** In a pipeline. */
  stage = 0;

  /** The host's values, then those of each of `cards`. */
  readonly samples: Series;
  sampledSeconds = 0;
  readonly host = { cpu: new Level(), hostMemory: new Level(), tensors: new Level() };
  readonly cards: CardTally[] = [];
  readonly sections = new Map<string, SectionTally>();
  readonly metrics = new Map<string, MetricTally>();
  readonly ops = new Map<string, RecordedOp & { section: string; timing: string }>();
  readonly leaks: RecordedLeak[] = [];
  /** The last two. */
  censuses: RecordOf<"census">[] = [];
  readonly nonFinite: { seconds: number; message: string }[] = [];
  #sampledUntil = -Infinity;

  /** Only a track that `isCharted` keeps enough rows to draw. */
  constructor(
    private readonly run: StoredRun,
    files: StoredFile[],
    readonly isCharted: boolean,
  ) {
    this.header = (files[0] as StoredFile).header;
    this.framework = this.header.framework;
    this.gpuError = this.header.gpuError;
    this.samples = new Series(isCharted ? CHART_ROWS : SUMMARY_ROWS);
    for (const file of files) this.#read(file);
  }

  get isLauncher(): boolean {
    return this.header.role === "launcher";
  }

  get seconds(): number {
    return this.end - this.start;
  }

  /** By the name of a sample's value. */
  whyMissing(name: string, card = this.cards[0]): string {
    if (name === "tensors") return REASONS.noFramework;
    if (name === "hostMemory" || name === "cpu") return REASONS.silent;
    if (!card) return this.gpuError ?? REASONS.silent;
    return (
      card.gaps[name] ??
      (name === "allocated"
        ? "CUDA's memory pool is not in use. For TensorFlow, set TF_GPU_ALLOCATOR=cuda_malloc_async."
        : REASONS.silent)
    );
  }

  #read(file: StoredFile): void {
    const { header, offsetSeconds } = file;
    const paths = new Map<number, string[]>();
    const tallies = new Map<number, SectionTally | undefined>();
    const tallyOf = (id: number) => {
      if (!tallies.has(id) && tallies.size < MAX_ENTRIES) tallies.set(id, this.#tallyOf(namesOf(paths, id)));
      return tallies.get(id);
    };
    const coveredUntil = this.#sampledUntil;
    let cards = this.#cardsOf(header.gpus);
    const progress = new FileProgress();
    let status: (Status & { t: number }) | undefined;
    let [isClosed, dropped] = [false, 0];

    for (const record of readRecords(this.run, file, paths)) {
      const at = record.t + offsetSeconds;
      progress.note(record);
      switch (record.type) {
        case "sample":
          // Two profilers of one process sample the same things.
          if (at + record.d / 2 > coveredUntil) this.#addSample(at, record, cards);
          break;
        case "section":
          tallyOf(record.path)?.add(at, record);
          break;
        case "path":
          tallyOf(record.id);
          break;
        case "open":
          break;
        case "status":
          status = record;
          cards = this.#cardsOf(record.gpus);
          break;
        case "dropped":
          dropped += record.sections;
          break;
        case "end":
          isClosed = true;
          break;
        default:
          this.#addEvent(at, record);
      }
    }

    const { last, open } = progress;
    this.start = Math.min(this.start, offsetSeconds);
    this.end = Math.max(this.end, offsetSeconds + last);
    for (const [id, start] of open) tallyOf(id)?.unfinished.push(start + offsetSeconds);
    if (status) this.#takeStatus(status, cards, isClosed && offsetSeconds + last / 2 > coveredUntil);
    if (dropped > 0)
      this.run.warnings.add(
        `${formatCount(dropped)} sections came too fast to be recorded, and are in no figure here.`,
      );
    if (isClosed) return;
    const silence = Date.now() / 1000 - header.startUnixSeconds - last;
    this.state = Math.abs(silence) < SILENCE_SECONDS + header.intervalSeconds && isAlive(header) ? "running" : "killed";
  }

  #tallyOf(names: string[]): SectionTally | undefined {
    const key = names.join("\0");
    const { size } = this.sections;
    if (!this.sections.has(key) && size < MAX_ENTRIES) {
      this.sections.set(
        key,
        new SectionTally(names, this.isCharted && size < MAX_CHARTED_PATHS ? CHART_ROWS : SUMMARY_ROWS),
      );
    }
    return this.sections.get(key);
  }

  /** Their places in `cards`. */
  #cardsOf(gpus: RecordedGpu[]): number[] {
    return gpus.slice(0, MAX_CARDS).map((gpu) => {
      const known = this.cards.findIndex((card) => card.gpu.uuid === gpu.uuid);
      return known >= 0 || this.cards.length === MAX_CARDS
        ? Math.max(known, 0)
        : this.cards.push(new CardTally(gpu)) - 1;
    });
  }

  #addSample(at: number, { d, v }: RecordOf<"sample">, cards: number[]): void {
    const firstOf = (card: number) => SAMPLE_HOST.length + card * SAMPLE_GPU.length;
    const inOrder = v.length <= firstOf(cards.length) && cards.every((card, index) => card === index);
    const values = inOrder ? v : v.slice(0, SAMPLE_HOST.length);
    SAMPLE_HOST.forEach((name, index) => {
      this.host[name].add(v[index], d);
    });
    cards.forEach((card, index) => {
      this.cards[card]?.add(v, firstOf(index), d);
      for (let i = 0; !inOrder && i < SAMPLE_GPU.length; i++) values[firstOf(card) + i] = v[firstOf(index) + i] ?? null;
    });
    this.samples.add(at, at + d, values);
    this.sampledSeconds += d;
    this.#sampledUntil = Math.max(this.#sampledUntil, at + d);
  }

  #takeStatus(status: Status & { t: number }, cards: number[], hasTotals: boolean): void {
    this.framework = status.framework ?? this.framework;
    this.gpuError = status.gpuError;
    this.tensorCaveat ??= status.tensorCaveat;
    for (const leak of status.leaks) this.leaks.push(leak);
    status.gpus.forEach((gpu, index) => {
      const card = this.cards[cards[index] ?? -1];
      if (card) card.gaps = gpu.gaps;
      if (hasTotals) card?.noteEnd(gpu, status.t);
    });
  }

  #addEvent(at: number, record: RecordOf<"metrics" | "census" | "ops" | "finding" | "exit" | "stage">): void {
    if (record.type === "metrics") {
      for (const name in record.values)
        this.#metricOf(name, record.phase)?.add(at, record.step ?? null, numberFromJson(record.values[name]) as number);
    } else if (record.type === "census") {
      this.censuses = [...this.censuses.slice(-1), record];
    } else if (record.type === "ops") {
      for (const row of record.rows) this.#addOp(record, row);
    } else if (record.type === "stage") {
      this.stage = record.stage;
    } else if (record.type === "exit") {
      this.exit = { code: record.code, signal: record.signal };
    } else if (record.kind === "nonFinite" && this.nonFinite.length < MAX_MESSAGES) {
      this.nonFinite.push({ seconds: at, message: record.message });
    }
  }

  #metricOf(name: string, phase: string): MetricTally | undefined {
    const key = `${phase} ${name}`;
    const { size } = this.metrics;
    if (!this.metrics.has(key) && size < MAX_ENTRIES) {
      const isDrawn = this.isCharted && (size < MAX_CHARTED_METRICS || name === "loss");
      this.metrics.set(key, new MetricTally(name, phase, isDrawn ? CHART_ROWS : SUMMARY_ROWS));
    }
    return this.metrics.get(key);
  }

  #addOp(
    { path, timing }: RecordOf<"ops">,
    { kernel, layer, phase, calls, seconds, flops, outputBytes }: RecordedOp,
  ): void {
    const key = JSON.stringify([path, kernel, layer, phase, timing]);
    const known = this.ops.get(key);
    if (known) {
      known.calls += calls;
      known.seconds += seconds;
      known.outputBytes += outputBytes;
      if (flops !== null) known.flops = (known.flops ?? 0) + flops;
    } else if (this.ops.size < MAX_ENTRIES) {
      this.ops.set(key, { section: path, timing, kernel, layer, phase, calls, seconds, flops, outputBytes });
    }
  }
}
