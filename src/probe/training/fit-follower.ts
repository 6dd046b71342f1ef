// Drives a loop by the events of a framework's own `fit`, and counts its steps on from one fit to the next.
import type { FitListener, ModelLike } from "../adapters/adapter-types.js";
import { trainingOf } from "../adapters/training.js";
import type { Loop, LoopDriver } from "./loop.js";

/** Where the latest fit with each profiler ended its latest epoch. */
const latestEpochEnds = new WeakMap<object, { epoch: number; step: number; suffix: string }>();

export type FitPlan = Parameters<FitListener["beginTraining"]>[0];

export class FitFollower<L extends Loop = Loop> implements FitListener {
  loop: L | null = null;
  #plan: FitPlan | null = null;
  /** Epochs from before a resumption, whose steps cannot be counted until an epoch has shown its length. */
  #uncountedEpochs = 0;

  /** `suffix` is added to the names of its epochs and metrics. */
  constructor(
    protected readonly model: ModelLike,
    private readonly makeLoop: (driver: LoopDriver) => L,
    private suffix: string,
  ) {}

  protected get running(): L {
    return this.loop as L;
  }

  beginTraining(plan: FitPlan): void {
    const earlier = this.loop;
    const { suffix, model } = this;
    this.loop = this.makeLoop({ drawsBar: plan.hasOwnBar, holdsTensorsInTests: true, suffix, model });
    // A callback that is used again counts on, so that its curves do not double back.
    this.loop.train.step = earlier?.train.step ?? 0;
    this.loop.test.step = earlier?.test.step ?? 0;
    this.loop.epoch = earlier?.epoch ?? 0;
    this.#plan = plan;
  }

  endTraining(): void {
    this.running.stop();
  }

  beginEpoch(index: number): void {
    const loop = this.running;
    // Only now is `initialEpoch` known.
    if (this.#plan) {
      const { epochs, stepsPerEpoch } = this.#plan;
      const initialEpoch = index > 0 ? index : loop.epoch;
      const latest = latestEpochEnds.get(loop.core);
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
    const { train, test, epoch, core } = this.running;
    for (const [name, value] of Object.entries(metrics)) {
      const known = train.metrics.has(name) || (name.startsWith("val_") && test.metrics.has(name.slice(4)));
      if (!known) train.setMetric(name, value);
    }
    train.step += this.#uncountedEpochs * train.stepInEpoch;
    this.#uncountedEpochs = 0;
    latestEpochEnds.set(core, { epoch, step: train.step, suffix: this.suffix });
    this.running.endEpoch();
  }

  beginStep(): void {
    this.running.beginStep();
  }

  endStep(values: Record<string, number>, size: number): void {
    if (this.running.phase === "test") this.running.endStep({ size, values: {}, epochOnly: values });
    else this.endTrainingStep(values, size);
  }

  awaitData(): void {
    this.running.awaitData();
  }

  beginTesting(): void {
    this.running.beginTesting();
  }

  endTesting(): void {
    this.running.endTesting();
  }

  protected endTrainingStep(values: Record<string, number>, size: number): void {
    this.running.endStep({ size, values });
  }
}
