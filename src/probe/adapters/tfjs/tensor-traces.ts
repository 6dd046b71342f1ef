// The user's call behind a tensor. After an `await` inside tfjs the stack has no frame of the user's, so while tensors are
// traced each promise carries the call that it serves.

import { formatSite, type Site } from "../../../base/sources/site.js";
import { type Call, captureCall, rationed } from "../../stacks/call-site.js";
import type { TensorHolder, Undo } from "../adapter-types.js";
import type { Tensor } from "./engine.js";

export interface Trace {
  readonly site: Site;
  readonly holder: TensorHolder | null;
}

// These run none of the user's loop, so all that follows from them is theirs, and needs no further stack.
const SELF_CONTAINED = /^(save|load\w*Model|(?!forEach|map)\w+Async)$/;
const RETURNS_NO_TENSOR = /^(save|fit|fitDataset|trainOnBatch)$/;
const UPDATES = /^(minimize|applyGradients|fit|fitDataset|trainOnBatch)$/;

const calls = new WeakMap<object, Call>();
const affordableCall = rationed(captureCall, 0.005);
const traces = new Map<string, Trace>();
const followers = { rationed: 0, all: 0 };
let awaited: Call | undefined;
let isCallExpected = false;
let stopHooks: (() => void) | undefined;

/** The next promise is that of a call which is worth a stack, however many have been taken. */
export function expectCall(): void {
  isCallExpected = stopHooks !== undefined;
}

function notePromise(promise: object): void {
  const isFree = isCallExpected || followers.all > 0;
  const inherits = awaited && SELF_CONTAINED.test(awaited.callee ?? "");
  const own = inherits ? null : isFree ? captureCall() : affordableCall();
  isCallExpected = false;
  if (own === undefined) return;
  const call = own?.isDirect ? own : (awaited ?? own);
  if (call?.callee) calls.set(promise, call);
}

export function followAwaits(mode: keyof typeof followers): Undo {
  followers[mode]++;
  stopHooks ??= process.getBuiltinModule("node:v8").promiseHooks.createHook({
    init: notePromise,
    before(promise) {
      awaited = calls.get(promise);
    },
    after() {
      awaited = undefined;
    },
  }) as () => void;
  return () => {
    followers[mode]--;
    if (followers.all + followers.rationed > 0) return;
    stopHooks?.();
    stopHooks = awaited = undefined;
  };
}

function holderOf({ trainable, name = "" }: Tensor, callee: string): TensorHolder | null {
  // An optimizer's variables have only numbers for names.
  if (trainable !== undefined) return /^\d+$/.test(name) ? (UPDATES.test(callee) ? "optimizer" : "variable") : "model";
  if (/^(compile|sgd|momentum|\w+Optimizer)$/.test(callee)) return "optimizer";
  if (/^load\w*Model/.test(callee)) return "model";
  if (RETURNS_NO_TENSOR.test(callee)) return "framework";
  return callee === "keep" ? "kept" : null;
}

/** `onStack` is what `captureCall` gave. Gives one object for all tensors that are alike in both. */
export function traceOf(tensor: Tensor, onStack: Call | null): Trace | null {
  const call = onStack?.isDirect ? onStack : (awaited ?? onStack);
  if (!call) return null;
  const holder = holderOf(tensor, call.callee ?? "");
  const key = `${holder} ${formatSite(call.site)}`;
  if (!traces.has(key)) traces.set(key, { site: call.site, holder });
  return traces.get(key) as Trace;
}
