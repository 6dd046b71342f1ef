// Finds leaking lines without a stack for every tensor. Nearly all tensors die with their scope; one
// can leak only if it is made outside any, is kept, is a variable, or is returned from the outermost.

import { undoAll } from "../../../base/intercept.js";
import { type Call, captureCall, rationed } from "../../stacks/call-site.js";
import type { TensorKind, Undo } from "../adapter-types.js";
import { interceptEngine, type Tensor } from "./engine.js";
import { isVariable } from "./tensor-list.js";
import { followAwaits, traceOf } from "./tensor-traces.js";
import type { Tracker } from "./tracker.js";

// All tracing shares one allowance of time for its stacks.
const affordableCall = rationed(captureCall, 0.005);

export function traceEscapes(tracker: Tracker, isSuspect: (tensor: TensorKind) => boolean): Undo {
  const { engine } = tracker;
  // A loop may itself run inside a scope, which then frees nothing until the loop is over.
  const baseDepth = engine.state.scopeStack.length;
  const outsideScopes = () => engine.state.scopeStack.length <= baseDepth;

  const trace = (tensors: Tensor[]) => {
    let call: Call | null | undefined;
    for (const tensor of tensors) {
      const { shape, dtype, isDisposed } = tensor;
      if (isDisposed || tracker.tensors.traceOf(tensor) || !isSuspect({ shape, dtype, variable: isVariable(tensor) }))
        continue;
      if (call === undefined) call = affordableCall();
      if (call === undefined) return;
      const found = traceOf(tensor, call);
      if (found) tracker.tensors.setTrace(tensor, found);
    }
  };

  const undos = [
    followAwaits("rationed"),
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
