import { aNumber, checkOptions, type Rule } from "../../../base/arguments.js";
import { aLogger, type Logger, log } from "../../../base/logger.js";
import type { Hook, TrainingState } from "../hook.js";

export interface HookOptions {
  /** Lower runs first. Default 0. */
  priority?: number;
  /** Default: the monitor's. */
  logger?: Logger;
}

/** The options that all built-in hooks have. */
export abstract class LoggingHook<Options extends HookOptions> implements Hook {
  readonly priority: number;
  protected readonly options: Options;

  constructor(name: string, options: Options, rules: Record<Exclude<keyof Options, keyof HookOptions>, Rule>) {
    checkOptions(name, options, { priority: aNumber(), logger: aLogger, ...rules } as Record<keyof Options, Rule>);
    this.priority = options.priority ?? 0;
    this.options = { ...options };
  }

  protected log(state: TrainingState, message: string, level: keyof Logger = "info"): void {
    log(this.options.logger ?? state.logger, level, message);
  }
}

/** `[Epoch 3 / Train]` */
export function labelOf(state: TrainingState, phase = state.phase): string {
  const name = phase === "train" ? "Train" : "Test";
  return state.epoch > 0 ? `[Epoch ${state.epoch} / ${name}]` : `[${name}]`;
}
