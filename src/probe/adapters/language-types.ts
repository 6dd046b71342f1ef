// What a library of language models tells about them. Times are `nowMs()`.
import type { Site } from "../../base/sources/site.js";
import type { Bytes, LanguageModelState } from "../../figures/generations.js";
import type { RepeatCause } from "../../figures/token-totals.js";
import type { Phase } from "../../format/format.js";
import type { Settings } from "./adapter-types.js";

/** One loaded copy. Like a `Holding`, it refers to no object of the library's, and so keeps none alive. */
export type LanguageModel = Pick<
  LanguageModelState,
  "name" | "framework" | "backend" | "layers" | "gpuLayers" | "hasExperts" | "site" | "weights" | "isMemoryEstimated"
>;

/** What the job has made, and has to dispose of. */
export interface Holding {
  kind: "model" | "context" | "sequence";
  model: LanguageModel;
  site: Site | null;
  memory: Bytes | null;
  settings: Settings;
  /** Of a context: the tokens that each sequence has room for, its sequences, and its threads. */
  room?: { size: number; sequences: number; threads: number };
}

export interface GenerationInfo {
  kind: "generate" | "embed";
  model: LanguageModel;
  /** Null where the library sets no memory aside. */
  context: Holding | null;
  /** The sequence's number in its context. */
  slot: number;
  /** The tokens that it has room for. Null where that is not known. */
  size: number | null;
}

/** One generation's part of a batch. */
export interface BatchPart {
  phase: Phase;
  tokens: number;
  /** Of a prefill's tokens, those that are no guesses of a speculative decoder. */
  promptTokens: number;
  /** The rows that it has in the batch. */
  sequences: number;
  /** The tokens that its sequence holds afterwards. */
  length: number;
}

export type Ending = "done" | "failed" | "cancelled";

export interface GenerationListener {
  beforeBatch(phase: Phase, ms: number): void;
  /** `share` is its part of the batch's tokens and so of its `seconds`. `isStep` says that no prompt was in the batch. */
  afterBatch(part: BatchPart, share: number, seconds: number, isStep: boolean): void;
  /** `seconds` went into choosing them, after their batch. */
  output(tokens: number, seconds: number, ms: number): void;
  repeated(cause: RepeatCause, tokens: number, seconds: number): void;
  /** Runs `body` inside the section of the present phase. */
  inside<T>(body: () => T): T;
  end(ending: Ending, ms: number): void;
}

/** Why a model or a context was not made. */
export interface Refusal {
  isForMemory: boolean;
  message: string;
}

/** `owner` is for what went with its context, its model or the whole library, which disposes of itself as the job ends. */
export type Releaser = "job" | "owner" | "collector";

export interface LanguageListener {
  /** What it returns is called once the model or the context is there, or will not be. */
  making?(kind: "model" | "context", model: string, site: Site | null): ((refusal: Refusal | null) => void) | undefined;
  /** Also for what was made before the watch began. */
  held?(holding: Holding): void;
  released?(holding: Holding, by: Releaser): void;
  /** A sequence was asked for in vain, while those that the job holds lay unused. */
  exhausted?(sequence: Holding): void;
  /** It is called in the async context of the job's own call. */
  generating?(info: GenerationInfo): GenerationListener | undefined;
}
