import { trainingOf } from "../adapters/training.js";
import type { FitHandlers, FitListener, ModelLike, OptimizerLike, YieldEvery } from "../adapters/types.js";
import { aBoolean, aNumber, anInteger, checkOptions, either, invalid, oneOf } from "../base/arguments.js";
import { log } from "../base/logger.js";
import { captureGradients, type GradientCapture } from "../numerics/health.js";
import type { Hook, TrainingState } from "./hook.js";
import { defaultHooks } from "./hooks/defaults.js";
import { Loop, type MonitorOptions } from "./loop.js";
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

/** Where the latest fit with each profiler ended its latest epoch. */
const latestEpochEnds = new WeakMap<object, { epoch: number; step: number; suffix: string }>();

class FitFollower implements FitListener {
  loop: Loop | null = null;
  readonly #hooks: readonly Hook[];
  #plan: Parameters<FitListener["beginTraining"]>[0] | null = null;
  #capture: GradientCapture | null = null;
  #sawNonFinite = false;
  /** Epochs from before a resumption, whose steps cannot be counted until an epoch has shown its length. */
  #uncountedEpochs = 0;

  constructor(
    private readonly model: ModelLike,
    private readonly options: FitCallbackOptions,
    private suffix: string,
  ) {
    this.#hooks = options.hooks ?? defaultHooks();
  }

  get #loop(): Loop {
    return this.loop as Loop;
  }

  beginTraining(plan: Parameters<FitListener["beginTraining"]>[0]): void {
    const earlier = this.loop;
    this.loop = new Loop(this.options, this.#hooks, {
      drawsBar: plan.hasOwnBar,
      holdsTensorsInTests: true,
      suffix: this.suffix,
      model: this.model,
    });
    // A callback that is used again counts on, so that its curves do not double back.
    this.loop.train.step = earlier?.train.step ?? 0;
    this.loop.test.step = earlier?.test.step ?? 0;
    this.loop.epoch = earlier?.epoch ?? 0;
    this.#plan = plan;
    this.#sawNonFinite = false;
  }

  endTraining(): void {
    this.#capture?.cancel();
    this.#loop.stop();
  }

  beginEpoch(index: number): void {
    const loop = this.#loop;
    // Only now is `initialEpoch` known.
    if (this.#plan) {
      const { epochs, stepsPerEpoch } = this.#plan;
      const initialEpoch = index > 0 ? index : loop.epoch;
      const latest = latestEpochEnds.get(loop.profiler);
      const stepsSeen = latest?.epoch === initialEpoch ? latest.step : 0;
      // A new model that begins where another ended was loaded from its checkpoint, and goes on under its names.
      if (index > 0 && loop.train.step === 0 && latest?.epoch === index)
        this.suffix = loop.driver.suffix = latest.suffix;
      if (loop.core.runFolder !== null)
        loop.core.recordSettings(trainingOf(this.model)?.settingsOf?.(this.model) ?? {}, this.suffix);
      const initialStep = loop.train.step || (stepsPerEpoch === null ? stepsSeen : initialEpoch * stepsPerEpoch);
      this.#uncountedEpochs = initialStep === 0 ? initialEpoch : 0;
      loop.beginTraining({ epochs: epochs && epochs + initialEpoch - index, stepsPerEpoch, initialEpoch, initialStep });
      this.#plan = null;
    }
    loop.openEpoch();
  }

  /** What other callbacks have added to the logs becomes epoch-only metrics. */
  endEpoch(metrics: Record<string, number>): void {
    const { train, test, epoch, profiler } = this.#loop;
    for (const [name, value] of Object.entries(metrics)) {
      const known = train.metrics.has(name) || (name.startsWith("val_") && test.metrics.has(name.slice(4)));
      if (!known) train.setMetric(name, value);
    }
    train.step += this.#uncountedEpochs * train.stepInEpoch;
    this.#uncountedEpochs = 0;
    latestEpochEnds.set(profiler, { epoch, step: train.step, suffix: this.suffix });
    this.#loop.endEpoch();
  }

  beginStep(): void {
    const loop = this.#loop;
    const { healthEvery } = this.options;
    if (healthEvery && loop.phase === "train" && (loop.train.step + 1) % healthEvery === 0) {
      this.#capture = captureGradients(this.model as unknown as { optimizer: OptimizerLike });
    }
    loop.beginStep();
  }

  endStep(values: Record<string, number>, size: number): void {
    const loop = this.#loop;
    if (loop.phase === "test") {
      loop.endStep({ size, values: {}, epochOnly: values });
      return;
    }
    const health = this.#capture?.stats;
    this.#capture?.cancel();
    this.#capture = null;
    loop.endStep({ size, values, health });
    if (!Number.isFinite(values.loss ?? 0) && !this.#sawNonFinite) this.#reportNonFinite(values.loss as number);
  }

  awaitData(): void {
    this.#loop.awaitData();
  }

  beginTesting(): void {
    this.#loop.beginTesting();
  }

  endTesting(): void {
    this.#loop.endTesting();
  }

  #reportNonFinite(loss: number): void {
    const { logger, epoch, train, rank, worldSize } = this.#loop;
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
  return fitCallbackWithSuffix(model, options, "");
}

/** `suffix` is added to the names of its epochs and metrics. */
export function fitCallbackWithSuffix(model: ModelLike, options: FitCallbackOptions, suffix: string): FitCallback {
  const training = trainingOf(model);
  if (!training) throw invalid("the first argument of fitCallback", "the model that is to be fitted", model);
  checkOptions("fitCallback", options, {
    ...monitorRules,
    healthEvery: anInteger(1),
    stopOnNonFinite: aBoolean,
    yieldEvery: either(oneOf("auto", "batch", "epoch", "never"), aNumber(0)),
  });
  const follower = new FitFollower(model, { ...options }, suffix);
  const callback = training.followFit(model, follower, options.yieldEvery);
  return Object.defineProperty(callback, "state", { get: () => follower.loop }) as FitCallback;
}
