// Which training step a moment belongs to: by the steps that the job logs, or else by counting its step sections.
import { isStepName } from "../../format/format.js";
import { type MetricStats, STEP } from "./metric-stats.js";
import type { ProcessModel } from "./process-model.js";
import { keptRowsOf, type RowsOf, rereadRows } from "./range.js";
import type { SectionStats } from "./section-stats.js";
import type { Row } from "./series.js";

const EXACT_ROWS = 4096;

/** The steps that end in a time. A moment belongs to the first such time that is not yet over. */
export interface StepRange {
  start: number;
  end: number;
  first: number;
  last: number;
}

const mostFrequent = <T extends { count: number }>(all: T[]) =>
  all.reduce<T | undefined>((most, each) => (each.count > (most?.count ?? 0) ? each : most), undefined);

export class Steps {
  /** The section that is a training step. */
  readonly section: SectionStats | undefined;
  readonly source: MetricStats | SectionStats | undefined;
  /** The steps from one logged value to the next. */
  readonly #stride: number;

  constructor(private readonly process: ProcessModel) {
    const sections = [...process.sections.values()];
    this.section = mostFrequent(
      sections.filter(({ names }) => isStepName(names.at(-1) as string) && !names.includes("test")),
    );
    const metric = mostFrequent(
      process.metrics.filter(({ phase, lastStep }) => phase === "train" && lastStep !== null),
    );
    const span = (metric?.lastStep ?? 0) - (metric?.series.rows[0]?.min(STEP) ?? 0);
    this.source = metric ?? this.section;
    this.#stride = metric && metric.count > 1 ? Math.max(1, Math.round(span / (metric.count - 1))) : 1;
  }

  /** Where a reading must begin, for `rangesOf` to count the sections up to `seconds`. */
  countableFrom(seconds: number): number {
    const rows = this.source === this.section ? this.section?.series.rows : [];
    return Math.min(seconds, rows?.find(({ end }) => end >= seconds)?.start ?? seconds);
  }

  /** `rows` are those of `source`: all, or those of a reading from `countableFrom`. */
  rangesOf(rows: Row[]): StepRange[] {
    if (this.source !== this.section) {
      return rows.flatMap((row) => {
        const [first, last] = [row.min(STEP), row.max(STEP)];
        if (first === null || last === null) return [];
        return { start: row.start, end: row.end, first: Math.max(Math.min(first, 1), first - this.#stride + 1), last };
      });
    }
    const kept = this.section?.series.rows ?? [];
    // Where a step ends just as the next begins, a reading has one from the kept row before.
    const anchor = rows.findIndex((row, index) => index < 2 && kept.some(({ start }) => start === row.start));
    const before = kept.filter(({ start }) => start < (rows[anchor]?.start ?? 0));
    let count = before.reduce((sum, row) => sum + row.count, 0);
    return (anchor < 0 ? [] : rows.slice(anchor)).map(({ start, end, count: own }) => {
      count += own;
      return { start, end, first: count - own + 1, last: count };
    });
  }

  /** Those from one moment to another. Null where there are no steps, or none had begun. */
  between(from: number, to: number): { first: number; last: number } | null {
    const { source, section, process } = this;
    const rangesIn = (rowsOf: RowsOf | null) => (source && rowsOf ? this.rangesOf(rowsOf(source)) : []);
    const kept = rangesIn(keptRowsOf(process));
    const [earliest, latest] = [kept[0], kept.at(-1)];
    if (!earliest || !latest || to < (section?.series.rows[0]?.start ?? process.start)) return null;
    const at = (seconds: number) => {
      const range = kept.find(({ end }) => end >= seconds);
      if (!range) return { first: latest.last, last: latest.last };
      if (range.first === range.last || seconds >= range.end) return { first: range.last, last: range.last };
      if (seconds <= range.start) return { first: range.first, last: range.first + this.#stride - 1 };
      const exact = rangesIn(rereadRows(process, this.countableFrom(seconds), range.end, EXACT_ROWS));
      return exact.find(({ end }) => end >= seconds) ?? range;
    };
    const { first, last } = at(from);
    return { first, last: from === to ? last : at(to).last };
  }
}
