// One call that generates a text or embeds one, as its adapter drives it.
import type { BatchPart, Ending, GenerationInfo, GenerationListener } from "./language-types.js";
import { LANGUAGE_MODELS, shielded } from "./shielded.js";
import type { TokenHistory, Tokens } from "./token-history.js";

export class Generation {
  #hasOutput = false;
  #isEnded = false;
  /** Of the prompt that is being evaluated. */
  #prompt = { tokens: 0, seconds: 0 };

  constructor(
    readonly info: GenerationInfo,
    private readonly history: TokenHistory | null,
    private listeners: GenerationListener[],
  ) {}

  /** `tokens` are those of the part, or more, and begin at `position` in its sequence. */
  beforeBatch(part: BatchPart, position: number, tokens: Tokens, ms: number): void {
    const { history, listeners } = this;
    if (history) {
      if (position !== history.length || part.phase === "decode") this.#settlePrompt();
      history.write(position, tokens, part.promptTokens);
    }
    for (let at = 0; at < listeners.length; at++) listeners[at]?.beforeBatch(part.phase, ms);
  }

  afterBatch(part: BatchPart, share: number, seconds: number, isStep: boolean): void {
    const { listeners } = this;
    if (part.phase === "prefill") {
      this.#prompt.tokens += part.promptTokens;
      this.#prompt.seconds += share * seconds;
    }
    for (let at = 0; at < listeners.length; at++) listeners[at]?.afterBatch(part, share, seconds, isStep);
  }

  output(tokens: number, seconds: number, ms: number): void {
    const { listeners } = this;
    this.#settlePrompt();
    this.#hasOutput = true;
    for (let at = 0; at < listeners.length; at++) listeners[at]?.output(tokens, seconds, ms);
  }

  inside<T>(body: () => T): T {
    return this.listeners.reduce((inner, listener) => () => listener.inside(inner), body)();
  }

  /** Only the first counts. */
  end(ending: Ending, ms: number): void {
    if (this.#isEnded) return;
    this.#isEnded = true;
    shielded(LANGUAGE_MODELS, () => {
      this.#settlePrompt();
      this.history?.remember();
    });
    for (const listener of this.listeners) shielded(LANGUAGE_MODELS, () => listener.end(ending, ms));
    this.listeners = [];
  }

  #settlePrompt(): void {
    const { tokens, seconds } = this.#prompt;
    if (tokens === 0) return;
    this.#prompt = { tokens: 0, seconds: 0 };
    const { history, info } = this;
    const repeat =
      info.kind === "embed" ? history?.judgeWhole() : history?.judgePrompt(this.#hasOutput, info.size ?? Infinity);
    if (!repeat) return;
    const repeated = Math.min(tokens, repeat.tokens);
    for (const listener of this.listeners) listener.repeated(repeat.cause, repeated, (seconds * repeated) / tokens);
  }
}
