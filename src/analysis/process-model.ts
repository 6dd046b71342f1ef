// One process as of the last update: its totals, and what follows from where each of its files ends for now.
import { hostname } from "node:os";
import type { FrameworkInfo } from "../adapters/framework.js";
import { formatCount } from "../base/units.js";
import { REASONS } from "../profiler/summary.js";
import type { Header, RecordedLeak } from "../run/records.js";
import type { CardStats } from "./card-stats.js";
import { type FileState, keyOfPath, MAX_ENTRIES, type ProcessTotals, SUMMARY_ROWS } from "./process-totals.js";
import type { SampleStats } from "./sample-stats.js";
import { SectionStats } from "./section-stats.js";
import { Series } from "./series.js";

// A live process writes a sample at least this often, or once an interval.
const SILENCE_SECONDS = 5;

export type State = "finished" | "running" | "killed";

function isAlive({ host, pid }: Header): boolean {
  try {
    return host !== hostname() || (pid > 0 && process.kill(pid, 0));
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}

function stateOfUnclosed({ header, cursor }: FileState): State {
  const silence = Date.now() / 1000 - header.startUnixSeconds - cursor.lastSeconds;
  return Math.abs(silence) < SILENCE_SECONDS + header.intervalSeconds && isAlive(header) ? "running" : "killed";
}

export class ProcessModel {
  readonly header: Header;
  /** On the run's clock. */
  start = Infinity;
  end = 0;
  state: State = "finished";
  framework: FrameworkInfo | null;
  gpuError: string | null;
  tensorCaveat: string | null = null;
  readonly samples: SampleStats;
  /** By `keyOfPath`, in the order in which they first came. */
  readonly sections = new Map<string, SectionStats>();
  readonly leaks: RecordedLeak[] = [];
  readonly warnings: string[] = [];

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
    for (const section of totals.sections.values()) section.unfinished = [];
    for (const file of files) {
      this.start = Math.min(this.start, file.offsetSeconds);
      this.end = Math.max(this.end, file.offsetSeconds + file.cursor.lastSeconds);
      if (!file.isClosed) this.state = stateOfUnclosed(file);
      this.#takeSections(file);
      this.#takeStatus(file, coveredUntil[file.index] as number);
      this.warnings.push(...file.cursor.warnings);
      if (file.droppedSections > 0)
        this.warnings.push(
          `${formatCount(file.droppedSections)} sections came too fast to be recorded, and are in no figure here.`,
        );
    }
  }

  get isLauncher(): boolean {
    return this.header.role === "launcher";
  }

  get seconds(): number {
    return this.end - this.start;
  }

  get cards(): CardStats[] {
    return this.samples.cards;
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

  #takeSections({ cursor, sections, offsetSeconds }: FileState): void {
    for (const section of sections.values()) if (section) this.sections.set(keyOfPath(section.names), section);
    for (const [pathId, start] of cursor.open) {
      const section = sections.get(pathId) ?? this.#sectionNamed(cursor.namesOf(pathId));
      section?.unfinished.push(start + offsetSeconds);
    }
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
    this.tensorCaveat ??= status.tensorCaveat;
    for (const leak of status.leaks) this.leaks.push(leak);
    status.gpus.forEach((gpu, index) => {
      const card = this.cards[cardIndexes[index] ?? -1];
      if (card) card.gaps = gpu.gaps;
      if (hasOwnTotals) card?.noteEnd(gpu, status.t);
    });
  }
}
