// What a kernel costs: by the user's formula where there is one, else by the framework's.

import { aFunction, aText, check } from "../../base/arguments.js";
import type { KernelCost, KernelRun } from "../adapters/adapter-types.js";
import { builtInCostOf } from "../adapters/framework-kernels.js";

/** Returns `{}` for a kernel that does no arithmetic, and `null` where it cannot say. */
export type FlopFormula = (kernel: Pick<KernelRun, "inputs" | "attributes" | "outputs">) => KernelCost | null;

const COST_KINDS = ["macs", "elementwise", "reduction", "normalization"] as const;

const registered: { kernel: string; formula: FlopFormula }[] = [];

/** The latest formula for a kernel holds until it is disposed. */
export function registerFlopFormula(kernel: string, formula: FlopFormula): Disposable {
  check("the kernel's name in registerFlopFormula", kernel, aText);
  check("the formula in registerFlopFormula", formula, aFunction);
  const entry = { kernel, formula };
  registered.push(entry);
  return {
    [Symbol.dispose]() {
      if (registered.includes(entry)) registered.splice(registered.indexOf(entry), 1);
    },
  };
}

function isCost(cost: unknown): cost is KernelCost {
  if (typeof cost !== "object" || cost === null) return false;
  return Object.entries(cost).every(
    ([kind, count]) => COST_KINDS.includes(kind as never) && Number.isFinite(count) && count >= 0,
  );
}

/** Null where there is no formula, or it fails: that must not break the op. */
export function costOf(run: KernelRun): KernelCost | null {
  try {
    const own = registered.length > 0 && registered.findLast((entry) => entry.kernel === run.name);
    if (!own) return builtInCostOf(run);
    const cost = own.formula(run);
    return isCost(cost) ? cost : null;
  } catch {
    return null;
  }
}
