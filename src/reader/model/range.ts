// A process's rows over a part of the run: as the model has them, or read again from its files in more detail.
import { numberFromJson } from "../../base/exact-json.js";
import type { StoredModel } from "./language.js";
import { channelsOfMetric, type MetricStats } from "./metric-stats.js";
import type { ProcessModel } from "./process-model.js";
import { keyOfMetric, sampleOf } from "./process-totals.js";
import { SampleMerger, SampleStats } from "./sample-stats.js";
import { addToSeries, type SectionStats } from "./section-stats.js";
import { type Row, Series } from "./series.js";

// About half a second of reading.
const MAX_REREAD_BYTES = 24 * 2 ** 20;

/** Those with `rows` of their own have no finer ones. */
export type Charted = "samples" | "memory" | SectionStats | MetricStats | StoredModel | { rows: Row[] };
export type RowsOf = (charted: Charted) => Row[];

export const rowsBetween = (rows: Row[], from: number, to: number) =>
  rows.filter(({ start, end }) => start <= to && end >= from);

export const keptRowsOf =
  ({ samples }: ProcessModel): RowsOf =>
  (charted) => {
    if (typeof charted === "string") return samples[charted === "samples" ? "series" : "memory"].rows;
    return "series" in charted ? charted.series.rows : charted.rows;
  };

/** At most `capacity` rows of each, which is even. Null where that time is too much to read. */
export function rereadRows(process: ProcessModel, from: number, to: number, capacity: number): RowsOf | null {
  const { files, metrics } = process.totals;
  const bytes = files.map(({ cursor, offsetSeconds }) => cursor.bytesBetween(from - offsetSeconds, to - offsetSeconds));
  if (bytes.reduce((sum, each) => sum + each, 0) > MAX_REREAD_BYTES) return null;

  const samples = new SampleMerger(new SampleStats(new Series(capacity), new Series(capacity)));
  samples.stats.cardIndexesOf(process.samples.cards.map(({ gpu }) => gpu));
  const all = new Map<Charted, Series>();
  const seriesOf = (charted: Charted) =>
    all.get(charted) ?? (all.set(charted, new Series(capacity)).get(charted) as Series);
  for (const file of files) {
    const { cursor, offsetSeconds, header } = file;
    for (const record of cursor.between(from - offsetSeconds, to - offsetSeconds)) {
      const at = record.t + offsetSeconds;
      if (record.type === "sample") {
        const earlier = file.earlierCards.find(({ until }) => record.t + record.d <= until);
        samples.add(file.index, sampleOf(file, record, earlier?.indexes ?? file.cardIndexes));
      } else if (record.type !== "metrics") {
        const [section, start] = [
          file.sections.get(record.path),
          record.type === "totals" ? at - record.overSeconds : at,
        ];
        if (section) addToSeries(seriesOf(section), start, record, file.decoder.decode(record));
      } else {
        for (const [name, value] of Object.entries(record.values)) {
          const metric = metrics.get(keyOfMetric(name, record.phase, header.automatic ?? false));
          if (metric)
            seriesOf(metric).add(at, at, channelsOfMetric(numberFromJson(value) as number, record.step ?? null));
        }
      }
    }
  }
  const { series, memory } = samples.result(files.length).stats;
  all.set("samples", series).set("memory", memory);
  return (charted) =>
    all.get(charted)?.rows ??
    (typeof charted === "object" && "rows" in charted ? rowsBetween(charted.rows, from, to) : []);
}
