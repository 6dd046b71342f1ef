// Tells the observers of one session what it does.
import { nowMs } from "../../../base/clock.js";
import { noteFault, shielded } from "../shielded.js";
import type { ObserveSession, OnnxRun, OnnxSession, SessionObserver, SessionOptions } from "./session.js";

export const SUBJECT = "ONNX Runtime";

/** Replaced as a whole at each change, so that a session sees by identity whether its observers are up to date. */
export const watchers: { all: readonly ObserveSession[] } = { all: [] };

export class ObservedSession {
  #watchers: readonly ObserveSession[] = [];
  #byWatcher = new Map<ObserveSession, SessionObserver | undefined>();
  #observers: SessionObserver[] = [];

  constructor(readonly session: { -readonly [Key in keyof OnnxSession]: OnnxSession[Key] }) {}

  /** Takes on the watchers that have come, and drops those that have gone. */
  update(): void {
    if (this.#watchers === watchers.all) return;
    const known = this.#byWatcher;
    this.#watchers = watchers.all;
    this.#byWatcher = new Map(
      watchers.all.map((watch) => [
        watch,
        known.has(watch) ? known.get(watch) : shielded(SUBJECT, () => watch(this.session)),
      ]),
    );
    this.#observers = [...this.#byWatcher.values()].filter((observer) => observer !== undefined);
  }

  changeOptions(options: SessionOptions): SessionOptions {
    return this.#observers.reduce((last, each) => shielded(SUBJECT, () => each.changeOptions?.(last)) ?? last, options);
  }

  /** The innermost observer is told first, so that what observers begin before a call ends in the opposite order. */
  tell(what: (observer: SessionObserver) => void): void {
    for (const observer of this.#observers.toReversed()) shielded(SUBJECT, () => what(observer));
  }

  beforeRun(run: OnnxRun): void {
    this.update();
    for (let index = 0; index < this.#observers.length; index++) this.#tellOfRun(index, run, false);
    run.startMs = nowMs();
  }

  afterRun(run: OnnxRun, outputs: unknown): void {
    run.endMs = nowMs();
    run.outputs = outputs as OnnxRun["outputs"];
    for (let index = this.#observers.length - 1; index >= 0; index--) this.#tellOfRun(index, run, true);
  }

  #tellOfRun(index: number, run: OnnxRun, isOver: boolean): void {
    try {
      if (isOver) this.#observers[index]?.afterRun?.(run);
      else this.#observers[index]?.beforeRun?.(run);
    } catch (error) {
      noteFault(SUBJECT, error);
    }
  }
}
