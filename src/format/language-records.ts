// The records of language models. None has a prompt, an output, a token's id or a hash of one.
import * as v from "valibot";
import type { LanguageModelState } from "../figures/generations.js";
import { REPEAT_CAUSES, TOKEN_SUMS, TOKEN_TIMES } from "../figures/token-totals.js";
import { amount, duration, figure, groupsOf, line, text, unreleased, whole } from "./field-schemas.js";

const site = v.nullable(line);
const bytes = v.object({ hostBytes: amount, gpuBytes: amount });

const languageModel: v.GenericSchema<LanguageModelState> = v.object({
  name: text,
  framework: text,
  backend: v.nullable(text),
  layers: v.nullable(whole),
  gpuLayers: v.nullable(whole),
  hasExperts: v.boolean(),
  site,
  weights: v.nullable(bytes),
  peaks: v.nullable(v.object({ weights: bytes, contexts: bytes })),
  isMemoryEstimated: v.boolean(),
  held: v.object({ models: whole, contexts: whole, weightBytes: amount, contextBytes: amount }),
  contexts: v.array(
    v.object({
      site,
      size: whole,
      sequences: whole,
      threads: whole,
      memory: v.nullable(bytes),
      peakTokens: whole,
      usedSequences: whole,
    }),
  ),
  reloads: v.nullable(v.object({ count: whole, seconds: amount, site })),
  joulesPerToken: figure,
});

export const LANGUAGE_RECORDS = {
  /** What `model` did for `section` in the `d` seconds before `t`. `TokenCounts` explains the fields. */
  tokens: v.object({
    model: text,
    section: v.nullable(text),
    d: duration,
    ...v.entriesFromList([...TOKEN_SUMS, "contextTokens", "contextShare"], v.optional(amount)),
    ...v.entriesFromList(TOKEN_TIMES, v.optional(groupsOf(2))),
    repeats: v.optional(
      v.array(v.object({ cause: v.picklist(REPEAT_CAUSES), count: whole, tokens: whole, seconds: amount, site })),
    ),
  }),
  /** It replaces those before. `gap` says why a library that is loaded is not followed. */
  languageModels: v.object({
    models: v.array(languageModel),
    leaks: v.array(unreleased),
    /** The latest model or context for which there was too little memory. */
    refusal: v.nullable(v.object({ kind: v.picklist(["model", "context"]), model: text, message: text, site })),
    gap: v.nullable(text),
  }),
};
