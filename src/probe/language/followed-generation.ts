// One generation as one profiler sees it: its sections, and its counts.
import { nowMs } from "../../base/clock.js";
import type { Site } from "../../base/sources/site.js";
import type { ContextKind } from "../../figures/generations.js";
import type { RepeatCause } from "../../figures/token-totals.js";
import { generationName, type Phase } from "../../format/format.js";
import type { BatchPart, Ending, GenerationInfo, GenerationListener } from "../adapters/language-types.js";
import type { Core } from "../core.js";
import type { Span } from "../sections/span.js";
import { beginModelSection } from "../serving/model-sections.js";
import { rationedCapture } from "../stacks/call-site.js";
import { type EndedGeneration, type ModelAccount, Tally } from "./model-account.js";

// A long generation is recorded in pieces, for `watch`, for the charts, and in case of a kill.
const PIECE_MS = 500;

const captureSite = rationedCapture(0.001);
/** The requests that have had a generation of each kind. */
const served = { generate: new WeakSet<Span>(), embed: new WeakSet<Span>() };

/** A server waits for a free sequence in its own code, so a request's first generation counts from the request's arrival. */
function askedMsOf(span: Span | null, kind: GenerationInfo["kind"]): number | null {
  let request = span;
  while (request?.parent) request = request.parent;
  if (!request?.arrivedMs || request.isEnded || served[kind].has(request)) return null;
  served[kind].add(request);
  return request.arrivedMs;
}

export class FollowedGeneration implements GenerationListener {
  readonly #span: Span | null;
  readonly #tally: Tally;
  readonly #context: ContextKind | null;
  readonly #site: Site | null;
  readonly #askedMs: number;
  #phase: Phase | null = null;
  #phaseSpan: Span | null = null;
  #lastTokenMs: number | null = null;
  #firstTokenSeconds: number | null = null;
  #outputTokens = 0;

  constructor(
    private readonly core: Core,
    private readonly account: ModelAccount,
    private readonly info: GenerationInfo,
    private readonly ended: (generation: EndedGeneration) => void,
  ) {
    const ms = nowMs();
    this.#span = beginModelSection(core, generationName(info.kind, info.model.name));
    this.#askedMs = askedMsOf(this.#span, info.kind) ?? ms;
    this.#site = (info.kind === "generate" && captureSite()) || null;
    this.#context = info.context && account.kindOf(info.context);
    this.#tally = new Tally(this.#span?.path.parent?.text || null, info);
    this.#tally.counts.count++;
    account.isUsed = true;
    account.open.add(this.#tally);
    account.busy.open(ms);
  }

  beforeBatch(phase: Phase, ms: number): void {
    if (ms - this.#tally.sinceMs >= PIECE_MS && this.#phase) this.account.take(this.#tally, ms);
    if (phase === this.#phase) return;
    if (this.#phase === null) this.#tally.counts.queue.add(1000 * (ms - this.#askedMs));
    this.#phase = phase;
    if (this.#phaseSpan) this.core.sections.end(this.#phaseSpan);
    this.#phaseSpan = this.#span && beginModelSection(this.core, phase, this.#span);
  }

  afterBatch(part: BatchPart, share: number, seconds: number, isStep: boolean): void {
    const [{ counts }, { size, slot, kind }, context] = [this.#tally, this.info, this.#context];
    if (part.phase === "decode") counts.decodeSeconds += share * seconds;
    else counts.prefillSeconds += share * seconds;
    counts.promptTokens += part.promptTokens;
    counts.batches += share;
    counts.batchTokens += part.tokens;
    counts.batchSequences += part.sequences;
    if (isStep) {
      counts.steps += share;
      counts.stepSeconds += share * seconds;
    }
    counts.contextTokens = Math.max(counts.contextTokens, part.length);
    if (size) counts.contextShare = counts.contextTokens / size;
    if (kind === "embed") this.account.busy.addItems(part.promptTokens);
    if (!context || (part.length <= context.peakTokens && slot < context.usedSequences)) return;
    this.account.hasNewPeak = true;
    context.peakTokens = Math.max(context.peakTokens, part.length);
    context.usedSequences = Math.max(context.usedSequences, slot + 1);
  }

  output(tokens: number, seconds: number, ms: number): void {
    const { counts } = this.#tally;
    counts.outputTokens += tokens;
    if (this.#phase === "decode") counts.decodeSeconds += seconds;
    else counts.prefillSeconds += seconds;
    if (this.#lastTokenMs === null) counts.firstToken.add(1000 * (ms - this.#askedMs));
    else counts.betweenTokens.add(1000 * (ms - this.#lastTokenMs), tokens);
    this.#lastTokenMs = ms;
    this.#firstTokenSeconds ??= (ms - this.#askedMs) / 1000;
    this.#outputTokens += tokens;
    this.account.busy.addItems(tokens);
  }

  repeated(cause: RepeatCause, tokens: number, seconds: number): void {
    this.#tally.counts.addRepeats({ cause, count: 1, tokens, seconds, site: this.#site });
  }

  inside<T>(body: () => T): T {
    return this.#phaseSpan ? this.core.sections.runInside(this.#phaseSpan, body, undefined) : body();
  }

  end(ending: Ending, ms: number): void {
    const { core, account } = this;
    if (this.#phaseSpan) core.sections.end(this.#phaseSpan);
    if (this.#span) core.sections.end(this.#span);
    if (core.sampling.stopped) return;
    if (ending !== "done") this.#tally.counts[ending]++;
    account.open.delete(this.#tally);
    account.take(this.#tally, ms);
    account.busy.close(ms);
    const [firstTokenSeconds, outputTokens] = [this.#firstTokenSeconds, this.#outputTokens];
    this.ended({ info: this.info, ending, seconds: (ms - this.#askedMs) / 1000, firstTokenSeconds, outputTokens });
  }
}
