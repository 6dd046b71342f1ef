// What a profiler follows of language models, with no change to the job.
import { nowMs } from "../../base/clock.js";
import { Listeners } from "../../base/listeners.js";
import type { Site } from "../../base/sources/site.js";
import { type Generations, generationsOf } from "../../figures/generations.js";
import { contextName, modelLoadName } from "../../format/format.js";
import type { FieldsOf } from "../../format/records.js";
import { frameworks } from "../adapters/frameworks.js";
import { watchLanguageModels } from "../adapters/language-events.js";
import type {
  GenerationInfo,
  Holding,
  LanguageListener,
  LanguageModel,
  Refusal,
  Releaser,
} from "../adapters/language-types.js";
import type { Core } from "../core.js";
import { storableMessage } from "../recording/failure-records.js";
import { beginModelSection } from "../serving/model-sections.js";
import { type Release, Unreleased } from "../serving/unreleased.js";
import { whileAlive } from "../while-alive.js";
import { FollowedGeneration } from "./followed-generation.js";
import { type EndedGeneration, ModelAccount, type TokensTaken } from "./model-account.js";

const watches = new WeakMap<Core, LanguageWatch>();

/** It is made outside the class, so that it holds its profiler only weakly. */
const weakly = (held: WeakRef<LanguageWatch>): LanguageListener => ({
  making: (...args) => held.deref()?.making(...args),
  held: (holding) => held.deref()?.held(holding),
  released: (holding, by) => held.deref()?.released(holding, by),
  exhausted: (holding) => held.deref()?.exhausted(holding),
  generating: (info) => held.deref()?.generating(info),
});

const originOf = ({ model, site }: Holding) => ({ framework: model.framework, model: model.name, site });

export class LanguageWatch implements LanguageListener {
  readonly generationEnded = new Listeners<[EndedGeneration]>();
  /** A long generation tells of its tokens piece by piece. */
  readonly tokensTaken: TokensTaken = new Listeners();
  readonly #accounts = new Map<string, ModelAccount>();
  readonly #unreleased = new Unreleased();
  readonly #releases = new WeakMap<Holding, Release>();
  /** Of each model, the first copy and the first context give the settings. */
  readonly #withSettings = new Set<string>();
  #refusal: FieldsOf<"languageModels">["refusal"] = null;

  constructor(private readonly core: Core) {
    watches.set(core, this);
    frameworks.prepareForLanguageModels();
    whileAlive(core, watchLanguageModels(weakly(new WeakRef(this))));
    core.on(core.runFolder === null ? "stopping" : "closing", () => this.#settle());
    core.on("status", () => this.#write(true));
  }

  making(kind: "model" | "context", model: string, site: Site | null): (refusal: Refusal | null) => void {
    const span = beginModelSection(this.core, kind === "model" ? modelLoadName(model) : contextName(model));
    const [startMs, account] = [nowMs(), this.#accounts.get(model)];
    const isReload = kind === "model" && account?.isUsed;
    return (refusal) => {
      if (span) this.core.sections.end(span);
      if (isReload && !refusal) account.addReload((nowMs() - startMs) / 1000, site);
      if (!refusal?.isForMemory) return;
      this.#refusal = { kind, model, message: storableMessage(refusal.message), site };
      this.#write(false);
    };
  }

  held(holding: Holding): void {
    const { kind, model, memory, settings } = holding;
    const account = this.#accountOf(model);
    account.change(1, holding);
    const bytes = memory && memory.hostBytes + memory.gpuBytes;
    this.#releases.set(holding, this.#unreleased.add(kind, originOf(holding), bytes));
    if (kind === "sequence") return;
    if (kind === "model") account.model = model;
    const [first] = this.#accounts.keys();
    const key = `${kind} ${model.name}`;
    if (!this.#withSettings.has(key))
      this.core.recordSettings(settings, first === model.name ? "" : ` (${model.name})`);
    this.#withSettings.add(key);
    this.#write(false);
  }

  /** What only the collector has freed was not disposed of, and still counts as leaked. */
  released(holding: Holding, by: Releaser): void {
    this.#accountOf(holding.model).change(-1, holding);
    if (by !== "collector") this.#releases.get(holding)?.(by === "owner");
    if (holding.kind !== "sequence") this.#write(false);
  }

  exhausted(sequence: Holding): void {
    this.#unreleased.noteExhausted("sequence", originOf(sequence));
    this.core.recording?.hurry();
  }

  generating(info: GenerationInfo): FollowedGeneration {
    const isNew = !this.#accounts.has(info.model.name);
    const account = this.#accountOf(info.model);
    if (isNew) this.#write(false);
    return new FollowedGeneration(this.core, account, info, (ended) => {
      this.#unreleased.noteWork();
      this.generationEnded.emit(ended);
    });
  }

  /** For the end of the run: all tokens and all energy so far count from now on. */
  #settle(): void {
    for (const account of this.#accounts.values()) {
      account.takeOpen();
      account.busy.settle();
    }
  }

  generations(): Generations[] {
    const accounts = [...this.#accounts.values()];
    const isShared = accounts.filter(({ isUsed }) => isUsed).length > 1;
    const gap = frameworks.languageGap();
    if (gap) this.core.warn("language models", gap);
    return accounts.map((account) => {
      account.takeOpen();
      return generationsOf(account.read(true), account.tokens, this.core.conditions.devices, isShared);
    });
  }

  #accountOf(model: LanguageModel): ModelAccount {
    const account =
      this.#accounts.get(model.name) ?? new ModelAccount(model, this.core, () => this.#write(false), this.tokensTaken);
    this.#accounts.set(model.name, account);
    return account;
  }

  #write(withEnergy: boolean): void {
    if (this.core.runFolder === null) return;
    const [refusal, gap] = [this.#refusal, frameworks.languageGap()];
    if (this.#accounts.size === 0 && !refusal && !gap) return;
    const models = [...this.#accounts.values()].map((account) => account.read(withEnergy));
    this.core.record("languageModels", { models, leaks: this.#unreleased.leaks(), refusal, gap });
  }
}

export const languageOf = (core: Core) => watches.get(core) as LanguageWatch;
