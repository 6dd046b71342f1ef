// The figures of each language model, as `profiler.generations()` and a report give them.
import type { Site } from "../base/sources/site.js";
import { bandwidthOf } from "./card-bandwidth.js";
import { doubt, estimated, type Figure, measured, unavailable } from "./figure.js";
import { type Repeats, type TimeQuantiles, type TokenCounts, TokenTotals } from "./token-totals.js";

const MAX_SECTIONS = 200;
const OTHER_SECTIONS = "(other)";

export interface Bytes {
  hostBytes: number;
  gpuBytes: number;
}

/** Contexts of one size that one line made. */
export interface ContextKind {
  site: Site | null;
  /** In tokens, for each sequence. */
  size: number;
  sequences: number;
  threads: number;
  /** Of one of them. */
  memory: Bytes | null;
  /** The most that any sequence held, and the most sequences that any of them used. */
  peakTokens: number;
  usedSequences: number;
}

/** What is known of a model beside its tokens. Null stands for what its library does not tell. */
export interface LanguageModelState {
  name: string;
  framework: string;
  /** "cpu", or the kind of GPU that the library's build is for. */
  backend: string | null;
  layers: number | null;
  gpuLayers: number | null;
  /** Each token reads only some of its weights. */
  hasExperts: boolean;
  site: Site | null;
  /** Of one copy. */
  weights: Bytes | null;
  /** The most that all its copies, and all their contexts, held at once. */
  peaks: { weights: Bytes; contexts: Bytes } | null;
  /** Its library only estimates memory. */
  isMemoryEstimated: boolean;
  /** The copies and contexts that are not freed yet. */
  held: { models: number; contexts: number; weightBytes: number; contextBytes: number };
  contexts: ContextKind[];
  /** The loads that began after it had been used, with the line of the latest. */
  reloads: { count: number; seconds: number; site: Site | null } | null;
  joulesPerToken: Figure;
}

export interface SectionTokens {
  /** Null for generations outside all sections. */
  path: string | null;
  count: number;
  promptTokens: number;
  outputTokens: number;
  /** Its share of the batches' time. */
  seconds: number;
}

export interface Generations {
  model: string;
  framework: string;
  /** Calls that generate a text or embed one. `failed` ones threw, and `cancelled` ones were aborted. */
  count: number;
  failed: number;
  cancelled: number;
  /** Those that were evaluated, so not those that a context still held. */
  promptTokens: number;
  /** Of the prompt tokens, those that had been evaluated before. */
  repeatedTokens: number;
  outputTokens: number;
  repeats: Repeats[];
  /** Each is null where there was none. */
  firstToken: TimeQuantiles | null;
  betweenTokens: TimeQuantiles | null;
  queue: TimeQuantiles | null;
  prefillSeconds: number;
  decodeSeconds: number;
  prefillTokensPerSecond: Figure;
  /** As one client sees it, and of all the sequences that are decoded together. */
  decodeTokensPerSecond: Figure;
  batchedTokensPerSecond: Figure;
  meanBatchSequences: Figure;
  meanBatchTokens: Figure;
  contextPeakTokens: number;
  /** From 0 to 1, as is `bandwidthShare`. */
  contextPeakShare: Figure;
  joulesPerToken: Figure;
  /** Of the speed at which the card could read the weights. */
  bandwidthShare: Figure;
  layers: number | null;
  gpuLayers: number | null;
  memory: Record<"weightsHostBytes" | "weightsGpuBytes" | "contextsHostBytes" | "contextsGpuBytes", Figure>;
  /** By the request or section that asked. */
  sections: SectionTokens[];
}

/** The tokens of one model, in all and by the section that asked. */
export class ModelTokens {
  readonly totals = new TokenTotals();
  readonly sections = new Map<string | null, SectionTokens>();

  add(path: string | null, counts: TokenCounts): void {
    const { count = 0, promptTokens = 0, outputTokens = 0, prefillSeconds = 0, decodeSeconds = 0 } = counts;
    this.totals.add(counts);
    this.#addToSection({ path, count, promptTokens, outputTokens, seconds: prefillSeconds + decodeSeconds });
  }

  merge(other: ModelTokens): this {
    this.totals.add(other.totals.toCounts());
    for (const row of other.sections.values()) this.#addToSection(row);
    return this;
  }

