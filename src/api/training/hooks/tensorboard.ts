import { join } from "node:path";
import { aListOf, anInteger, aText, check, either, oneOf, withMethods } from "../../../base/arguments.js";
import type { OptimizerLike } from "../../../probe/adapters/adapter-types.js";
import type { Lap } from "../../../probe/sections/lap.js";
import { epochOnlyValues, stepValues } from "../../../probe/training/phase.js";
import { AXES, type Axis, isOnLastStage, type Place } from "../../cluster/topology.js";
import { toMetrics } from "../../metrics/metrics.js";
import { checkWritable, EventFile, loadEncoders } from "../event-files.js";
import type { TrainingState } from "../hook.js";
import { healthValues, loopOf } from "../hooked-loop.js";
import { noteEpochEnd, stepAtEndOf } from "./epoch-ends.js";
import { type HookOptions, LoggingHook } from "./logging-hook.js";
import { StepHistograms } from "./step-histograms.js";

export interface TensorBoardOptions extends HookOptions {
  /** Each rank writes to its own folder in here, `rank-0` and so on. */
  logDir: string;
  /** Which ranks write. Default: the one that logs metrics. */
  ranks?: readonly number[] | "all";
  /** Count `ranks` within this group of the topology. The other groups are then held to the rank that logs. */
  group?: Axis;
  /** Steps between the GPU, memory and throughput figures. Default: the monitor's `logEvery`, else 100. */
  everyN?: number;
  /** Steps between histograms of each trained weight and of its gradient. Default: none are written. */
  histogramEvery?: number;
  /** Whose weights and gradients those are. Default: that of the model which `fitCallback` follows. */
  optimizer?: OptimizerLike;
}

const anOptimizer = withMethods("an optimizer", "applyGradients");

const SYSTEM_KEYS = [
  "gpu_util_mean",
  "gpu_mem_used_max_gb",
  "gpu_mem_allocated_peak_gb",
  "gpu_mem_reserved_peak_gb",
  "gpu_power_mean_w",
  "gpu_temperature_max_c",
  "tensor_mem_peak_gb",
  "cpu_mem_gb",
  "cpu_util_mean",
];

function isChosen(place: Place, ranks: readonly number[] | "all", group: Axis | undefined): boolean {
  const { rank, size } = group ? place.topology[group] : { rank: place.rank, size: place.worldSize };
  if (ranks !== "all") check("the option ranks of TensorBoardHook", ranks, aListOf(anInteger(0, size - 1)));
  const othersLog = AXES.every(
    (axis) =>
      !group || axis === group || (axis === "pipeline" ? isOnLastStage(place) : place.topology[axis].rank === 0),
  );
  return othersLog && (ranks === "all" ? isOnLastStage(place) : ranks.includes(rank));
}

/** Writes scalars tagged `{metric}/train` and `{metric}/test`, with no need for tfjs-node or Python. */
export class TensorBoardHook extends LoggingHook<TensorBoardOptions> {
  #folder: string | null = null;
  #file: EventFile | null = null;
  #lap: Lap | null = null;
  #lapStep = 0;
  #histograms: StepHistograms | null = null;
  /** Whether training began without knowing the steps of an epoch, as a job that resumes it then will. */
  #notesEpochs = false;
  /** The step on the charts' axis, where the log folder knew more of earlier epochs than the loop does. */
  #resumedStep: number | null = null;

  /** Throws where `logDir` cannot be written. */
  constructor(options: TensorBoardOptions) {
    super("TensorBoardHook", options, {
      logDir: aText,
      ranks: either(aListOf(anInteger(0)), oneOf("all")),
      group: oneOf(...AXES),
      everyN: anInteger(1),
      histogramEvery: anInteger(1),
      optimizer: anOptimizer,
    });
    check("the option logDir of TensorBoardHook", options.logDir, aText);
    loadEncoders();
    checkWritable(options.logDir);
  }

