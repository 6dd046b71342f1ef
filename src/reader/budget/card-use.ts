// When a job held a card, and how busy the card and the host were then.
import type { GpuChannel } from "../../figures/catalogue.js";
import { gpuSampleIndex, hostSampleIndex } from "../../format/value-layout.js";
import { BUSY_PERCENT, type CardStats, FOREIGN_BYTES } from "../model/card-stats.js";
import type { ProcessModel } from "../model/process-model.js";
import type { Row } from "../model/series.js";

export interface Span {
  start: number;
  end: number;
}

/** A row that straddles an end counts by its share. Null where no row has a value. */
export function meanOver(rows: Row[], channel: number, { start, end }: Span): number | null {
  let [sum, seconds] = [0, 0];
  for (const row of rows) {
    const [overlap, value] = [Math.min(end, row.end) - Math.max(start, row.start), row.mean(channel)];
    if (overlap > 0 && value !== null) [sum, seconds] = [sum + value * overlap, seconds + overlap];
  }
  return seconds > 0 ? sum / seconds : null;
}

/** A row that straddles an end counts by its share. */
export function sumOver(rows: Row[], amountOf: (row: Row) => number | null, { start, end }: Span): number {
  return rows.reduce((sum, row) => {
    const overlap = Math.min(end, row.end) - Math.max(start, row.start);
    return overlap < 0 ? sum : sum + (amountOf(row) ?? 0) * (row.end > row.start ? overlap / (row.end - row.start) : 1);
  }, 0);
}

/** From 0 to 1. */
export function utilizationOver({ samples }: ProcessModel, card: CardStats, span: Span): number | null {
  const percent = meanOver(samples.series.rows, gpuSampleIndex(card.index, "utilization"), span);
  return percent === null ? null : percent / 100;
}

export const busyCoresOver = ({ samples }: ProcessModel, span: Span) =>
  (meanOver(samples.series.rows, hostSampleIndex("cpu"), span) ?? 0) / 100;

/** The samples in which the job had memory on the card. In a container only the whole card's is known, and its rise counts. */
function rowsHolding({ samples }: ProcessModel, card: CardStats): Row[] {
  const levelOf = (row: Row, name: GpuChannel) => row.max(gpuSampleIndex(card.index, name));
  const { rows } = samples.series;
  if (card.levels.processMemory.peak !== null) return rows.filter((row) => levelOf(row, "processMemory"));
  const [before = Infinity] = rows.flatMap((row) => levelOf(row, "cardMemory") ?? []);
  return rows.filter((row) => (levelOf(row, "cardMemory") ?? 0) >= before + FOREIGN_BYTES);
}

export const heldCardsOf = (process: ProcessModel) =>
  process.cards.filter(
    (card) => (process.framework?.onGpu && process.cards.length === 1) || rowsHolding(process, card).length > 0,
  );

/** While the job held a card, from when the card was first busy; loading a model comes before that. Null where it held none. */
export function workingTimeOf(process: ProcessModel, card = heldCardsOf(process)[0]): Span | null {
  const rows = card ? rowsHolding(process, card) : [];
  const isBusy = (row: Row) => (row.max(gpuSampleIndex(card?.index ?? 0, "utilization")) ?? 0) >= BUSY_PERCENT;
  const [first, last] = [rows.find(isBusy) ?? rows[0], rows.at(-1)];
  return first && last ? { start: first.start, end: last.end } : null;
}
