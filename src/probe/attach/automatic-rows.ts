// The sections and losses that `tensorglass run` adds to a job, and their names.

import { BETWEEN_STEPS, isPartOfStep, START_UP } from "../../format/format.js";
import type { TrainingCapability } from "../adapters/adapter.js";
import type { FitHandlers, ModelLike, Settings, TrainingObserver } from "../adapters/adapter-types.js";
import { trainingOf } from "../adapters/training.js";
import type { Core } from "../core.js";
import { jobsRecorders } from "../recording/recorders.js";
import type { Span } from "../sections/span.js";
import { threadEdges } from "../sections/thread-edges.js";
import { FitFollower } from "../training/fit-follower.js";
import { Loop, type LoopDriver } from "../training/loop.js";

const MAX_NAMED_MODELS = 16;
// The parts of a step hand their tensors on to the next, so growth across them is no leak.
const PART_OF_A_STEP = { holdsTensors: true };

/** A class, since V8 makes an object literal with a computed key in its slow runtime. */
class OpenRow implements Disposable {
  constructor(
    private readonly rows: AutomaticRows,
    private readonly span: Span,
    private readonly isStep: boolean,
  ) {}

  [Symbol.dispose](): void {
    this.rows.end(this.span, this.isStep);
  }
}

export class AutomaticRows implements TrainingObserver {
  /** For each kind of work, the models that have done it, with what each adds to its names. */
  readonly #suffixes = new Map<string, Map<string | null, string>>();
  /** By suffix. A step that accumulates gradients has several losses, all with its number. */
  readonly #steps = new Map<string, { lossName: string; begun: number }>();
  #startUp: Span | null = null;
  #gap: Span | null = null;

  constructor(
    private readonly core: Core,
    /** The part of the start-up that lies before the profiler's. Null where the job's own sections may cover it. */
    startUpSeconds: number | null,
  ) {
    if (startUpSeconds !== null) {
      this.#startUp = core.sections.begin(START_UP, "process", { holdsTensors: true, earlierSeconds: startUpSeconds });
    }
    // A section of the job's own profiler would overlap these two.
    threadEdges.add((_span, _isBegin, owner) => owner !== core.sections.open && this.leaveOpenRows());
  }

  /** Ends the start-up. A gap that no step ends was none between steps, and is dropped. */
  leaveOpenRows(): void {
    const gap = this.#gap;
    this.#gap = null;
    if (gap) this.core.sections.discard(gap);
    this.started();
  }

  started(): void {
    const startUp = this.#startUp;
    this.#startUp = null;
    if (startUp) this.core.sections.end(startUp);
  }

  callbackFor(model: ModelLike, name: string): FitHandlers {
    this.leaveOpenRows();
    const makeLoop = (driver: LoopDriver) => new Loop(this.core, driver, this.core.warn);
    const follower = new FitFollower(model, makeLoop, this.#suffixOf("step", name));
    return (trainingOf(model) as TrainingCapability).followFit(model, follower, undefined);
  }

  begin(name: string, model: string | null): Disposable {
    const { sections } = this.core;
    if (name === "step" && this.#gap) sections.end(this.#gap);
    this.leaveOpenRows();
    const isOfModel = name === "step" || model !== null;
    const options = isPartOfStep(name) ? PART_OF_A_STEP : undefined;
    const span = sections.begin(isOfModel ? name + this.#suffixOf(name, model) : name, "process", options);
    if (name === "step") this.#stepsOf(model).begun++;
    return new OpenRow(this, span, name === "step");
  }

  end(span: Span, isStep: boolean): void {
    const { sections } = this.core;
    this.leaveOpenRows();
    sections.end(span);
    if (isStep && jobsRecorders().length === 0) this.#gap = sections.begin(BETWEEN_STEPS, "process");
  }

  loss(value: number, model: string | null): void {
    const { lossName, begun } = this.#stepsOf(model);
    const values: Record<string, number> = {};
    values[lossName] = value;
    this.core.publishMetrics(values, "train", begun);
  }

  settings(values: Settings, model: string | null): void {
    this.core.recordSettings(values, this.#suffixOf("step", model));
  }

  #stepsOf(model: string | null): { lossName: string; begun: number } {
    const suffix = this.#suffixOf("step", model);
    const known = this.#steps.get(suffix);
    if (known) return known;
    const steps = { lossName: `loss${suffix}`, begun: 0 };
    this.#steps.set(suffix, steps);
    return steps;
  }

  /** The first model to do a kind of work has the plain name, as a job's only model has. */
  #suffixOf(kind: string, model: string | null): string {
    const known = this.#suffixes.get(kind)?.get(model);
    if (known !== undefined) return known;
    const suffixes = this.#suffixes.get(kind) ?? new Map<string | null, string>();
    this.#suffixes.set(kind, suffixes);
    if (suffixes.size < MAX_NAMED_MODELS)
      suffixes.set(model, suffixes.size === 0 ? "" : ` (${model?.slice(0, 100) ?? "no model"})`);
    return suffixes.get(model) ?? " (other models)";
  }
}
