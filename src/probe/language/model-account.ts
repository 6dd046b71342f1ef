// One language model of one profiler: its tokens, its memory and its energy, over all its copies.
import { nowMs } from "../../base/clock.js";
import type { Listeners } from "../../base/listeners.js";
import { formatSite, type Site } from "../../base/sources/site.js";
import { unavailable } from "../../figures/figure.js";
import { type Bytes, type ContextKind, type LanguageModelState, ModelTokens } from "../../figures/generations.js";
import { type TokenCounts, TokenTotals } from "../../figures/token-totals.js";
import type { Ending, GenerationInfo, Holding, LanguageModel } from "../adapters/language-types.js";
import type { Core } from "../core.js";
import { BusyTime } from "../serving/busy-time.js";

const MAX_CONTEXT_KINDS = 16;

const noBytes = (): Bytes => ({ hostBytes: 0, gpuBytes: 0 });
const sumOf = ({ hostBytes, gpuBytes }: Bytes) => hostBytes + gpuBytes;

/** The copies of a model, or their contexts. */
class Held {
  count = 0;
  readonly now = noBytes();
  readonly peak = noBytes();

  change(by: number, memory: Bytes | null): void {
    this.count += by;
    for (const key of ["hostBytes", "gpuBytes"] as const) {
      this.now[key] += by * (memory?.[key] ?? 0);
      this.peak[key] = Math.max(this.peak[key], this.now[key]);
    }
  }
}

/** What one generation has done since it was last added to its model's totals. */
export class Tally {
  counts = new TokenTotals();
  sinceMs = nowMs();

  constructor(
    readonly section: string | null,
    readonly info: GenerationInfo,
  ) {}
}

/** Its times count from when it was asked for. */
export interface EndedGeneration {
  info: GenerationInfo;
  ending: Ending;
  seconds: number;
  firstTokenSeconds: number | null;
  outputTokens: number;
}

export type TokensTaken = Listeners<[GenerationInfo, TokenCounts]>;

export class ModelAccount {
  readonly tokens = new ModelTokens();
  readonly busy: BusyTime;
  /** Those of the generations that are under way. */
  readonly open = new Set<Tally>();
  isUsed = false;
  /** A context has held more than the run has been told. */
  hasNewPeak = false;
  readonly #held = { model: new Held(), context: new Held() };
  readonly #contexts = new Map<string, ContextKind>();
  #reloads: LanguageModelState["reloads"] = null;
  #joulesPerToken = unavailable("The energy of no token has been added up yet.");

  /** `model` is the latest copy. */
  constructor(
    public model: LanguageModel,
    private readonly core: Core,
    private readonly recordState: () => void,
    private readonly taken: TokensTaken,
  ) {
    this.busy = new BusyTime(core);
  }

  change(by: 1 | -1, holding: Holding): void {
    if (holding.kind !== "sequence") this.#held[holding.kind].change(by, holding.memory);
    if (by > 0) this.kindOf(holding);
  }

  addReload(seconds: number, site: Site | null): void {
    const { count = 0, seconds: earlier = 0 } = this.#reloads ?? {};
    this.#reloads = { count: count + 1, seconds: earlier + seconds, site };
  }

  /** Null for what is no context. */
  kindOf({ room, site, memory }: Holding): ContextKind | null {
    if (!room) return null;
    const key = `${room.size} ${room.sequences} ${site && formatSite(site)}`;
    const kind = this.#contexts.get(key) ?? { site, ...room, memory, peakTokens: 0, usedSequences: 0 };
    if (this.#contexts.size < MAX_CONTEXT_KINDS) this.#contexts.set(key, kind);
    return kind;
  }

  /** Adds it to the totals and to the run, and empties it. */
  take(tally: Tally, ms: number): void {
    const [counts, d] = [tally.counts.toCounts(), Math.round(1000 * (ms - tally.sinceMs)) / 1e6];
    if (Object.keys(counts).length === 0) return;
    tally.counts = new TokenTotals();
    tally.sinceMs = ms;
    this.tokens.add(tally.section, counts);
    this.taken.emit(tally.info, counts);
    if (this.hasNewPeak) this.recordState();
    this.hasNewPeak = false;
    this.core.record("tokens", { model: this.model.name, section: tally.section, d, ...counts });
  }

  takeOpen(): void {
    for (const tally of this.open) this.take(tally, nowMs());
  }

  /** Reading the energy may wait for the driver, so it is done only `withEnergy`. */
  read(withEnergy: boolean): LanguageModelState {
    const { model: copies, context: contexts } = this.#held;
    const { promptTokens, outputTokens } = this.tokens.totals;
    const joules = withEnergy && promptTokens + outputTokens > 0 ? this.busy.joulesEach() : null;
    if (joules && (joules.value === null || this.busy.totals.count > 0)) this.#joulesPerToken = joules;
    return {
      ...this.model,
      peaks: this.model.weights && { weights: copies.peak, contexts: contexts.peak },
      held: {
        models: copies.count,
        contexts: contexts.count,
        weightBytes: sumOf(copies.now),
        contextBytes: sumOf(contexts.now),
      },
      contexts: [...this.#contexts.values()],
      reloads: this.#reloads,
      joulesPerToken: this.#joulesPerToken,
    };
  }
}
