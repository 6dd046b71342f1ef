// Reports each kernel that runs, with the pass, the layer and the line that it belongs to.

import { intercept, undoAll } from "../../../base/intercept.js";
import { TFJS } from "../../../format/framework-info.js";
import type { KernelObserver, Undo } from "../adapter-types.js";
import { unobserved } from "./aside.js";
import { type Engine, interceptEngine, whenCoreIsLoaded } from "./engine.js";
import { followOrigin, UNKNOWN } from "./kernel-origins.js";
import { findCorePackages } from "./optimizers.js";

function observe(engine: Engine, observer: KernelObserver): Undo[] {
  const current = { origin: UNKNOWN };
  let insideKernel = false;
  let backwardDepth = 0;
  let updates = 0;

  const kernels = interceptEngine(engine, "runKernelFunc", (next) => (call) => {
    // Which kernels a kernel calls differs from backend to backend.
    if (!call.kernelName || insideKernel || unobserved) return next.call(engine, call);
    insideKernel = true;
    try {
      observer.before?.();
      const result = next.call(engine, call);
      const { gradientOf, layer, site } = current.origin;
      observer.after({
        framework: TFJS,
        name: call.kernelName,
        inputs: call.inputs,
        attributes: call.attrs ?? {},
        outputs: Array.isArray(result) ? result : [result],
        phase: backwardDepth > 0 ? "backward" : "forward",
        isUpdate: updates > 0,
        gradientOf,
        layer,
        site,
      });
      return result;
    } finally {
      insideKernel = false;
    }
  });
  const passes = interceptEngine(engine, "gradients", (next) => (forward, ...rest) => {
    const before = backwardDepth;
    const forwardThenTurn = () => {
      const result = forward();
      backwardDepth++;
      return result;
    };
    try {
      return next.call(engine, forwardThenTurn, ...rest);
    } finally {
      backwardDepth = before;
    }
  });
  if (!observer.attribute) return [kernels, passes];
  const optimizers = findCorePackages().flatMap((core) => core.optimizers);
  const updating = optimizers.map((optimizer) =>
    intercept(
      optimizer,
      "applyGradients",
      (next) =>
        function (...args) {
          updates++;
          try {
            return next.apply(this, args);
          } finally {
            updates--;
          }
        },
    ),
  );
  return [kernels, passes, ...updating, followOrigin(engine, observer.attribute, current)];
}

export function watchKernels(observer: KernelObserver): Undo {
  const undos: Undo[] = [];
  undos.push(whenCoreIsLoaded((engine) => undos.push(...observe(engine, observer))));
  return () => undoAll(undos);
}
