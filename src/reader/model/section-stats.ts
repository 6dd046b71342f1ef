// All the recorded sections of one path.
import type { GPU_FIGURES } from "../../figures/catalogue.js";
import { type Figure, unavailable } from "../../figures/figure.js";
import { firstFigureOf, gpuFigures, hostFigures, type Reading, valueAt } from "../../figures/reading.js";
import { type SectionTotals, sectionTotalsOf } from "../../figures/section-totals.js";
import type { Conditions } from "../../figures/summary.js";
import { type Durations, Totals } from "../../figures/totals.js";
import type { RecordedGpu, RecordOf } from "../../format/records.js";
import type { SectionDecoder } from "../../format/section-values.js";
import type { Series } from "./series.js";

/** The channels of `series`. */
export const [SECONDS, JOULES, HOST_PEAK, TENSOR_PEAK, ALLOCATED_PEAK, CARD_PEAK] = [0, 1, 2, 3, 4, 5];

const ENERGY = gpuFigures.findIndex(({ statistic }) => statistic === "energy");
const positionIn = (figures: { name: string }[]) => (wanted: string) =>
  figures.findIndex(({ name }) => name === wanted);
const HOST_PEAKS = ["hostMemoryPeakBytes", "tensorPeakBytes"].map(positionIn(hostFigures));
const GPU_PEAKS = ["allocatedPeakBytes", "memoryUsedPeakBytes"].map(positionIn(gpuFigures));
const NEVER_ENDED = "It never ended.";
const ONLY_TIMED = "It ended just before its process died, so only its time was kept.";

type Catalogue = typeof GPU_FIGURES;
type ReportKey = {
  [Name in keyof Catalogue]: Catalogue[Name] extends { reportKey: infer Key } ? Key : never;
}[keyof Catalogue];
type Times = keyof Durations | "meanSeconds";

/** As an item of `profiler.sections()`, and with some figures of `gpu` also at the top. Times are null where none ended. */
export interface SectionFigures
  extends Omit<SectionTotals<RecordedGpu>, "kind" | "totalSeconds" | Times>,
    Record<Times, number | null>,
    Record<ReportKey, Figure> {
  /** Open when the record ends, and in none of the other figures. */
  unfinished: number;
  totalSeconds: Figure;
}

/** Of several GPUs: the sum of energy, and the highest of the peaks. */
function channelsOfSection(reading: Reading): (number | null)[] {
  const channels = [reading.seconds, null, ...HOST_PEAKS.map((position) => valueAt(reading, position)), null, null];
  for (let gpu = 0; 2 * firstFigureOf(gpu) < reading.figures.length; gpu++) {
    const energy = valueAt(reading, firstFigureOf(gpu) + ENERGY);
    if (energy !== null) channels[JOULES] = (channels[JOULES] ?? 0) + energy;
    GPU_PEAKS.forEach((position, index) => {
      const peak = valueAt(reading, firstFigureOf(gpu) + position);
      if (peak !== null) channels[ALLOCATED_PEAK + index] = Math.max(channels[ALLOCATED_PEAK + index] ?? 0, peak);
    });
  }
  return channels;
}

/** Totals stand in the series as one merged row. */
export function addToSeries(
  series: Series,
  start: number,
  record: RecordOf<"section" | "totals">,
  reading: Reading,
): void {
  const channels = channelsOfSection(reading);
  if (record.type === "section") {
    series.insert(start, start + reading.seconds, channels);
    return;
  }
  const count = record.counts.reduce((sum, [, each]) => sum + each, 0);
  const row = series.insert(start, start + record.overSeconds, []);
  row.count += count - 1;
  // When the slowest or the fullest of them was is not known.
  const include = (channel: number, min: number, max: number, sum: number) =>
    row.include(channel, min, max, sum, count, start);
  channels.forEach((value, channel) => {
    if (value === null) return;
    if (channel === SECONDS) include(channel, record.minSeconds, record.maxSeconds, value);
    else if (channel === JOULES) include(channel, value / count, value / count, value);
    else include(channel, value, value, value * count);
  });
}

