// The loads and runs of one model, over all its sessions.
import type { ModelRun, ModelSession } from "../adapters/inference-types.js";
import { CallTotals } from "../figures/call-totals.js";
import type { RecordedModel } from "../run/records.js";

const MAX_NOTED = 256;
const MAX_INPUTS = 32;
const MAX_INPUTS_LENGTH = 300;

type NotedRun = Pick<ModelRun, "askedMs" | "startMs" | "endMs"> & { isFailed: boolean; inputs: string };

export class ModelTotals {
  readonly #noted: NotedRun[] = [];
  readonly #loads = new CallTotals();
  readonly #runs = new CallTotals();
  readonly #waits = new CallTotals();
  /** Runs, by their inputs. */
  readonly #inputs = new Map<string, number>();
  /** The runs of one turn of the event loop, between which no timer or socket is served. */
  #turn = { startMs: -Infinity, ms: 0 };
  #longestTurnMs = 0;

  constructor(private readonly session: Pick<ModelSession, "framework" | "model" | "providers">) {}

  addLoad(startMs: number, endMs: number, isFailed: boolean): void {
    this.#loads.add(startMs, endMs, isFailed);
  }

  /** A model leaves the processor's caches cold, so runs are only noted here, and added up many at a time. */
  addRun({ askedMs, startMs, endMs, outputs }: ModelRun, inputs: string): void {
    if (this.#noted.push({ askedMs, startMs, endMs, isFailed: outputs === null, inputs }) >= MAX_NOTED)
      this.#addNoted();
  }

  #addNoted(): void {
    for (const { askedMs, startMs, endMs, isFailed, inputs } of this.#noted.splice(0)) {
      this.#runs.add(startMs, endMs, isFailed);
      if (askedMs !== null) this.#waits.add(askedMs, startMs);
      // A turn runs all that was asked for before it began. What is asked for meanwhile waits for the next.
      if (askedMs === null || askedMs > this.#turn.startMs) this.#turn = { startMs, ms: 0 };
      this.#turn.ms += endMs - startMs;
      this.#longestTurnMs = Math.max(this.#longestTurnMs, this.#turn.ms);

      const shapes = inputs.slice(0, MAX_INPUTS_LENGTH);
      const count = this.#inputs.get(shapes);
      if (count || this.#inputs.size < MAX_INPUTS) this.#inputs.set(shapes, (count ?? 0) + 1);
    }
  }

  read(): RecordedModel {
    this.#addNoted();
    const { framework, model, providers } = this.session;
    return {
      name: model,
      framework,
      providers,
      loads: this.#loads.figures(),
      runs: this.#runs.figures(),
      waits: this.#waits.figures(),
      longestBlockSeconds: this.#longestTurnMs / 1000,
      inputs: [...this.#inputs].map(([shapes, runs]) => ({ shapes, runs })).sort((a, b) => b.runs - a.runs),
    };
  }
}
