// The batches of one context. One loop of the library's serves all sequences, so the async context says nothing here.
// A part of a batch belongs to the oldest call that is open on its sequence, since the library serves those in order.
import { nowMs } from "../../../base/clock.js";
import { intercept } from "../../../base/intercept.js";
import { LLAMA } from "../../../format/framework-info.js";
import type { Generation } from "../generation.js";
import type { BatchPart, Ending, Holding } from "../language-types.js";
import { noteFault } from "../shielded.js";
import { TokenHistory } from "../token-history.js";
import type { NativeContext } from "./library.js";

/** A chat session calls a chat, which calls its sequence, as a completion does. Only the outermost call is a generation. */
export const [OF_SESSION, OF_TEXT, OF_SEQUENCE] = [0, 1, 2];

export interface Call {
  level: number;
  generation: Generation;
  /** It is an iterator of the job's own, between two tokens. The job may never come back to it. */
  isPaused: boolean;
}

/** One of a context's places for a sequence. */
export class Slot {
  /** Oldest first. */
  calls: Call[] = [];
  /** The sequence that has it now. */
  holding: Holding | null = null;
  /** That sequence has been in a batch. */
  isUsed = false;
  /** Of the iterator that evaluates now: whether it has given a token. Null where none does. */
  hasYielded: boolean | null = null;
  /** It has been in a batch since its last token. */
  isSampling = false;
  #history: TokenHistory | undefined;

  constructor(
    readonly batches: Batches,
    readonly id: number,
  ) {}

  get context(): Holding {
    return this.batches.context;
  }

  get history(): TokenHistory {
    this.#history ??= new TokenHistory(this.context.model.name, this.batches.takeFirstCause());
    return this.#history;
  }

  end(call: Call, ending: Ending): void {
    this.calls = this.calls.filter((each) => each !== call);
    call.generation.end(ending, nowMs());
  }

  endPaused(): void {
    const [oldest] = this.calls;
    if (oldest?.isPaused) this.end(oldest, "done");
  }

  take(holding: Holding): void {
    this.endPaused();
    this.holding = holding;
    this.isUsed = false;
  }

  free(holding: Holding | null): void {
    if (this.holding !== holding) return;
    this.endPaused();
    this.holding = null;
  }
}

export class Batches {
  readonly #slots = new Map<number, Slot>();
  #parts: { slot: Slot; generation: Generation; part: BatchPart; position: number; tokens: Uint32Array }[] = [];
  /** Up to then, the context's time has been given to generations. */
  #countedUntilMs = 0;
  #hasHistory = false;

  constructor(readonly context: Holding) {}

  /** The prototype's methods are read-only, so the context gets its own. */
  follow(native: NativeContext): void {
    intercept(native, "addToBatch", (next) => (...args) => {
      const indexes = next.apply(native, args);
      try {
        this.#add(args[0], args[1], args[2], args[3]);
      } catch (error) {
        noteFault(LLAMA, error);
      }
      return indexes;
    });
    intercept(native, "decodeBatch", (next) => (...args) => {
      const startMs = nowMs();
      const decoded = next.apply(native, args);
      try {
        this.#followDecode(decoded, startMs);
      } catch (error) {
        noteFault(LLAMA, error);
      }
      return decoded;
    });
  }

  slotOf(id: number): Slot {
    const slot = this.#slots.get(id) ?? new Slot(this, id);
    this.#slots.set(id, slot);
    return slot;
  }

  takeFirstCause(): "freshContext" | "otherSequence" {
    const isFirst = !this.#hasHistory;
    this.#hasHistory = true;
    return isFirst ? "freshContext" : "otherSequence";
  }

  /** The seconds since its latest batch or token, in which tokens were sampled. */
  takeSecondsUntil(ms: number): number {
    const seconds = Math.max(0, ms - this.#countedUntilMs) / 1000;
    this.#countedUntilMs = Math.max(ms, this.#countedUntilMs);
    return seconds;
  }

  /** Null unless all its sequences have done their work, and lie idle. */
  unusedSequence(): Holding | null {
    const slots = [...this.#slots.values()];
    const isDone = ({ holding, isUsed, calls }: Slot) => holding && isUsed && calls.length === 0;
    return slots.every(isDone) ? (slots[0]?.holding ?? null) : null;
  }

  abandonAll(): void {
    for (const slot of this.#slots.values()) slot.endPaused();
  }

  #add(id: number, position: number, tokens: Uint32Array, logits: Uint32Array | boolean): void {
    const slot = this.#slots.get(id);
    const generation = slot?.calls[0]?.generation;
    if (!slot || !generation) return;
    const sampled = typeof logits === "object" ? logits.length : Number(logits);
    const isDecode = slot.hasYielded === true && sampled === tokens.length;
    // A speculative decoder adds its guesses to the prompt, and samples after each.
    const guesses = slot.hasYielded === null ? 0 : Math.max(0, sampled - 1);
    const part: BatchPart = {
      phase: isDecode ? "decode" : "prefill",
      tokens: tokens.length,
      promptTokens: isDecode ? 0 : tokens.length - guesses,
      sequences: 1,
      length: position + tokens.length,
    };
    this.#parts.push({ slot, generation, part, position, tokens });
  }

  /** The batch is under way in another thread, so what is done here costs the job no time. */
  #followDecode(decoded: Promise<unknown>, startMs: number): void {
    const parts = this.#parts;
    this.#parts = [];
    let [total, isStep] = [0, true];
    for (const { slot, generation, part, position, tokens } of parts) {
      total += part.tokens;
      isStep &&= part.phase === "decode";
      slot.isUsed = slot.isSampling = true;
      generation.beforeBatch(part, position, tokens, startMs);
    }
    const count = () => {
      try {
        const endMs = nowMs();
        this.#countedUntilMs = endMs;
        for (const { generation, part } of parts)
          generation.afterBatch(part, part.tokens / total, (endMs - startMs) / 1000, isStep);
      } catch (error) {
        noteFault(LLAMA, error);
      }
    };
    // The library awaits it too, and hands an error on to the job.
    decoded.then(count, ignore);
  }
}

function ignore(): void {}
