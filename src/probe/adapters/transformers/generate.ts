// Follows the loop of `generate`: it prepares inputs, runs `forward`, samples, and asks its stopping criteria.
// Calls may overlap, and each is known by the config that it makes for itself and hands to those methods.
import { nowMs } from "../../../base/clock.js";
import { intercept } from "../../../base/intercept.js";
import { TRANSFORMERS } from "../../../format/framework-info.js";
import type { Generation } from "../generation.js";
import { beginGeneration, hasLanguageListeners } from "../language-events.js";
import type { BatchPart, LanguageModel } from "../language-types.js";
import { shielded } from "../shielded.js";
import { TokenHistory } from "../token-history.js";

interface Tensor {
  dims: number[];
  data: ArrayLike<bigint>;
}

interface Inputs {
  input_ids?: Tensor;
  attention_mask?: Tensor;
  past_key_values?: Record<string, Tensor>;
}

type Rows = bigint[][];

interface Model {
  config: { is_encoder_decoder?: boolean; max_position_embeddings?: number; n_positions?: number };
  sessions: Record<string, object>;
  generate(options?: Inputs & { inputs?: Tensor }): Promise<unknown>;
  forward(...args: unknown[]): Promise<unknown>;
  prepare_inputs_for_generation(rows: Rows, inputs: Inputs, config: object): Inputs;
  _prepare_generation_config(...args: unknown[]): object;
  _get_stopping_criteria(config: object, ...rest: unknown[]): { push(criterion: (rows: Rows) => boolean[]): void };
}

export interface Library {
  PreTrainedModel?: { prototype: Model };
}

const METHODS = [
  "generate",
  "forward",
  "prepare_inputs_for_generation",
  "_prepare_generation_config",
  "_get_stopping_criteria",
] as const;
const TEXT_INPUTS = ["inputs", "input_ids", "attention_mask", "position_ids", "token_type_ids"];

export const namesBySession = new WeakMap<object, string>();
const models = new WeakMap<Model, LanguageModel>();
const callsByConfig = new WeakMap<object, Call>();
/** The call that has just begun, and the one whose `forward` comes next. */
let [starting, forwarding]: (Call | undefined)[] = [];
/** The runtime runs one model at a time, so the time up to this has been given to some generation. */
let countedUntilMs = 0;

function takeSeconds(fromMs: number, ms: number): number {
  const seconds = Math.max(0, ms - Math.max(fromMs, countedUntilMs)) / 1000;
  countedUntilMs = ms;
  return seconds;
}

function cachedLengthOf({ past_key_values: cache }: Inputs): number {
  const [, first] = Object.entries(cache ?? {}).find(([name]) => name.startsWith("past_key_values.")) ?? [];
  return first?.dims.at(-2) ?? 0;
}

const countOf = (mask: Tensor | undefined) => Array.from(mask?.data ?? []).filter(Boolean).length;

class Call {
  #part: BatchPart | null = null;
  #lastMs = nowMs();

  /** `encodedTokens` are those that an encoder takes before the loop begins. */
  constructor(
    readonly generation: Generation,
    private readonly encodedTokens: number | null,
  ) {
    if (encodedTokens !== null) this.#begin("prefill", 0, 0, [], 1);
  }

  prepare(rows: Rows, inputs: Inputs): void {
    const [first = []] = rows;
    if (this.#part?.tokens) {
      this.#begin("decode", rows.length, first.length - 1, first.slice(-1), rows.length);
      return;
    }
    const [cached, mask, startMs] = [cachedLengthOf(inputs), inputs.attention_mask, this.#lastMs];
    // A caller that has a cache passes either the whole text, or only what is new with a mask for the whole.
    const isWhole = cached < first.length && (mask?.dims[1] ?? 0) <= first.length;
    const fresh = isWhole ? first.slice(cached) : first;
    const padding = this.encodedTokens === null && mask ? mask.data.length - countOf(mask) : 0;
    this.#begin(
      "prefill",
      (this.encodedTokens ?? 0) + rows.length * fresh.length - padding,
      cached,
      fresh,
      rows.length,
    );
    if (this.encodedTokens !== null) this.#lastMs = startMs;
  }

