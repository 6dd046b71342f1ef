// The loads and runs of one model, over all its sessions.

import { nowMs } from "../../base/clock.js";
import type { Site } from "../../base/sources/site.js";
import { CallTotals } from "../../figures/call-totals.js";
import type { RecordedModel } from "../../format/records.js";
import type { Inputs, ModelRun, ModelSession } from "../adapters/inference-types.js";
import type { NoteCall, Recording } from "../recording/recording.js";

const MAX_NOTED = 256;
const MAX_INPUTS = 32;
const MAX_INPUTS_LENGTH = 300;
const [MIN_INPUT_GROWTH, MIN_INPUT_RISES] = [2, 16];

type NotedRun = Pick<ModelRun, "askedMs" | "startMs" | "endMs"> & { isFailed: boolean; inputs: Inputs };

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
  #firstRunMs = Infinity;
  #reloads: RecordedModel["reloads"];
  /** The runs since the inputs last shrank. */
  #growth = { runs: 0, rises: 0, from: 0, to: Infinity };
  #longestGrowth: RecordedModel["growingInputs"];
  #largest: (Inputs & { startSeconds: number; seconds: number }) | undefined;
  #elements = 0;

  readonly #noteLoad: NoteCall | undefined;
  readonly #noteRun: NoteCall | undefined;

  constructor(
    private readonly session: Pick<ModelSession, "framework" | "model" | "providers" | "threads">,
    private readonly recording: Recording | null,
  ) {
    const { model: name, framework, providers } = session;
    this.#noteLoad = recording?.addCallee({ kind: "load", name, framework, providers });
    this.#noteRun = recording?.addCallee({ kind: "run", name, framework, providers });
  }

  addLoad(startMs: number, endMs: number, isFailed: boolean, site: Site | null): void {
    this.#noteLoad?.(startMs, endMs, null, isFailed);
    this.#loads.add(startMs, endMs, isFailed);
    this.#addNoted();
    if (isFailed || startMs < this.#firstRunMs) return;
    const { count = 0, seconds = 0 } = this.#reloads ?? {};
    this.#reloads = { count: count + 1, seconds: seconds + (endMs - startMs) / 1000, site };
  }

  /** A model leaves the processor's caches cold, so runs are only noted here, and added up many at a time. */
  addRun({ askedMs, startMs, endMs, outputs }: ModelRun, inputs: Inputs): void {
    this.#noteRun?.(startMs, endMs, askedMs === null ? null : startMs - askedMs, outputs === null);
    if (this.#noted.push({ askedMs, startMs, endMs, isFailed: outputs === null, inputs }) >= MAX_NOTED)
      this.#addNoted();
  }

  #addNoted(): void {
    for (const { askedMs, startMs, endMs, isFailed, inputs } of this.#noted.splice(0)) {
      this.#runs.add(startMs, endMs, isFailed);
      this.#firstRunMs = Math.min(this.#firstRunMs, startMs);
      this.#followGrowth(inputs.elements);
      this.#elements += inputs.elements;
      if (askedMs !== null) this.#waits.add(askedMs, startMs);
      // A turn runs all that was asked for before it began. What is asked for meanwhile waits for the next.
      if (askedMs === null || askedMs > this.#turn.startMs) this.#turn = { startMs, ms: 0 };
      this.#turn.ms += endMs - startMs;
      this.#longestTurnMs = Math.max(this.#longestTurnMs, this.#turn.ms);

      const shapes = inputs.shapes.slice(0, MAX_INPUTS_LENGTH);
      if (this.recording && inputs.elements > (this.#largest?.elements ?? 0))
        this.#largest = {
          shapes,
          elements: inputs.elements,
          startSeconds: this.recording.seconds - (nowMs() - startMs) / 1000,
          seconds: (endMs - startMs) / 1000,
        };
      const count = this.#inputs.get(shapes);
      if (count || this.#inputs.size < MAX_INPUTS) this.#inputs.set(shapes, (count ?? 0) + 1);
    }
  }

  #followGrowth(elements: number): void {
    if (elements < this.#growth.to) this.#growth = { runs: 0, rises: 0, from: elements, to: elements };
    const growth = this.#growth;
    growth.runs++;
    if (elements === growth.to) return;
    growth.to = elements;
    const { runs, from } = growth;
    const isClear = ++growth.rises >= MIN_INPUT_RISES && elements >= MIN_INPUT_GROWTH * from;
    if (isClear && runs > (this.#longestGrowth?.runs ?? 0)) this.#longestGrowth = { runs, from, to: elements };
  }

  read(): RecordedModel {
    this.#addNoted();
    const { framework, model, providers, threads } = this.session;
    const runs = this.#runs.figures();
    return {
      name: model,
      framework,
      providers,
      loads: this.#loads.figures(),
      runs,
      waits: this.#waits.figures(),
      longestBlockSeconds: this.#longestTurnMs / 1000,
      inputs: [...this.#inputs].map(([shapes, runs]) => ({ shapes, runs })).sort((a, b) => b.runs - a.runs),
      reloads: this.#reloads,
      growingInputs: this.#longestGrowth,
      largestInput: this.#largest && { ...this.#largest, meanElements: this.#elements / (runs?.count ?? 1) },
      threads,
    };
  }
}
