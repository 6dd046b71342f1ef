// All the recorded sections of one path.
import type { GPU_FIGURES } from "../figures/catalogue.js";
import { type Figure, unavailable } from "../figures/figure.js";
import { firstFigureOf, gpuFigures, valueAt } from "../figures/reading.js";
import { type SectionTotals, sectionTotalsOf } from "../figures/section-totals.js";
import type { Conditions } from "../figures/summary.js";
import { type Durations, Totals } from "../figures/totals.js";
import type { RecordedGpu, RecordOf } from "../run/records.js";
import type { SectionDecoder } from "../run/section-values.js";
import type { Row, Series } from "./series.js";

/** The channels of `series`. */
export const [SECONDS, JOULES] = [0, 1];

const ENERGY = gpuFigures.findIndex(({ statistic }) => statistic === "energy");
const NEVER_ENDED = "It never ended.";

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

export class SectionStats {
  readonly path: string;
  /** The same for all the sections inside one path. */
  readonly outerKey: string;
  /** For how long they began before the section beside them had ended. */
  overlapSeconds = 0;
  /** When each that is still open began. `ProcessModel` sets it at each update. */
  unfinished: number[] = [];
  /** For each GPU in the totals, its index in the process's cards. */
  cardIndexes: number[] = [];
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
    const countBefore = this.count;
    this.#totals.add(reading, record.type === "totals" ? record : undefined);
    this.#decoders.add(decoder);
    let joules: number | null = null;
    for (const gpu of places) {
      const energy = valueAt(reading, firstFigureOf(gpu) + ENERGY);
      if (energy !== null) joules = (joules ?? 0) + energy;
    }
    const count = this.count - countBefore;
    const end = start + (record.type === "totals" ? record.overSeconds : reading.seconds);
    const means = [reading.seconds / count, joules && joules / count];
    this.series.add(start, end, means);
    if (count === 1) return;
    // Totals stand in the series as that many repeats of their mean.
    const [row, more] = [this.series.rows.at(-1) as Row, count - 1];
    row.count += more;
    for (const [channel, mean] of means.entries())
      if (mean !== null) row.include(channel, mean, mean, more * mean, more);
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
    const whyNotStored = (figure: string) =>
      count === 0 ? NEVER_ENDED : isStored(figure) ? undefined : "The release that recorded this run did not store it.";
    const place = { path, name: names.at(-1) as string, depth: names.length - 1 };
    const { kind: _, ...totals } = sectionTotalsOf(place, this.#totals, { ...conditions, whyNotStored });
    const onTop = gpuFigures.flatMap(({ name, reportKey }) => (reportKey ? [[reportKey, totals.gpu[name]]] : []));
    const figures = { ...totals, unfinished: this.unfinished.length, ...Object.fromEntries(onTop) };
    if (count > 0) return figures;
    const noTimes = ["meanSeconds", ...Object.keys(this.durations())].map((key) => [key, null]);
    return { ...figures, ...Object.fromEntries(noTimes), totalSeconds: unavailable(NEVER_ENDED) };
  }
}
