// Reports each kernel that runs, with the pass, the layer and the line that it belongs to.
import { captureSite } from "../../call-site.js";
import type { KernelObserver, KernelRun, Undo } from "../framework.js";
import { intercept, undoAll } from "../intercept.js";
import { type Engine, whenEngineExists } from "./engine.js";
import { findLayerPrototypes } from "./layers.js";

type Origin = Pick<KernelRun, "gradientOf" | "layer" | "site">;

const UNKNOWN: Origin = { gradientOf: null, layer: null, site: null };

let unobserved = false;

/** For tensorglass's own kernels: no observer sees them, nor does the gradient tape, and they leave nothing. */
export function runAside<T>(engine: Engine, body: () => T): T {
  const before = unobserved;
  unobserved = true;
  engine.state.kernelDepth++;
  engine.startScope("tensorglass");
  try {
    return body();
  } finally {
    engine.endScope();
    engine.state.kernelDepth--;
    unobserved = before;
  }
}

/** Keeps `current.origin` at the layer that is running, or at the op whose gradient is. */
function followOrigin(
  engine: Engine,
  { sites, model }: NonNullable<KernelObserver["attribute"]>,
  current: { origin: Origin },
) {
  const within = <T>(origin: Origin, body: () => T): T => {
    const outer = current.origin;
    current.origin = origin;
    try {
      return body();
    } finally {
      current.origin = outer;
    }
  };
  const layers = findLayerPrototypes(model).map((prototype) =>
    intercept(
      prototype,
      "apply",
      (next) =>
        function (inputs, options) {
          if (this.layers) return next.call(this, inputs, options); // a model adds nothing to its layers' names
          const outer = current.origin.layer;
          const layer = outer ? `${outer}/${this.name}` : this.name;
          return within({ ...current.origin, layer }, () => next.call(this, inputs, options));
        },
    ),
  );
  const tape = intercept(engine, "addTapeNode", (next) => (name, ...rest) => {
    next.call(engine, name, ...rest);
    const node = engine.state.activeTape?.at(-1);
    const gradient = node?.gradient;
    if (!gradient) return;
    const origin = { gradientOf: name, layer: current.origin.layer, site: sites ? captureSite() : null };
    // A gradient function returns one thunk for each input, and those do most of the work.
    node.gradient = (dys) => {
      const thunks = { ...within(origin, () => gradient(dys)) };
      for (const [input, thunk] of Object.entries(thunks)) thunks[input] = () => within(origin, thunk);
      return thunks;
    };
  });
  return [...layers, tape];
}

function observe(engine: Engine, observer: KernelObserver): Undo[] {
  const current = { origin: UNKNOWN };
  let insideKernel = false;
  let backwardDepth = 0;

  const kernels = intercept(engine, "runKernelFunc", (next) => (call) => {
    // Which kernels a kernel calls differs from backend to backend.
    if (!call.kernelName || insideKernel || unobserved) return next.call(engine, call);
    insideKernel = true;
    try {
      observer.before?.();
      const result = next.call(engine, call);
      const { gradientOf, layer, site } = current.origin;
      observer.after({
        name: call.kernelName,
        inputs: call.inputs,
        attributes: call.attrs ?? {},
        outputs: Array.isArray(result) ? result : [result],
        phase: backwardDepth > 0 ? "backward" : "forward",
        gradientOf,
        layer,
        site,
      });
      return result;
    } finally {
      insideKernel = false;
    }
  });
  const passes = intercept(engine, "gradients", (next) => (forward, ...rest) => {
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
  return [kernels, passes, ...(observer.attribute ? followOrigin(engine, observer.attribute, current) : [])];
}

export function watchKernels(observer: KernelObserver): Undo {
  const undos: Undo[] = [];
  undos.push(whenEngineExists((engine) => undos.push(...observe(engine, observer))));
  return () => undoAll(undos);
}
