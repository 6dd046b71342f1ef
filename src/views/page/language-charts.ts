// The charts of a process's language models.
import {
  CONTEXT_SHARE,
  GAP_SECONDS,
  GAPS,
  PREFILL_SECONDS,
  PROMPT_TOKENS,
  workSecondsOf,
} from "../../reader/model/language.js";
import type { ProcessModel } from "../../reader/model/process-model.js";
import type { Row } from "../../reader/model/series.js";
import { inThread } from "../tables/report-table.js";
import type { Chart, Unit } from "./browser/data.js";
import { type Columns, type Source, short } from "./columns.js";

const MAX_MODELS = 6;

const rateOf = (amount: number, seconds: number) => (row: Row) =>
  row.sum(amount) && row.sum(seconds) ? short((row.sum(amount) as number) / (row.sum(seconds) as number)) : null;

const COLUMNS: Columns = {
  decode: rateOf(GAPS, GAP_SECONDS),
  prefill: rateOf(PROMPT_TOKENS, PREFILL_SECONDS),
  context: (row) => short(100 * (row.max(CONTEXT_SHARE) ?? 0) || null),
};

const CHARTS: [column: string, id: string, title: string, Unit][] = [
  ["decode", "decode-rate", "Decode, tokens a second", "number"],
  ["prefill", "prefill-rate", "Prefill, tokens a second", "number"],
  ["context", "context-use", "Context use", "percent"],
];

/** It adds what they draw to `sources`. */
export function languageChartsOf({ language }: ProcessModel, sources: Map<string, Source>): Chart[] {
  const shown = language.models.toSorted((a, b) => workSecondsOf(b) - workSecondsOf(a)).slice(0, MAX_MODELS);
  const models = shown.map((model) => ({ model, rows: `tokens ${language.models.indexOf(model)}` }));
  for (const { model, rows } of models) sources.set(rows, { charted: model, columns: COLUMNS });
  return CHARTS.flatMap(([column, id, title, unit]) => {
    const lines = models
      .filter(({ model }) => model.series.rows.some((row) => COLUMNS[column]?.(row)))
      .map(({ model, rows }) => ({ label: inThread(model.name, model.thread), rows, column }));
    return lines.length > 0 ? { id, title, unit, of: "sections" as const, lines } : [];
  });
}
