// The hooks that log one line after an epoch, and one after a test.

import { aBoolean, anInteger, type Rule } from "../../../base/arguments.js";
import { printable } from "../../../base/printable.js";
import { formatBytes, formatCount, formatMetric } from "../../../base/units.js";
import { type Figure, formatFigure } from "../../../figures/figure.js";
import { readLevels } from "../../../probe/sampling/levels.js";
import type { PhaseState } from "../../../probe/training/phase-state.js";
import { describeLeak } from "../../../reader/checks/leak-text.js";
import type { Phase, TrainingState } from "../hook.js";
import { loopOf } from "../hooked-loop.js";
import { type HookOptions, LoggingHook, labelOf } from "./logging-hook.js";

export interface EpochHookOptions extends HookOptions {
  /** Log every this many epochs. Default 1. */
  interval?: number;
  /** Log after testing too. Default true. */
  logTest?: boolean;
}

abstract class EpochLineHook<Options extends EpochHookOptions> extends LoggingHook<Options> {
  /** Of a test inside an epoch, kept until the epoch's own line is out. */
  #testLines: string[] = [];

  constructor(name: string, options: Options, rules: Record<Exclude<keyof Options, keyof EpochHookOptions>, Rule>) {
    super(name, options, { interval: anInteger(1), logTest: aBoolean, ...rules } as Record<keyof Options, Rule>);
  }

  protected abstract parts(state: TrainingState, phase: Phase): string[];

  protected logsHere(state: TrainingState): boolean {
    return state.logsMetrics;
  }

  afterEpoch(state: TrainingState): void {
    for (const line of [...this.#lines(state, "train"), ...this.#testLines.splice(0)]) this.log(state, line);
  }

  afterTesting(state: TrainingState): void {
    if (this.options.logTest === false) return;
    const { stepInEpoch, stepsPerEpoch } = state.train;
    const epochGoesOn = stepsPerEpoch !== null && stepInEpoch < stepsPerEpoch;
    for (const line of this.#testLines.splice(0)) this.log(state, line);
    for (const line of this.#lines(state, "test")) {
      if (state.inEpoch && !epochGoesOn) this.#testLines.push(line);
      else this.log(state, line);
    }
  }

  #lines(state: TrainingState, phase: Phase): string[] {
    if (!this.logsHere(state) || state.epoch % (this.options.interval ?? 1) !== 0) return [];
    const parts = this.parts(state, phase);
    return parts.length > 0 ? [`${labelOf(state, phase)}: ${printable(parts.join(" | "))}`] : [];
  }
}

/** `[Epoch 3 / Train]: loss = 0.1234 | acc = 0.97` */
export class LogMetricByEpochHook extends EpochLineHook<EpochHookOptions> {
  constructor(options: EpochHookOptions = {}) {
    super("LogMetricByEpochHook", options, {});
  }

  protected parts(state: TrainingState, phase: Phase): string[] {
    const values = [...state[phase].metrics].map(([name, metric]) => [name, metric.accumulated] as const);
    const { health, train } = state;
    const norm =
      phase === "train" && health && health.step > train.step - train.stepInEpoch ? health.stats.grads.l2Norm : null;
    if (norm !== null) values.push(["l2_norm_grad", norm]);
    return values.map(([name, value]) => `${name} = ${formatMetric(value)}`);
  }
}

export interface TimingHookOptions extends EpochHookOptions {
  /** Leave the first steps of training, which compile and allocate, out of the mean. Default 0. */
  skipSteps?: number;
}

const seconds = (value: number) => `${value.toFixed(value >= 0.001 || value === 0 ? 3 : 6)} s`;

/** `[Epoch 3 / Train]: Train-step: last = 0.012 s, mean = 0.011 s | … | #steps/epoch = 469` */
export class LogTimingByEpochHook extends EpochLineHook<TimingHookOptions> {
  /** The timers as they stood when the span of the mean began. */
  readonly #marks = { train: new Map<string, [number, number]>(), test: new Map<string, [number, number]>() };

  constructor(options: TimingHookOptions = {}) {
    super("LogTimingByEpochHook", options, { skipSteps: anInteger(0) });
  }

  beforeEpoch(state: TrainingState): void {
    this.#mark("train", state.train);
  }

  beforeTesting(state: TrainingState): void {
    this.#mark("test", state.test);
  }

  afterStep({ phase, train }: TrainingState): void {
    const skipped = this.options.skipSteps;
    if (skipped && phase === "train" && (train.timers.get("step")?.count ?? 0) <= skipped) this.#mark(phase, train);
  }

  #mark(phase: Phase, { timers }: PhaseState): void {
    this.#marks[phase] = new Map([...timers].map(([name, timer]) => [name, [timer.count, timer.totalSeconds]]));
  }

  protected parts(state: TrainingState, phase: Phase): string[] {
    const { timers, stepInEpoch, samplesPerSecond, tokensPerSecond } = state[phase];
    if (stepInEpoch === 0) return [];
    const stepFirst = [...timers].sort(([a], [b]) => Number(b === "step") - Number(a === "step"));
    const times = stepFirst.map(([name, { count, totalSeconds, lastSeconds }]) => {
      const [countBefore, secondsBefore] = this.#marks[phase].get(name) ?? [0, 0];
      const mean = count > countBefore ? seconds((totalSeconds - secondsBefore) / (count - countBefore)) : "n/a";
      return `${phase === "train" ? "Train" : "Test"}-${name}: last = ${seconds(lastSeconds)}, mean = ${mean}`;
    });
    const rate = (value: number | null, unit: string) =>
      value === null ? [] : [`${value < 100 ? value.toPrecision(3) : formatCount(value)} ${unit}/s`];
    return [
      ...times,
      ...rate(samplesPerSecond, "samples"),
      ...rate(tokensPerSecond, "tokens"),
      `#steps/epoch = ${stepInEpoch}`,
    ];
  }
}

/** GPU, tensor and host memory before training, after each epoch and after testing; and any leak, once. */
export class LogMemoryByEpochHook extends EpochLineHook<EpochHookOptions> {
  #leakReported = false;

  constructor(options: EpochHookOptions = {}) {
    super("LogMemoryByEpochHook", options, {});
  }

  beforeTraining(state: TrainingState): void {
    if (state.logsMemory) this.log(state, `[Before training]: ${this.parts(state).join(" | ")}`);
  }

  override afterEpoch(state: TrainingState): void {
    super.afterEpoch(state);
    const leak = this.#leakReported ? undefined : state.profiler.leaks().find(({ sites }) => sites.length > 0);
    if (!leak) return;
    this.#leakReported = true;
    this.log(state, `[tensorglass] ${printable(describeLeak(leak))}`, "warn");
  }

  protected override logsHere(state: TrainingState): boolean {
    return state.logsMemory;
  }

  protected parts(state: TrainingState): string[] {
    const levels = readLevels(loopOf(state).core.sampling);
    const { pipeline } = state.topology;
    const figures: [string, Figure][] = [
      ["GPU allocated", levels.allocatedBytes],
      ["peak", state.profiler.summary().gpu.allocatedPeakBytes],
      ["reserved", levels.reservedBytes],
      ["tensors", levels.tensorBytes],
      ["host", levels.hostBytes],
    ];
    return [
      ...(pipeline.size > 1 ? [`stage ${pipeline.rank}`] : []),
      ...figures.map(([name, figure]) => `${name} = ${formatFigure(figure, formatBytes)}`),
    ];
  }
}