export class SectionStats {
  readonly path: string;
  /** The same for all the sections inside one path. */
  readonly outerKey: string;
  /** For how long they began before the section beside them had ended. */
  overlapSeconds = 0;
  /** Those that are still open, with when a worker's was last seen. `ProcessModel` sets it at each update. */
  unfinished: { start: number; until: number | null }[] = [];
  /** For each GPU in the totals, its index in the process's cards. */
  cardIndexes: number[] = [];
  /** By thread: from its first repeat there to its last. */
  readonly threads = new Map<number, { from: number; to: number }>();
  #hasFigures = false;
  readonly #totals = new Totals();
  readonly #decoders = new Set<SectionDecoder>();

  constructor(
    readonly names: string[],
    readonly series: Series,
  ) {
    this.path = names.join("/");
    this.outerKey = JSON.stringify(names.slice(0, -1));
  }

  get count(): number {
    return this.#totals.count;
  }

  get totalSeconds(): number {
    return this.#totals.seconds;
  }

  durations(): Durations {
    return this.#totals.durations();
  }

  /** `decoder` and `cardIndexes` are those of the record's file. */
  add(start: number, record: RecordOf<"section" | "totals">, decoder: SectionDecoder, cardIndexes: number[]): void {
    const placeOf = (card: number) =>
      this.cardIndexes.includes(card) ? this.cardIndexes.indexOf(card) : this.cardIndexes.push(card) - 1;
    const places = cardIndexes.map(placeOf);
    const reading = decoder.decode(record, places);
    this.#totals.add(reading, record.type === "totals" ? record : undefined);
    this.#decoders.add(decoder);
    this.#hasFigures ||= record.x !== undefined || record.v.some((value) => value !== null);
    addToSeries(this.series, start, record, reading);
  }

  noteThread(thread: number, from: number, to: number): void {
    const known = this.threads.get(thread);
    if (known) known.to = to;
    else this.threads.set(thread, { from, to });
  }

  /** For when its profiler has turned to another card. */
  forgetGpus(): void {
    this.#totals.forgetGpus();
    this.cardIndexes = [];
  }

  /** The devices of `conditions` begin with those of `cardIndexes`. */
  figures(conditions: Conditions<RecordedGpu>): SectionFigures {
    const { count, names, path } = this;
    const isStored = (figure: string) => [...this.#decoders].some((decoder) => decoder.has(figure));
    const whyNotStored = (figure: string) => {
      if (count === 0) return NEVER_ENDED;
      if (!isStored(figure)) return "The release that recorded this run did not store it.";
      // The first release stored no count of samples, and no figure beside those of `v`.
      return this.#hasFigures || !isStored("sampleCount") ? undefined : ONLY_TIMED;
    };
    const place = { path, name: names.at(-1) as string, depth: names.length - 1 };
    const { kind: _, ...totals } = sectionTotalsOf(place, this.#totals, { ...conditions, whyNotStored });
    const onTop = gpuFigures.flatMap(({ name, reportKey }) => (reportKey ? [[reportKey, totals.gpu[name]]] : []));
    const figures = { ...totals, unfinished: this.unfinished.length, ...Object.fromEntries(onTop) };
    if (count > 0) return figures;
    const noTimes = ["meanSeconds", ...Object.keys(this.durations())].map((key) => [key, null]);
    return { ...figures, ...Object.fromEntries(noTimes), totalSeconds: unavailable(NEVER_ENDED) };
  }
}

export const totalSecondsOf = (sections: SectionStats[]) =>
  sections.reduce((sum, { totalSeconds }) => sum + totalSeconds, 0);

/** From their first start to their last end. */
export function extentOf(sections: SectionStats[]): { start: number; end: number } {
  const rows = sections.flatMap(({ series }) => series.thinned(1));
  return {
    start: rows.reduce((first, { start }) => Math.min(first, start), Infinity),
    end: rows.reduce((last, { end }) => Math.max(last, end), 0),
  };
}
