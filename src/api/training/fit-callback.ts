import { aBoolean, aNumber, anInteger, checkOptions, either, invalid, oneOf } from "../../base/arguments.js";
import { log } from "../../base/logger.js";
import type { FitHandlers, ModelLike, OptimizerLike, YieldEvery } from "../../probe/adapters/adapter-types.js";
import { trainingOf } from "../../probe/adapters/training.js";
import { captureGradients, type GradientCapture } from "../../probe/numerics/health.js";
import { FitFollower, type FitPlan } from "../../probe/training/fit-follower.js";
import type { TrainingState } from "./hook.js";
import { HookedLoop, type MonitorOptions } from "./hooked-loop.js";
import { defaultHooks } from "./hooks/defaults.js";
import { monitorRules } from "./monitor.js";

export interface FitCallbackOptions extends MonitorOptions {
  /** Take health statistics of the weights and gradients every this many steps. */
  healthEvery?: number;
  /** Stop at the first loss that is NaN or infinite. Default false: it is only reported. */
  stopOnNonFinite?: boolean;
  /** How often to let the event loop run. Default: as `fit`'s own option of this name. */
  yieldEvery?: YieldEvery;
}

export interface FitCallback extends FitHandlers {
  /** The state of the running or the latest `fit`; null before the first. */
  readonly state: TrainingState | null;
}

/** Adds health statistics, and the watch for a loss that is not finite. */
class HookedFollower extends FitFollower<HookedLoop> {
  #capture: GradientCapture | null = null;
  #sawNonFinite = false;

  constructor(
    model: ModelLike,
    private readonly options: FitCallbackOptions,
  ) {
    const hooks = options.hooks ?? defaultHooks();
    super(model, (driver) => new HookedLoop(options, hooks, driver), "");
  }

  override beginTraining(plan: FitPlan): void {
    super.beginTraining(plan);
    this.#sawNonFinite = false;
  }

  override endTraining(): void {
    this.#capture?.cancel();
    super.endTraining();
  }

  override beginStep(): void {
    const { phase, train } = this.running;
    const { healthEvery } = this.options;
    if (healthEvery && phase === "train" && (train.step + 1) % healthEvery === 0) {
      this.#capture = captureGradients(this.model as unknown as { optimizer: OptimizerLike });
    }
    super.beginStep();
  }

  protected override endTrainingStep(values: Record<string, number>, size: number): void {
    const health = this.#capture?.stats;
    this.#capture?.cancel();
    this.#capture = null;
    this.running.endStep({ size, values, health });
    if (!Number.isFinite(values.loss ?? 0) && !this.#sawNonFinite) this.#reportNonFinite(values.loss as number);
  }

  #reportNonFinite(loss: number): void {
    const { logger, epoch, train, rank, worldSize } = this.running;
    const { stopOnNonFinite } = this.options;
    this.#sawNonFinite = true;
    if (stopOnNonFinite) trainingOf(this.model)?.stopFit(this.model);
    const where = `step ${train.step} (epoch ${epoch}${worldSize > 1 ? `, rank ${rank}` : ""})`;
    const outcome = stopOnNonFinite ? ", so training stops" : "";
    log(
      logger,
      "error",
      `[tensorglass] The loss is ${loss} at ${where}${outcome}. nanGuard() finds the op that caused it.`,
    );
  }
}

/** For `callbacks` of `model.fit` and `model.fitDataset`, alone or in a list with others. */
export function fitCallback(model: ModelLike, options: FitCallbackOptions = {}): FitCallback {
  const training = trainingOf(model);
  if (!training) throw invalid("the first argument of fitCallback", "the model that is to be fitted", model);
  checkOptions("fitCallback", options, {
    ...monitorRules,
    healthEvery: anInteger(1),
    stopOnNonFinite: aBoolean,
    yieldEvery: either(oneOf("auto", "batch", "epoch", "never"), aNumber(0)),
  });
  const follower = new HookedFollower(model, { ...options });
  const callback = training.followFit(model, follower, options.yieldEvery);
  return Object.defineProperty(callback, "state", { get: () => follower.loop }) as FitCallback;
}
