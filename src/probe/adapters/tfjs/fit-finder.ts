// Follows each `fit` of a job that has no tensorglass code of its own, and times the job's callbacks.
import { intercept } from "../../../base/intercept.js";
import { unwinding } from "../../../base/unwinding.js";
import type { FitHandlers, ModelLike, TrainingObserver } from "../adapter-types.js";
import { shielded } from "../shielded.js";
import { followerOf, handles, isFollowed, isListOfFit, joinList } from "./callback-list.js";
import { FIT_EVENTS, type Trainable, whenFitIsLeft } from "./fit.js";
import type { CallbackList, LayersPackage } from "./layers.js";

export class FitFinder {
  #fits = 0;
  /** Each model keeps its callback, so that its steps count on from one `fit` to the next. */
  readonly #callbacks = new WeakMap<object, FitHandlers>();

  constructor(private readonly observer: TrainingObserver) {}

  /** While a `fit` runs, it marks the steps itself. */
  get isStepping(): boolean {
    return this.#fits > 0;
  }

  watch({ CallbackList }: LayersPackage, nameOf: (model: Trainable) => string): void {
    const finder = this;
    // By `setModel`, tfjs has read the user's options and made its own list of their callbacks.
    intercept(
      CallbackList.prototype,
      "setModel",
      (next) =>
        function (this: CallbackList, model) {
          next.call(this, model);
          shielded("fit", () => finder.#begin(this, model as Trainable, nameOf));
        },
    );
  }

  #begin(list: CallbackList, model: Trainable, nameOf: (model: Trainable) => string): void {
    if (!model?.isTraining || !isListOfFit(list)) return;
    whenFitIsLeft(model, () => this.#fits--);
    this.#fits++;
    if (isFollowed(list)) return;
    const callback =
      this.#callbacks.get(model) ?? this.observer.callbackFor(model as unknown as ModelLike, nameOf(model));
    this.#callbacks.set(model, callback);
    // First, so that the callbacks' section begins after the step has ended, and ends before the wait for data begins.
    this.#timeCallbacks(list);
    this.#follow(list, callback);
  }

  /** The loop awaits the list's own promise, so the job's tasks take their turns in the same order. */
  #timeCallbacks(list: CallbackList): void {
    // The first and the last are tfjs's own, which keep the logs and the history.
    const users = list.callbacks.slice(1, -1);
    for (const event of FIT_EVENTS.filter((each) => users.some((callback) => handles(callback, each)))) {
      intercept(list, event, (next) => (index, logs) => {
        const section = shielded("callbacks", () => this.observer.begin("callbacks", null));
        const end = () => shielded("callbacks", () => section?.[Symbol.dispose]());
        const done = next.call(list, index, logs);
        done.then(end, () => {
          unwinding.emit();
          end();
        });
        return done;
      });
    }
  }

  /** Gives `callback` each event just before the list has it. It is no member of the list, and adds no `await`. */
  #follow(list: CallbackList, callback: FitHandlers): void {
    const watch = followerOf(callback)?.watch;
    if (!watch) throw new TypeError("callbackFor must give a callback of followFit");
    joinList(list, watch, list.callbacks[0]?.params ?? {});
    for (const event of FIT_EVENTS) {
      intercept(list, event, (next) => (index, logs) => {
        shielded("fit", () => watch.handle(event, index, logs));
        return next.call(list, index, logs);
      });
    }
  }
}