  forwarded(): void {
    const [part, ms] = [this.#part as BatchPart, nowMs()];
    this.generation.afterBatch(part, 1, takeSeconds(this.#lastMs, ms), part.phase === "decode");
    this.#lastMs = ms;
  }

  sampled(rows: Rows): void {
    const ms = nowMs();
    this.generation.output(rows.length, takeSeconds(this.#lastMs, ms), ms);
  }

  #begin(phase: BatchPart["phase"], tokens: number, position: number, ids: bigint[], sequences: number): void {
    const promptTokens = phase === "prefill" ? tokens : 0;
    this.#part = { phase, tokens, promptTokens, sequences, length: position + ids.length };
    this.#lastMs = nowMs();
    this.generation.beforeBatch(this.#part, position, ids, this.#lastMs);
  }
}

/** Subclasses have their own of these methods, so each model gets the wrappers. */
function followModel(model: Model): void {
  intercept(model, "_prepare_generation_config", (next) => (...args) => {
    const config = next.apply(model, args);
    if (starting) shielded(TRANSFORMERS, () => callsByConfig.set(config, starting as Call));
    starting = undefined;
    return config;
  });
  intercept(model, "_get_stopping_criteria", (next) => (config, ...rest) => {
    const [criteria, call] = [next.call(model, config, ...rest), callsByConfig.get(config)];
    const neverStops = (rows: Rows) => {
      shielded(TRANSFORMERS, () => call?.sampled(rows));
      return rows.map(() => false);
    };
    if (call) shielded(TRANSFORMERS, () => criteria.push(neverStops));
    return criteria;
  });
  intercept(model, "prepare_inputs_for_generation", (next) => (...args) => {
    const call = callsByConfig.get(args[2]);
    shielded(TRANSFORMERS, () => call?.prepare(args[0], args[1]));
    const inputs = next.apply(model, args);
    forwarding = call;
    return inputs;
  });
  intercept(model, "forward", (next) => (...args) => {
    const call = forwarding;
    forwarding = undefined;
    if (!call) return next.apply(model, args);
    return Promise.resolve(call.generation.inside(() => next.apply(model, args))).then((outputs) => {
      shielded(TRANSFORMERS, () => call.forwarded());
      return outputs;
    });
  });
}

function languageModelOf(model: Model): LanguageModel {
  const known = models.get(model);
  if (known) return known;
  const { model: only, decoder_model_merged: decoder } = model.sessions;
  const name = [only, decoder, ...Object.values(model.sessions)]
    .map((each) => each && namesBySession.get(each))
    .find(Boolean);
  const unknown = { backend: null, layers: null, gpuLayers: null, site: null, weights: null };
  const made = {
    name: name ?? "model",
    framework: TRANSFORMERS,
    hasExperts: false,
    isMemoryEstimated: false,
    ...unknown,
  };
  models.set(model, made);
  followModel(model);
  return made;
}

function beginCall(model: Model, options: Parameters<Model["generate"]>[0] = {}): Call {
  const { is_encoder_decoder: hasEncoder, max_position_embeddings, n_positions } = model.config;
  const [language, ids] = [languageModelOf(model), options.input_ids ?? options.inputs];
  // With an image or a sound, equal tokens do not mean equal work. A batch cannot be given a cache row by row.
  const isTextAlone = Object.entries(options).every(
    ([name, value]) => TEXT_INPUTS.includes(name) || !Object(value).dims,
  );
  const mayRepeat = !hasEncoder && isTextAlone && ids?.dims[0] === 1;
  const size = max_position_embeddings ?? n_positions ?? null;
  const generation = beginGeneration(
    { kind: "generate", model: language, context: null, slot: 0, size },
    mayRepeat ? new TokenHistory(language.name, "freshContext") : null,
  );
  const encodedTokens = options.input_ids && (countOf(options.attention_mask) || options.input_ids.data.length);
  return new Call(generation, hasEncoder ? (encodedTokens ?? 0) : null);
}

/** False for a version that lacks what that needs. */
export function followGenerate({ PreTrainedModel }: Library): boolean {
  const prototype = PreTrainedModel?.prototype;
  if (!prototype || METHODS.some((name) => typeof prototype[name] !== "function")) return false;
  intercept(
    prototype,
    "generate",
    (next) =>
      function (this: Model, ...args) {
        const call = hasLanguageListeners() ? shielded(TRANSFORMERS, () => beginCall(this, args[0])) : undefined;
        starting = call;
        const result = next.apply(this, args);
        starting = undefined;
        if (!call) return result;
        return result.then(
          (value) => {
            call.generation.end("done", nowMs());
            return value;
          },
          (error) => {
            call.generation.end("failed", nowMs());
            throw error;
          },
        );
      },
  );
  return true;
}
