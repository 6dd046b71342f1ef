// The job's calls that generate a text or embed one, each from its start to its end, and the tokens that they give.
import { nowMs } from "../../../base/clock.js";
import { intercept } from "../../../base/intercept.js";
import { LLAMA } from "../../../format/framework-info.js";
import { beginGeneration, hasLanguageListeners } from "../language-events.js";
import type { GenerationInfo } from "../language-types.js";
import { noteFault } from "../shielded.js";
import { type Call, OF_SEQUENCE, OF_SESSION, OF_TEXT, type Slot } from "./batches.js";
import { slotOf } from "./holdings.js";
import type { Library, Sequence } from "./library.js";
import { whileKnown } from "./llama-state.js";

type Kind = GenerationInfo["kind"];
type Caller = { _sequence?: Sequence | null; _chat?: Caller | null };
type Methods = Record<string, (this: never, ...args: unknown[]) => unknown>;
type Tokens = AsyncGenerator<unknown, unknown, unknown>;

/** The methods that give a promise. The others of these classes call one of them. */
const ASYNC_METHODS: [keyof Library, number, Kind, string[]][] = [
  ["LlamaChatSession", OF_SESSION, "generate", ["promptWithMeta", "completePromptWithMeta"]],
  ["LlamaChat", OF_TEXT, "generate", ["generateResponse", "loadChatAndCompleteUserMessage"]],
  ["LlamaCompletion", OF_TEXT, "generate", ["generateCompletionWithMeta", "generateInfillCompletionWithMeta"]],
  ["LlamaEmbeddingContext", OF_TEXT, "embed", ["getEmbeddingFor"]],
  ["LlamaContextSequence", OF_SEQUENCE, "generate", ["evaluateWithoutGeneratingNewTokens", "controlledEvaluate"]],
];

/** Null for a call that is part of another. */
function beginCall(slot: Slot, level: number, kind: Kind): Call | null {
  slot.endPaused();
  const [oldest] = slot.calls;
  const isPart = oldest && (oldest.level < level || level === OF_SEQUENCE);
  if (isPart || !hasLanguageListeners()) return null;
  const { context } = slot;
  const info = { kind, model: context.model, context, slot: slot.id, size: context.room?.size ?? null };
  const call = { level, isPaused: false, generation: beginGeneration(info, slot.history) };
  slot.calls.push(call);
  return call;
}

const isAborted = (args: unknown[]) => args.some((each) => Object(each).signal?.aborted === true);

function followAsync(prototype: Methods, method: string, level: number, kind: Kind): void {
  intercept(
    prototype,
    method,
    (next) =>
      function (this: Caller & Sequence, ...args) {
        // One that has been disposed of has no sequence, and throws.
        const sequence = level === OF_SEQUENCE ? this : (this._chat ?? this)._sequence;
        const slot = sequence && whileKnown(() => slotOf(sequence));
        const call = slot && whileKnown(() => beginCall(slot, level, kind));
        const result = next.apply(this as never, args);
        if (!slot || !call) return result;
        return Promise.resolve(result).then(
          (value) => {
            slot.end(call, isAborted(args) ? "cancelled" : "done");
            return value;
          },
          (error) => {
            slot.end(call, isAborted(args) ? "cancelled" : "failed");
            throw error;
          },
        );
      },
  );
}

function noteToken(slot: Slot): void {
  const ms = nowMs();
  const seconds = slot.isSampling ? slot.batches.takeSecondsUntil(ms) : 0;
  slot.isSampling = false;
  slot.calls[0]?.generation.output(1, seconds, ms);
}

/** An iterator that no other call has made is a generation of its own, from its first `next`. */
function followTokens(tokens: Tokens, slot: Slot, kind: Kind): void {
  const { next, return: close } = tokens;
  let own: Call | null = null;
  let [hasYielded, isOver] = [false, false];
  const finish = (ending: "done" | "failed") => {
    isOver = true;
    if (own) slot.end(own, ending);
  };
  const gave = (result: IteratorResult<unknown>) => {
    try {
      slot.hasYielded = null;
      hasYielded = true;
      if (result.done) finish("done");
      else noteToken(slot);
      if (own) own.isPaused = true;
    } catch (error) {
      noteFault(LLAMA, error);
    }
    return result;
  };
  const threw = (error: unknown) => {
    slot.hasYielded = null;
    finish("failed");
    throw error;
  };
  const method = (value: unknown) => ({ value, writable: true, configurable: true });
  Object.defineProperties(tokens, {
    next: method((value: unknown) => {
      if (isOver) return next.call(tokens, value);
      if (own && slot.calls[0] === own) own.isPaused = false;
      else if (!slot.calls[0] || slot.calls[0].isPaused)
        own = whileKnown(() => beginCall(slot, OF_SEQUENCE, kind)) ?? null;
      slot.hasYielded = hasYielded;
      return next.call(tokens, value).then(gave, threw);
    }),
    return: method((value: unknown) => {
      finish("done");
      return close.call(tokens, value);
    }),
  });
}

export function followCalls(library: Library): void {
  for (const [name, level, kind, methods] of ASYNC_METHODS) {
    const prototype = Object(library[name]?.prototype) as Methods;
    for (const method of methods)
      if (typeof prototype[method] === "function") followAsync(prototype, method, level, kind);
  }
  const prototype = library.LlamaContextSequence.prototype as Methods;
  // In newer versions, `evaluate` calls this one.
  const method = "evaluateWithMetadata" in prototype ? "evaluateWithMetadata" : "evaluate";
  intercept(
    prototype,
    method,
    (next) =>
      function (this: Sequence, ...args) {
        const tokens = next.apply(this as never, args) as Tokens;
        const kind = Object(args.at(-1))._noSampling ? "embed" : "generate";
        whileKnown(() => followTokens(tokens, slotOf(this), kind));
        return tokens;
      },
  );
}
