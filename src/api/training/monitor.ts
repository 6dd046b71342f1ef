import {
  aBoolean,
  aListOf,
  aNumber,
  anInteger,
  anObject,
  aText,
  check,
  checkOptions,
  either,
  invalid,
  oneOf,
} from "../../base/arguments.js";
import { aLogger } from "../../base/logger.js";
import type { TensorLike } from "../../probe/adapters/adapter-types.js";
import { tensorOf, valuesOf } from "../../probe/adapters/tensor-values.js";
import type { HealthStats } from "../../probe/numerics/health.js";
import type { TrainingPlan } from "../../probe/training/loop.js";
import { aCluster } from "../cluster/group.js";
import { aProfiler } from "../profiler/core-of.js";
import type { TrainingState } from "./hook.js";
import { aHook } from "./hook-runner.js";
import { HookedLoop, type MonitorOptions, type StepWithHealth } from "./hooked-loop.js";
import { defaultHooks } from "./hooks/defaults.js";

/** Numbers, or tensors of one element. */
export type MetricValues = Readonly<Record<string, number | TensorLike>>;

/** `using` ends it, and so does the start of the next of its kind. Ending it twice does nothing. */
export interface Scope extends Disposable {
  end(): void;
}

export interface EpochScope extends Scope {
  /** Values of the whole epoch or test, such as an AUC. */
  log(values: MetricValues): void;
}

export interface StepOptions {
  /** Samples in the batch: the weight of its metrics, and the basis of throughput. */
  size?: number;
  tokens?: number;
}

export interface StepScope extends Scope {
  log(values: MetricValues, options?: { epochOnly?: boolean }): void;
  logHealth(stats: HealthStats | null): void;
}

export const monitorRules = {
  profiler: aProfiler,
  hooks: aListOf(aHook),
  cluster: aCluster,
  logEvery: anInteger(1),
  logger: aLogger,
};

const aCountOrNull = either(anInteger(0), oneOf(null));
const stepRules = { size: aNumber(0), tokens: aNumber(0) };

function readNumbers(values: MetricValues, into: Record<string, number>): Record<string, number> {
  check("the argument of log", values, anObject);
  for (const name of Object.keys(values)) {
    const value = values[name];
    const tensor = typeof value === "number" ? null : tensorOf(value);
    if (typeof value === "number") into[name] = value;
    else if (tensor?.size === 1) into[name] = valuesOf(tensor)[0] as number;
    else throw invalid(`the metric ${JSON.stringify(name)}`, "a number or a tensor of one element", value);
  }
  return into;
}

/** Drives hooks from a hand-written loop. Scopes that are left out are begun and ended for you. */
export class TrainingMonitor implements Disposable {
  readonly #loop: HookedLoop;
  /** The latest scope of each kind. */
  readonly #latest = new Map<string, Scope>();

  constructor(options: MonitorOptions = {}) {
    checkOptions("TrainingMonitor", options, monitorRules);
    this.#loop = new HookedLoop(options, options.hooks ?? defaultHooks());
  }

  /** What the hooks see. */
  get state(): TrainingState {
    return this.#loop;
  }

  training(plan: TrainingPlan = {}): Scope {
    const rules = {
      epochs: aCountOrNull,
      stepsPerEpoch: aCountOrNull,
      initialEpoch: anInteger(0),
      initialStep: anInteger(0),
    };
    checkOptions("training", plan, rules);
    this.#endStep();
    this.#loop.beginTraining(plan);
    return this.#scope("training", () => this.#loop.endTraining(), {});
  }

  epoch(): EpochScope {
    this.#endStep();
    this.#loop.beginEpoch();
    return this.#scope("epoch", () => this.#loop.endEpoch(), {
      log: (values: MetricValues) => this.#logWhole("train", values),
    });
  }

  /** Steps inside it are test steps. It may lie inside an epoch, or not. */
  testing(plan: { steps?: number } = {}): EpochScope {
    checkOptions("testing", plan, { steps: anInteger(0) });
    this.#endStep();
    this.#loop.beginTesting(plan.steps);
    const end = () => {
      this.#loop.endTesting();
      this.#loop.awaitData();
    };
    return this.#scope("testing", end, { log: (values: MetricValues) => this.#logWhole("test", values) });
  }

  /** The time between one step and the next counts as the wait for data. */
  step(options: StepOptions = {}): StepScope {
    checkOptions("step", options, stepRules);
    this.#endStep();
    const result: StepWithHealth = { size: options.size, tokens: options.tokens, values: Object.create(null) };
    this.#loop.beginStep();
    const end = () => {
      this.#loop.endStep(result);
      this.#loop.awaitData();
    };
    return this.#scope("step", end, {
      log(values: MetricValues, logOptions?: { epochOnly?: boolean }) {
        if (logOptions) checkOptions("log", logOptions, { epochOnly: aBoolean });
        if (logOptions?.epochOnly) result.epochOnly = readNumbers(values, result.epochOnly ?? Object.create(null));
        else readNumbers(values, result.values);
      },
      logHealth(stats: HealthStats | null) {
        if (stats !== null && stats?.kind !== "health")
          throw invalid("the argument of logHealth", "a result of healthStats", stats);
        result.health = stats;
      },
    });
  }

  /** A profiler section whose time also shows in the timing line. */
  timer(name: string): Scope {
    check("the name of a timer", name, aText);
    if (name === "step" || name === "data")
      throw invalid("the name of a timer", 'other than "step" and "data", which are built in', name);
    const loop = this.#loop;
    const stats = loop[loop.phase];
    const { sections } = loop.core;
    const span = sections.begin(name, "caller");
    const end = () => {
      if (!span.isEnded) stats.time(name, sections.end(span));
    };
    return { end, [Symbol.dispose]: end };
  }

  /** Ends what is open, and stops the profiler if it is the monitor's own. */
  stop(): void {
    this.#endStep();
    this.#loop.stop();
  }

  [Symbol.dispose](): void {
    this.stop();
  }

  #endStep(): void {
    this.#latest.get("step")?.end();
  }

  #logWhole(phase: "train" | "test", values: MetricValues): void {
    for (const [name, value] of Object.entries(readNumbers(values, Object.create(null))))
      this.#loop[phase].setMetric(name, value);
  }

  #scope<T extends object>(kind: string, finish: () => void, methods: T): Scope & T {
    const end = () => {
      if (this.#latest.get(kind) !== scope) return;
      this.#latest.delete(kind);
      this.#endStep();
      finish();
    };
    const scope = Object.assign(methods, { end, [Symbol.dispose]: end });
    this.#latest.set(kind, scope);
    return scope;
  }
}
