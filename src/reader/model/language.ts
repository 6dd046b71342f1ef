// The language models of a process, by thread.
import { groupBy } from "../../base/group-by.js";
import { estimated, unavailable } from "../../figures/figure.js";
import { type Generations, generationsOf, type LanguageModelState, ModelTokens } from "../../figures/generations.js";
import type { FieldsOf, Header, RecordedUnreleased, RecordOf } from "../../format/records.js";
import type { CardStats } from "./card-stats.js";
import type { Series } from "./series.js";

const MAX_MODELS = 256;

/** The channels of a model's series. A rate is one sum over another, since rows differ in length. */
export const [PROMPT_TOKENS, PREFILL_SECONDS, DECODE_SECONDS, GAPS, GAP_SECONDS] = [0, 1, 2, 3, 4];
export const [OUTPUT_TOKENS, CONTEXT_SHARE] = [5, 6];

export interface StoredModel {
  tokens: ModelTokens;
  series: Series;
}

/** Of one file. */
export class StoredLanguage {
  latest: FieldsOf<"languageModels"> | undefined;
  readonly #models = new Map<string, StoredModel>();

  constructor(private readonly makeSeries: () => Series) {}

  modelNamed(name: string): StoredModel {
    const model = this.#models.get(name) ?? { tokens: new ModelTokens(), series: this.makeSeries() };
    if (this.#models.size < MAX_MODELS) this.#models.set(name, model);
    return model;
  }

  add(at: number, record: RecordOf<"tokens">): void {
    const { tokens, series } = this.modelNamed(record.model);
    const { promptTokens = 0, prefillSeconds = 0, decodeSeconds = 0, betweenTokens = [], contextShare = null } = record;
    let [gaps, micros] = [0, 0];
    for (let index = 0; index < betweenTokens.length; index += 2) {
      gaps += betweenTokens[index + 1] as number;
      micros += (betweenTokens[index] as number) * (betweenTokens[index + 1] as number);
    }
    tokens.add(record.section, record);
    // Generations overlap, and a chart's rows must not.
    series.insert(Math.min(at, Math.max(at - record.d, series.rows.at(-1)?.end ?? 0)), at, [
      promptTokens,
      prefillSeconds,
      decodeSeconds,
      gaps,
      micros / 1e6,
      record.outputTokens ?? 0,
      contextShare,
    ]);
  }
}

export type LanguageModel = LanguageModelState & StoredModel & { thread: number };

export interface Language {
  models: LanguageModel[];
  unreleased: (RecordedUnreleased & { thread: number })[];
  refusals: NonNullable<FieldsOf<"languageModels">["refusal"]>[];
  /** Why a library that was loaded is not followed. */
  gaps: string[];
}

export function languageOf(files: { header: Header; language: StoredLanguage }[]): Language {
  // The automatic profiler has seen all that the job's own have.
  const records = groupBy(
    files.filter(({ language }) => language.latest),
    ({ header }) => header.thread ?? 0,
  )
    .flatMap((ofThread) => ofThread.find(({ header }) => header.automatic) ?? ofThread)
    .map(({ header, language }) => ({
      ...(language.latest as FieldsOf<"languageModels">),
      thread: header.thread ?? 0,
      language,
    }));
  return {
    models: records.flatMap(({ models, thread, language }) =>
      models.map((state) => ({ ...state, ...language.modelNamed(state.name), thread })),
    ),
    unreleased: records.flatMap(({ thread, leaks }) => leaks.map((leak) => ({ ...leak, thread }))),
    refusals: records.flatMap(({ refusal }) => refusal ?? []),
    gaps: [...new Set(records.flatMap(({ gap }) => gap ?? []))],
  };
}

export const workSecondsOf = ({ tokens: { totals } }: StoredModel) => totals.prefillSeconds + totals.decodeSeconds;

interface Host {
  language: Language;
  cards: CardStats[];
}

const SUMMED_MEMORY = "The peaks of its threads or processes are added up, though they may share a mapped file.";
const SPLIT_ENERGY = "Several threads or processes ran it, and the card's energy cannot be split among them.";

/** `copies` are one model in each of the threads that have it. */
function generationsOfAll(copies: LanguageModel[], cards: CardStats["gpu"][], isShared: boolean): Generations {
  const [first, ...others] = copies as [LanguageModel, ...LanguageModel[]];
  const tokens = copies.reduce((all, copy) => all.merge(copy.tokens), new ModelTokens());
  const working = copies.filter(workSecondsOf);
  const joulesPerToken = working.length > 1 ? unavailable(SPLIT_ENERGY) : (working[0] ?? first).joulesPerToken;
  const whole = generationsOf({ ...first, joulesPerToken }, tokens, cards, isShared);
  for (const { memory } of others.map((copy) => generationsOf(copy, copy.tokens, cards, isShared)))
    for (const key of Object.keys(memory) as (keyof typeof memory)[]) {
      const [sum, more] = [whole.memory[key].value, memory[key].value];
      if (sum !== null && more) whole.memory[key] = estimated(sum + more, SUMMED_MEMORY);
    }
  return whole;
}

/** Each model of `processes` once. `all` has the run's processes, which may share their cards. */
export function generationsIn(processes: Host[], all: Host[]): Generations[] {
  const copies = processes.flatMap((process) => process.language.models.map((model) => ({ model, process })));
  return groupBy(copies, ({ model }) => model.name).map((same) => {
    const cards = (same[0] as (typeof copies)[number]).process.cards.map(({ gpu }) => gpu);
    const onCards = all.filter((other) => other.cards.some(({ gpu }) => cards.some(({ uuid }) => uuid === gpu.uuid)));
    const isShared = onCards.flatMap(({ language }) => language.models).filter(workSecondsOf).length > 1;
    return generationsOfAll(
      same.map(({ model }) => model),
      cards,
      isShared,
    );
  });
}
