// The samples of one process, which may have several profilers and so several files.
import type { HostChannel } from "../../figures/catalogue.js";
import { MAX_GPUS } from "../../figures/reading.js";
import type { GpuStatus, RecordedGpu } from "../../format/records.js";
import { SAMPLE_LAYOUT } from "../../format/value-layout.js";
import { CardStats, copyLevels, Level } from "./card-stats.js";
import type { MemoryValues } from "./host-memory.js";
import type { Series } from "./series.js";

const { host: SAMPLE_HOST, gpu: SAMPLE_GPU } = SAMPLE_LAYOUT.values;
const MAX_WAITING_SAMPLES = 1000;

export interface Sample {
  /** On the run's clock. */
  start: number;
  seconds: number;
  values: (number | null)[];
  /** As `MEMORY_CHANNELS` has them. */
  memory: MemoryValues;
  /** For each GPU in `values`, its index in the process's cards. */
  cardIndexes: number[];
}

/** A status has more to say of a GPU than what it is. */
function identityOf(gpu: RecordedGpu & Partial<GpuStatus>): RecordedGpu {
  const { energyJoules: _energy, gaps: _gaps, others: _others, ...identity } = gpu;
  return identity;
}

export class SampleStats {
  seconds = 0;
  /** When the latest sample ends. */
  end = -Infinity;
  host = Object.fromEntries(SAMPLE_HOST.map((name) => [name, new Level()])) as Record<HostChannel, Level>;
  cards: CardStats[] = [];
  /** Of the sample with the most resident memory, and of the last that has any. */
  peakMemory: MemoryValues | null = null;
  lastMemory: MemoryValues | null = null;

  /** The channels of `series` are the host's values, then those of each of `cards`. */
  constructor(
    readonly series: Series,
    readonly memory: Series,
  ) {}

  /** Adds the GPUs that are new. */
  cardIndexesOf(gpus: RecordedGpu[]): number[] {
    return gpus.slice(0, MAX_GPUS).map((gpu) => {
      const known = this.cards.findIndex((card) => card.gpu.uuid === gpu.uuid);
      return known >= 0 || this.cards.length === MAX_GPUS
        ? Math.max(known, 0)
        : this.cards.push(new CardStats(identityOf(gpu), this.cards.length)) - 1;
    });
  }

  add({ start, seconds, values, memory, cardIndexes }: Sample): void {
    const firstOf = (card: number) => SAMPLE_HOST.length + card * SAMPLE_GPU.length;
    const inOrder = values.length <= firstOf(cardIndexes.length) && cardIndexes.every((card, index) => card === index);
    const channels = inOrder ? values : values.slice(0, SAMPLE_HOST.length);
    SAMPLE_HOST.forEach((name, index) => {
      this.host[name].add(values[index], seconds);
    });
    cardIndexes.forEach((card, index) => {
      this.cards[card]?.add(values, firstOf(index), seconds);
      for (let i = 0; !inOrder && i < SAMPLE_GPU.length; i++)
        channels[firstOf(card) + i] = values[firstOf(index) + i] ?? null;
    });
    this.series.add(start, start + seconds, channels);
    this.memory.add(start, start + seconds, memory);
    if (memory[0]) this.lastMemory = memory;
    if ((memory[0] ?? 0) > (this.peakMemory?.[0] ?? 0)) this.peakMemory = memory;
    this.seconds += seconds;
    this.end = Math.max(this.end, start + seconds);
  }

  copy(): SampleStats {
    const { seconds, end, host, cards, peakMemory, lastMemory } = this;
    return Object.assign(new SampleStats(this.series.copy(), this.memory.copy()), {
      peakMemory,
      lastMemory,
      seconds,
      end,
      host: copyLevels(host),
      cards: cards.map((card) => card.copy()),
    });
  }
}

const isAfter = (time: number, { start, seconds }: Sample) => start + seconds / 2 > time;

/**
 * Two profilers of one process sample the same things, so a file's samples count only past the end of those in the files
 * before it. Those files may still grow, so the samples of later files wait, and only `result` adds them, to a copy.
 */
export class SampleMerger {
  /** For each file up to the one whose samples are added at once: when the samples of the files before it end. */
  #coveredUntil = [-Infinity];
  #waiting: { file: number; sample: Sample }[] = [];

  constructor(readonly stats: SampleStats) {}

  /** False where it comes too late, since samples of a later file have been added for good. */
  add(file: number, sample: Sample): boolean {
    if (file < this.#currentFile) return false;
    if (file === this.#currentFile) this.#addUnlessCovered(sample);
    else if (isAfter(this.stats.end, sample)) this.#waiting.push({ file, sample });
    if (this.#waiting.length > MAX_WAITING_SAMPLES) {
      this.#waiting = this.#waiting.filter((each) => isAfter(this.stats.end, each.sample));
      // A file that is this far behind has stopped.
      while (this.#waiting.length > MAX_WAITING_SAMPLES / 2) this.#goToNextFile();
    }
    return true;
  }

  /** As if no file grew any more. */
  result(fileCount: number): { stats: SampleStats; coveredUntil: number[] } {
    const copy = new SampleMerger(this.stats.copy());
    copy.#coveredUntil = [...this.#coveredUntil];
    copy.#waiting = this.#waiting;
    while (copy.#coveredUntil.length < fileCount) copy.#goToNextFile();
    return { stats: copy.stats, coveredUntil: copy.#coveredUntil };
  }

  get #currentFile(): number {
    return this.#coveredUntil.length - 1;
  }

  #addUnlessCovered(sample: Sample): void {
    if (isAfter(this.#coveredUntil.at(-1) as number, sample)) this.stats.add(sample);
  }

  #goToNextFile(): void {
    this.#coveredUntil.push(this.stats.end);
    for (const { file, sample } of this.#waiting) if (file === this.#currentFile) this.#addUnlessCovered(sample);
    this.#waiting = this.#waiting.filter(({ file }) => file > this.#currentFile);
  }
}
