// Puts a FitWatch into a fit. It changes only the list that tfjs makes for each fit, never what the user passed.

import { intercept } from "../../../base/intercept.js";
import type { FitHandlers, FitListener, ModelLike, YieldEvery } from "../adapter-types.js";
import { FIT_EVENTS, FitWatch, type Logs, type Trainable } from "./fit.js";
import { type Callback, type CallbackList, type FitParams, findLayersPackages, type LayersPackage } from "./layers.js";

/** What stands behind a callback of `followFit`. */
interface Follower {
  watch: FitWatch;
  callback: Callback;
  yieldEvery: YieldEvery | undefined;
}

// The job may have its own copy of tensorglass, so these are global symbols. Every release puts MARK on its callbacks.
const MARK = Symbol.for("tensorglass.fitCallback");
const FOLLOWER = Symbol.for("tensorglass.fitFollower.1");
const ADAPTED = Symbol.for("tensorglass.adaptedList.1");

/** A CustomCallback keeps a plain object's `onTrainBegin` as `trainBegin`, and so on. */
const wrappedName = (event: string) => event.replace(/^on(.)/, (_, first: string) => first.toLowerCase());
const memberOf = (callback: unknown, name: PropertyKey) => (callback as Record<PropertyKey, unknown> | null)?.[name];

/** It is found by `onTrainBegin`, which is what remains of the callback where it has been wrapped or spread. */
export function followerOf(callback: unknown): Follower | undefined {
  const [own, wrapped] = ["onTrainBegin", "trainBegin"].map((name) => memberOf(memberOf(callback, name), FOLLOWER));
  return (own ?? wrapped) as Follower | undefined;
}

/** Whether the callback does anything at this event. One that is no CustomCallback may. */
export function handles(callback: Callback, event: string): boolean {
  const isCustom = Object.hasOwn(callback, "yieldEvery") && !Object.hasOwn(callback, event);
  return !isCustom || Boolean(memberOf(callback, wrappedName(event)) ?? (event === "onBatchEnd" && callback.yield));
}

export const isFollowed = (list: CallbackList) =>
  list.callbacks.some((callback) => followerOf(callback) || memberOf(callback, MARK));

/** tfjs's own lists begin with its BaseLogger and end with its History. Users can make others. */
export const isListOfFit = (list: CallbackList) => typeof memberOf(list.callbacks.at(-1), "syncData") === "function";

const isProgressBar = (callback: Callback) => callback?.constructor?.name === "ProgbarLogger";

/** Tells `watch` the fit's plan, and when all callbacks have had an event. */
export function joinList(list: CallbackList, watch: FitWatch, params: FitParams): void {
  Object.assign(watch, { params, hasOwnBar: list.callbacks.some(isProgressBar), toldWhenDone: true });
  for (const event of ["onEpochBegin", "onBatchEnd"] as const) {
    intercept(list, event, (next) => (...args) => {
      const done = next.apply(list, args);
      // The loop awaits the list's own promise, so the job's tasks take their turns in the same order.
      done.then(
        () => watch.callbacksDone(event),
        () => {},
      );
      return done;
    });
  }
}

const runningOptions = new WeakMap<object, WeakRef<{ yieldEvery?: unknown }>>();

/** tfjs tells `yieldEvery` only to the plain callbacks that it wraps, so the options of each fit are noted. */
function noteOptions({ LayersModel }: LayersPackage): void {
  const prototype = LayersModel.prototype as unknown as Record<
    string,
    (this: Trainable, ...args: unknown[]) => unknown
  >;
  for (const [method, position] of Object.entries({ fit: 2, fitDataset: 1 })) {
    intercept(
      prototype,
      method,
      (next) =>
        function (...args) {
          const options = args[position];
          if (this?.isTraining) return next.apply(this, args);
          if (typeof options === "object" && options) runningOptions.set(this, new WeakRef(options));
          else runningOptions.delete(this);
          return next.apply(this, args);
        },
    );
  }
}

/**
 * tfjs takes a whole list for plain objects or for instances by its first, and where there is none it adds a callback
 * that lets the event loop run. This makes of a list with ours in it what tfjs would make of the list without.
 */
function adapt(list: CallbackList, followers: Follower[], { CustomCallback }: LayersPackage): Callback[] {
  // A wrapper round ours would turn the logs into numbers for all later callbacks, and yield once more.
  const wrappers = list.callbacks.filter((each) => {
    const ours = each?.constructor === CustomCallback && !each.yield && followerOf(each)?.callback;
    return ours && FIT_EVENTS.every((event) => memberOf(each, wrappedName(event)) === ours[event]);
  });
  const [{ watch, yieldEvery: option }] = followers as [Follower];
  const asked = option ?? wrappers[0]?.yieldEvery;
  let known = asked;
  const yieldEvery = () => (known ??= runningOptions.get(watch.model)?.deref()?.yieldEvery ?? "auto");

  const ours = new Set<Callback>();
  const callbacks = list.callbacks.flatMap((each) => {
    const own = followerOf(each)?.callback;
    if (own && (own === each || wrappers.includes(each))) return ours.has(own) ? [] : [...ours.add(own)].slice(-1);
    const isInstance = ["setParams", "setModel", ...FIT_EVENTS].every((name) => memberOf(each, name));
    return [isInstance ? each : new CustomCallback(each, yieldEvery())];
  });
  if (!isListOfFit(list)) return callbacks;
  const users = callbacks.slice(1, -1).filter((each) => !ours.has(each) && !isProgressBar(each));
  const yields = users.some((each) => (each.yieldEvery ?? "never") !== "never");
  if (users.length > 0 && (yields || asked === undefined)) return callbacks;
  return callbacks.toSpliced(-1, 0, new CustomCallback({}, yieldEvery()));
}

const hooked = new WeakSet<object>();

/** For the rest of the process. Lists without a callback of ours are untouched. */
function hookLists(layers: LayersPackage): void {
  if (hooked.has(layers)) return;
  hooked.add(layers);
  noteOptions(layers);
  intercept(
    layers.CallbackList.prototype,
    "setParams",
    (next) =>
      function (this: CallbackList, params) {
        const followers = [...new Set(this.callbacks.flatMap((callback) => followerOf(callback) ?? []))];
        if (followers.length > 0 && !(ADAPTED in this)) {
          this.callbacks = adapt(Object.defineProperty(this, ADAPTED, {}), followers, layers);
          for (const { watch } of followers) joinList(this, watch, params);
        }
        next.call(this, params);
      },
  );
}

export function followFit(model: ModelLike, listener: FitListener, yieldEvery: YieldEvery | undefined): FitHandlers {
  const watch = new FitWatch(model as unknown as Trainable, listener);
  const handlers = Object.fromEntries(
    FIT_EVENTS.map((event) => [event, async (index?: unknown, logs?: Logs) => watch.handle(event, index, logs)]),
  ) as unknown as FitHandlers;
  const layers = findLayersPackages().find(({ LayersModel }) => model instanceof LayersModel);
  if (layers) hookLists(layers);
  // In a bundle the classes cannot be found, and this is a plain callback that also passes for an instance.
  const base = layers ? new layers.CustomCallback({}, "never") : { setModel() {} };
  const setParams = (params: FitParams) => void Object.assign(watch, { params });
  const callback = Object.assign(base, { setParams, [MARK]: true }, handlers);
  Object.assign(handlers.onTrainBegin, { [FOLLOWER]: { watch, callback, yieldEvery } satisfies Follower });
  return callback;
}
