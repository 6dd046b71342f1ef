// The parts of tfjs-core's exports that the adapter wraps, and where it finds them.
import { loadedModules } from "../../../base/package-files.js";
import type { Tensor } from "./engine.js";

export interface Optimizer {
  applyGradients(this: Optimizer, ...args: unknown[]): unknown;
  minimize(this: Optimizer, loss: unknown, returnsCost?: boolean, variables?: Tensor[]): unknown;
}

export interface CorePackage {
  /** The module's exports, of which `tensor` and its kin are some. */
  makers: Record<string, (...args: unknown[]) => Tensor>;
  /** `tf.train`, whose methods make the optimizers. */
  train: Record<string, (...args: unknown[]) => unknown>;
  base: Optimizer;
  /** The prototypes that have an `applyGradients` of their own. */
  optimizers: Optimizer[];
}

const known = new WeakMap<object, CorePackage>();

/** Empty while tfjs-core is still loading, and where it is part of a bundle. */
export function findCorePackages(): CorePackage[] {
  const modules = loadedModules(/[\\/]@tensorflow[\\/]tfjs-core[\\/]dist[\\/]tf-core/) as Record<string, unknown>[];
  return modules.flatMap((exports) => {
    const prototypeOf = (name: string) => (exports[name] as { prototype?: Optimizer } | undefined)?.prototype;
    const base = prototypeOf("Optimizer");
    if (!base) return [];
    if (!known.has(exports)) {
      const optimizers = Object.keys(exports).flatMap((name) => (/.Optimizer$/.test(name) && prototypeOf(name)) || []);
      known.set(exports, {
        makers: exports as CorePackage["makers"],
        train: exports.train as CorePackage["train"],
        base,
        optimizers,
      });
    }
    return known.get(exports) as CorePackage;
  });
}