  #addToSection(more: SectionTokens): void {
    const path = this.sections.has(more.path) || this.sections.size < MAX_SECTIONS ? more.path : OTHER_SECTIONS;
    const row = this.sections.get(path) ?? { path, count: 0, promptTokens: 0, outputTokens: 0, seconds: 0 };
    this.sections.set(path, row);
    for (const key of ["count", "promptTokens", "outputTokens", "seconds"] as const) row[key] += more[key];
  }
}

const NO_PROMPT = "No prompt was evaluated.";
const NO_DECODE = "No generation had a second token.";
const SHARED_CARD = "Other language models worked on the card too, and each has the energy of all while it worked.";

const ratio = (amount: number, by: number, whyNot: string) =>
  amount > 0 && by > 0 ? measured(amount / by) : unavailable(whyNot);

function bandwidthShareOf(state: LanguageModelState, totals: TokenTotals, cards: { name: string; mig: boolean }[]) {
  const { weights, layers, gpuLayers, hasExperts } = state;
  const [card] = cards;
  if (!weights?.gpuBytes || layers === null || (gpuLayers ?? 0) < layers)
    return unavailable("Its weights are not known to be all on a GPU.");
  if (hasExperts) return unavailable("It is a mixture of experts, so a token reads only some of its weights.");
  if (!card || cards.length > 1 || card.mig) return unavailable("It is known only for one whole NVIDIA card.");
  const bandwidth = bandwidthOf(card.name);
  if (!bandwidth) return unavailable(`The bandwidth of ${card.name} is not known.`);
  if (!(totals.stepSeconds > 0)) return unavailable(NO_DECODE);
  return estimated(
    (totals.steps * weights.gpuBytes) / totals.stepSeconds / bandwidth,
    "Each step is taken to read the weights once. What it reads of the context is left out.",
  );
}

function memoryOf({ peaks, isMemoryEstimated, framework }: LanguageModelState): Generations["memory"] {
  const figureOf = (bytes: number | undefined) =>
    bytes === undefined
      ? unavailable(`${framework} does not tell what its weights and contexts take.`)
      : doubt(measured(bytes), isMemoryEstimated ? `This version of ${framework} only estimates it.` : null);
  return {
    weightsHostBytes: figureOf(peaks?.weights.hostBytes),
    weightsGpuBytes: figureOf(peaks?.weights.gpuBytes),
    contextsHostBytes: figureOf(peaks?.contexts.hostBytes),
    contextsGpuBytes: figureOf(peaks?.contexts.gpuBytes),
  };
}

/** `isShared` says that other language models have worked on the same cards. */
export function generationsOf(
  state: LanguageModelState,
  { totals, sections }: ModelTokens,
  cards: { name: string; mig: boolean }[],
  isShared: boolean,
): Generations {
  const { count, failed, cancelled, promptTokens, outputTokens, prefillSeconds, decodeSeconds, batches } = totals;
  const betweenTokens = totals.betweenTokens.quantiles();
  return {
    model: state.name,
    framework: state.framework,
    count,
    failed,
    cancelled,
    promptTokens,
    repeatedTokens: totals.repeats.reduce((sum, { tokens }) => sum + tokens, 0),
    outputTokens,
    repeats: structuredClone(totals.repeats),
    firstToken: totals.firstToken.quantiles(),
    betweenTokens,
    queue: totals.queue.quantiles(),
    prefillSeconds,
    decodeSeconds,
    prefillTokensPerSecond: ratio(promptTokens, prefillSeconds, NO_PROMPT),
    decodeTokensPerSecond: ratio(1, betweenTokens?.meanSeconds ?? 0, NO_DECODE),
    batchedTokensPerSecond: ratio(betweenTokens?.count ?? 0, decodeSeconds, NO_DECODE),
    meanBatchSequences: ratio(totals.batchSequences, batches, NO_PROMPT),
    meanBatchTokens: ratio(totals.batchTokens, batches, NO_PROMPT),
    contextPeakTokens: totals.contextTokens,
    contextPeakShare: ratio(totals.contextShare, 1, batches > 0 ? "The size of its context is not known." : NO_PROMPT),
    joulesPerToken: doubt(state.joulesPerToken, isShared ? SHARED_CARD : null),
    bandwidthShare: bandwidthShareOf(state, totals, cards),
    layers: state.layers,
    gpuLayers: state.gpuLayers,
    memory: memoryOf(state),
    sections: [...sections.values()].map((each) => ({ ...each })).sort((a, b) => b.seconds - a.seconds),
  };
}
