import { aFunction, anInteger, withMethods } from "../../../base/arguments.js";
import { nowMs } from "../../../base/clock.js";
import { printable } from "../../../base/printable.js";
import { formatBytes, formatLarge, formatMetric, formatSeconds } from "../../../base/units.js";
import { stepValues } from "../../../probe/training/phase.js";
import type { TrainingState } from "../hook.js";
import { loopOf } from "../hooked-loop.js";
import { type HookOptions, LoggingHook, labelOf } from "./logging-hook.js";
import { layOut, ProgressBar, type Terminal } from "./progress-bar.js";

export interface StepHookOptions extends HookOptions {
  /** Gets each step's values, for a logger of your own. */
  publish?(values: Record<string, number>, state: TrainingState): void;
  /** Steps between plain lines. Default: the monitor's `logEvery`, else one line every 10 seconds. */
  everyN?: number;
  /** The bar is drawn if this is a terminal. Default `process.stdout`. */
  stream?: Terminal;
}

const REDRAW_MS = 100;
const LINE_MS = 10_000;

/** Publishes each step's metrics: as a progress bar on a terminal, and as occasional lines elsewhere. */
export class LogMetricByStepHook extends LoggingHook<StepHookOptions> {
  #bar: ProgressBar | null = null;
  #dueMs = 0;
  readonly #beganMs = { train: 0, test: 0 };

  constructor(options: StepHookOptions = {}) {
    super("LogMetricByStepHook", options, {
      publish: aFunction,
      everyN: anInteger(1),
      stream: withMethods("a writable stream", "write"),
    });
  }

  attach(): void {
    const stream = this.options.stream ?? process.stdout;
    this.#bar = stream.isTTY && process.env.TERM !== "dumb" ? new ProgressBar(stream) : null;
    this.#dueMs = this.#bar ? 0 : nowMs() + LINE_MS;
  }

  beforeEpoch(): void {
    this.#beganMs.train = nowMs();
  }

  beforeTesting(): void {
    this.#beganMs.test = nowMs();
  }

  afterEpoch(): void {
    this.#bar?.close();
  }

  afterTesting(): void {
    this.#bar?.close();
  }

  afterStep(state: TrainingState): unknown {
    if (!state.logsMetrics) return;
    this.#show(state);
    return this.options.publish?.(stepValues(state[state.phase]), state);
  }

  #show(state: TrainingState): void {
    const bar = this.#bar;
    const { step, stepInEpoch, stepsPerEpoch } = state[state.phase];
    const everyN = bar ? null : (this.options.everyN ?? state.logEvery);
    const now = nowMs();
    if ((everyN ? step % everyN !== 0 : now < this.#dueMs) || (bar && loopOf(state).driver.drawsBar)) return;
    this.#dueMs = now + (bar ? REDRAW_MS : LINE_MS);

    const total = stepsPerEpoch !== null && stepInEpoch <= stepsPerEpoch ? stepsPerEpoch : null;
    const count = total ? `${stepInEpoch}/${total}` : String(stepInEpoch);
    const details = this.#details(state, total, now, bar ? " " : " = ");
    const head = state.phase === "test" ? "Test" : `Epoch ${state.epoch}${state.epochs ? `/${state.epochs}` : ""}`;
    if (bar) bar.draw(layOut(`${head} ${count}`, total && stepInEpoch / total, details, bar.terminal.columns || 80));
    else this.log(state, `${labelOf(state)}: step ${count} | ${printable(details.join(" | "))}`);
  }

  /** Most wanted first. */
  #details(state: TrainingState, total: number | null, now: number, equals: string): string[] {
    const { phase, epoch, epochs } = state;
    const { metrics, stepInEpoch, samplesPerSecond, tokensPerSecond } = state[phase];
    const values = [...metrics]
      .sort(([a], [b]) => Number(b === "loss") - Number(a === "loss"))
      .filter(([, metric]) => !metric.epochOnly)
      .map(([name, metric]) => `${name}${equals}${formatMetric(metric.last)}`);
    const stepSeconds = (now - this.#beganMs[phase]) / 1000 / stepInEpoch;
    const rate = tokensPerSecond ?? samplesPerSecond ?? 1 / stepSeconds;
    const unit = tokensPerSecond !== null ? " tok" : samplesPerSecond !== null ? "" : " steps";
    const laterEpochs = phase === "train" && epochs ? Math.max(0, epochs - epoch) : 0;
    const { tensorBytes } = loopOf(state).core;
    return [
      ...values.slice(0, 1),
      `${formatLarge(rate).replace(" ", "")}${unit}/s`,
      ...(total
        ? [
            `${formatSeconds(Math.round(stepSeconds * (total - stepInEpoch + laterEpochs * total))).replace(/\.0+ /, " ")} left`,
          ]
        : []),
      formatBytes(Number.isNaN(tensorBytes) ? process.memoryUsage.rss() : tensorBytes),
      ...values.slice(1),
    ];
  }
}
