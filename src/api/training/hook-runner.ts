// Calls hooks in order, and keeps their failures from the job.
import { anyNumber } from "../../base/arguments.js";
import { messageOf } from "../../base/errors.js";
import { type Logger, log } from "../../base/logger.js";
import { printable } from "../../base/printable.js";
import { isPromiseLike } from "../../base/settling.js";
import type { Hook, TrainingState } from "./hook.js";

const EVENTS = [
  "beforeTraining",
  "afterTraining",
  "beforeTesting",
  "afterTesting",
  "beforeEpoch",
  "afterEpoch",
  "beforeStep",
  "afterStep",
] as const;

type HookEvent = (typeof EVENTS)[number];

export const aHook = {
  allowed: `a hook: an object with a method such as ${EVENTS.slice(-3).join(", ")}, and perhaps a number as its priority`,
  accepts(value: unknown) {
    const hook = (value ?? {}) as Hook;
    const priority = hook.priority ?? 0;
    const hasMethod = hook.attach || EVENTS.some((event) => typeof hook[event] === "function");
    return Boolean(hasMethod) && anyNumber.accepts(priority) && !Number.isNaN(priority);
  },
};

export class HookRunner {
  readonly #hooks: Hook[];
  readonly #byEvent: Record<HookEvent, Hook[]>;
  readonly #reported = new Set<Hook>();

  constructor(
    hooks: readonly Hook[],
    private readonly logger: Logger | undefined,
  ) {
    this.#hooks = hooks.toSorted((a, b) => (a.priority ?? 0) - (b.priority ?? 0) || 0);
    const entries = EVENTS.map((event) => [event, this.#hooks.filter((hook) => hook[event])]);
    this.#byEvent = Object.fromEntries(entries);
  }

  attach(state: TrainingState): void {
    for (const hook of this.#hooks) hook.attach?.(state);
  }

  run(event: HookEvent, state: TrainingState): void {
    for (const hook of this.#byEvent[event]) {
      try {
        const result: unknown = hook[event]?.(state);
        if (isPromiseLike(result)) result.then(undefined, (error) => this.#report(hook, event, error));
      } catch (error) {
        this.#report(hook, event, error);
      }
    }
  }

  #report(hook: Hook, event: HookEvent, error: unknown): void {
    if (this.#reported.has(hook)) return;
    this.#reported.add(hook);
    const name = hook.constructor?.name && hook.constructor !== Object ? hook.constructor.name : "A hook";
    const text = `${name} threw in ${event}: ${messageOf(error)}. Training goes on; its later errors are not shown.`;
    log(this.logger, "error", `[tensorglass] ${printable(text)}`);
  }
}
