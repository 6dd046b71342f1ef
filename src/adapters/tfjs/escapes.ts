// Finds leaking lines without a stack for every tensor. Nearly all tensors die with their scope; one
// can leak only if it is made outside any, is kept, is a variable, or is returned from the outermost.

import { nowMs } from "../../base/clock.js";
import { undoAll } from "../../base/intercept.js";
import { captureSite, type Site } from "../../stacks/call-site.js";
import type { TensorKind, Undo } from "../types.js";
import { interceptEngine, type Tensor } from "./engine.js";
import { isVariable } from "./tensor-list.js";
import type { Tracker } from "./tracker.js";

// Stacks may take this share of the time, and save up an allowance for the next suspicion.
const TIME_SHARE = 0.005;
const ALLOWANCE_MS = 50;

/** For each tracker, the time up to which its share is spent. */
const spentUntil = new WeakMap<Tracker, number>();

export function traceEscapes(tracker: Tracker, isSuspect: (tensor: TensorKind) => boolean): Undo {
  const { engine } = tracker;
  // A loop may itself run inside a scope, which then frees nothing until the loop is over.
  const baseDepth = engine.state.scopeStack.length;
  const outsideScopes = () => engine.state.scopeStack.length <= baseDepth;

  const affordableSite = (): Site | null => {
    const before = nowMs();
    const from = Math.max(spentUntil.get(tracker) ?? -Infinity, before - ALLOWANCE_MS / TIME_SHARE);
    if (from > before) return null;
    const site = captureSite();
    spentUntil.set(tracker, from + (nowMs() - before) / TIME_SHARE);
    return site;
  };
  const trace = (tensors: Tensor[]) => {
    let site: Site | null | undefined;
    for (const tensor of tensors) {
      const { shape, dtype, isDisposed } = tensor;
      if (isDisposed || tracker.tensors.siteOf(tensor) || !isSuspect({ shape, dtype, variable: isVariable(tensor) }))
        continue;
      if (site === undefined) site = affordableSite();
      if (site) tracker.tensors.setSite(tensor, site);
    }
  };

  const undos = [
    tracker.observe({
      added(tensor) {
        if (isVariable(tensor) || outsideScopes()) trace([tensor]);
      },
      kept(tensor) {
        // Inside a kernel it is the gradient tape that keeps, and it cleans up after itself.
        if (engine.state.kernelDepth === 0) trace([tensor]);
      },
    }),
    interceptEngine(engine, "endScope", (next) => (result) => {
      const scope = engine.state.activeScope;
      next.call(engine, result);
      if (scope && outsideScopes()) trace(scope.track);
    }),
  ];
  return () => undoAll(undos);
}