  attach(state: TrainingState): void {
    const { logDir, ranks, group, histogramEvery } = this.options;
    if (histogramEvery)
      check("the option optimizer of TensorBoardHook, with histogramEvery,", this.#optimizer(state), anOptimizer);
    const writes = ranks || group ? isChosen(state, ranks ?? "all", group) : state.logsMetrics;
    if (writes && !isOnLastStage(state)) {
      const { rank, size } = state.topology.pipeline;
      throw new RangeError(
        `tensorglass: TensorBoardHook is told to write on rank ${state.rank}, which is on pipeline stage ${rank}. Only the last stage, ${size - 1}, has the loss: choose ranks there.`,
      );
    }
    this.#folder = writes ? join(logDir, `rank-${state.rank}`) : null;
    if (this.#folder) checkWritable(this.#folder);
  }

  beforeTraining(state: TrainingState): void {
    if (this.#folder) this.#lap = loopOf(state).core.beginLap();
    this.#lapStep = state.train.step;
    this.#notesEpochs = state.train.stepsPerEpoch === null;
    const asksFolder = this.#notesEpochs && (state.train.step === 0 || this.#resumedStep !== null);
    this.#resumedStep = this.#folder && asksFolder ? stepAtEndOf(this.#folder, state.epoch) : null;
  }

  beforeStep(state: TrainingState): void {
    const { histogramEvery } = this.options;
    if (this.#folder && histogramEvery && state.phase === "train" && (state.train.step + 1) % histogramEvery === 0)
      this.#histograms = new StepHistograms(this.#optimizer(state));
  }

  afterStep(state: TrainingState): void {
    if (!this.#folder) return;
    const { phase, health } = state;
    const { step } = state[phase];
    if (phase === "train" && this.#resumedStep !== null) this.#resumedStep++;
    const axisStep = phase === "train" ? this.#trainStep(state) : step;
    this.#write(state, stepValues(state[phase]), phase, axisStep);
    if (phase === "test") return;
    if (this.#histograms) this.#fileIn(this.#folder, state).addHistograms(this.#histograms.end(), axisStep);
    this.#histograms = null;
    if (health?.step === step) this.#write(state, healthValues(health.stats), phase, axisStep);
    if (step % (this.options.everyN ?? state.logEvery ?? 100) === 0) this.#writeSystem(state);
  }

  afterEpoch(state: TrainingState): void {
    this.#write(state, epochOnlyValues(state.train), "train", state.epoch);
    this.#writeSystem(state);
    if (this.#folder && this.#notesEpochs) noteEpochEnd(this.#folder, state.epoch, this.#trainStep(state));
  }

  afterTesting(state: TrainingState): void {
    this.#write(state, epochOnlyValues(state.test), "test", state.epoch);
    if (!this.#lap) this.#close();
  }

  afterTraining(): void {
    this.#lap?.end();
    this.#lap = null;
    this.#close();
  }

  #optimizer(state: TrainingState): unknown {
    return this.options.optimizer ?? (loopOf(state).driver.model as { optimizer?: unknown } | undefined)?.optimizer;
  }

  #fileIn(folder: string, state: TrainingState): EventFile {
    this.#file ??= new EventFile(folder, (message) => this.log(state, `[tensorglass] ${message}`, "warn"));
    return this.#file;
  }

  #trainStep(state: TrainingState): number {
    return this.#resumedStep ?? state.train.step;
  }

  #close(): void {
    this.#file?.close();
    this.#file = null;
  }

  #writeSystem(state: TrainingState): void {
    const { step, samplesPerSecond, tokensPerSecond } = state.train;
    const summary = step > this.#lapStep && this.#lap?.next();
    if (!summary) return;
    this.#lapStep = step;
    const metrics = toMetrics(summary);
    const entries = [
      ...SYSTEM_KEYS.map((key) => [key, metrics[key]]),
      ["samples_per_s", samplesPerSecond],
      ["tokens_per_s", tokensPerSecond],
    ];
    this.#write(
      state,
      Object.fromEntries(entries.filter(([, value]) => value !== null)),
      "train",
      this.#trainStep(state),
    );
  }

  #write(state: TrainingState, values: Record<string, number>, phase: string, step: number): void {
    if (!this.#folder || Object.keys(values).length === 0) return;
    this.#fileIn(this.#folder, state).addScalars(values, `/${phase}`, step);
  }
}
