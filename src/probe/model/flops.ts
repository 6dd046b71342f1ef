// Counts the arithmetic of the kernels that really run.

import { aFunction, check, invalid } from "../../base/arguments.js";
import { messageOf, ProfilingUnavailable } from "../../base/errors.js";
import { afterSettling } from "../../base/settling.js";
import { NO_FRAMEWORK } from "../../figures/gaps.js";
import type { InputFactory, KernelCost, KernelObserver, KernelRun, ModelLike } from "../adapters/adapter-types.js";
import { reportsKernels, watchKernels } from "../adapters/framework-kernels.js";
import { adapterOfModel, weightsOf } from "../adapters/models.js";
import { describe } from "../adapters/registry.js";
import { costOf } from "./formulas.js";

export interface Work {
  /** Two for each multiply-add of the matrix products and convolutions. */
  flops: number;
  macs: number;
  /** Elementwise, reduction and normalization ops count elements, one operation each, and are no part of `flops`. */
  elementwiseOps: number;
  reductionOps: number;
  normalizationOps: number;
}

export interface FlopCount extends Work {
  kind: "flops";
  forward: Work;
  backward: Work;
  /** Kernels with no formula. Where there are any, the totals are lower bounds. */
  uncounted: { kernel: string; calls: number }[];
  /** The shapes of a model's inputs; null where a function was counted. */
  inputShapes: number[][] | null;
  /** Whether the kernels ran on a GPU. */
  onGpu: boolean;
}

const noWork = (): Work => ({ flops: 0, macs: 0, elementwiseOps: 0, reductionOps: 0, normalizationOps: 0 });

export class FlopTally {
  readonly forward = noWork();
  readonly backward = noWork();
  readonly #uncounted = new Map<string, number>();

  /** Returns the kernel's FLOPs, or null if it is uncounted. */
  add(run: KernelRun): number | null {
    return this.addCost(run.name, run.phase, costOf(run));
  }

  addCost(kernel: string, phase: KernelRun["phase"], cost: KernelCost | null): number | null {
    if (!cost) {
      this.#uncounted.set(kernel, (this.#uncounted.get(kernel) ?? 0) + 1);
      return null;
    }
    const work = phase === "forward" ? this.forward : this.backward;
    const { macs = 0, elementwise = 0, reduction = 0, normalization = 0 } = cost;
    work.macs += macs;
    work.flops += 2 * macs;
    work.elementwiseOps += elementwise;
    work.reductionOps += reduction;
    work.normalizationOps += normalization;
    return 2 * macs;
  }

  result(inputShapes: number[][] | null = null): FlopCount {
    const { forward, backward } = this;
    const total = noWork();
    for (const key of Object.keys(total) as (keyof Work)[]) total[key] = forward[key] + backward[key];
    return {
      kind: "flops",
      ...total,
      forward: { ...forward },
      backward: { ...backward },
      uncounted: [...this.#uncounted].map(([kernel, calls]) => ({ kernel, calls })),
      inputShapes,
      onGpu: describe()?.onGpu ?? false,
    };
  }
}

/** One pass in inference mode. Returns the shapes of the inputs. */
export function observeInference(
  model: ModelLike,
  makeInputs: InputFactory | undefined,
  observer: KernelObserver,
): number[][] {
  if (makeInputs !== undefined) check("the input factory", makeInputs, aFunction);
  const adapter = adapterOfModel(model);
  if (!adapter?.models?.infer) {
    throw new ProfilingUnavailable("This model cannot be run for counting. Give countFlops a function that runs it.");
  }
  try {
    return adapter.models.infer(model, makeInputs, () => watchKernels(observer));
  } catch (cause) {
    const hint = adapter.failedInferenceHint?.(cause);
    const message = `The model cannot be run for counting. ${messageOf(cause)}${hint ? ` ${hint}` : ""}`;
    throw new ProfilingUnavailable(message, { cause });
  }
}

/** Counts a function, sync or async, or one inference of a model. With no factory its inputs are zeros, at batch size 1. */
export function countFlops(body: () => PromiseLike<unknown>): Promise<FlopCount>;
export function countFlops(body: () => unknown): FlopCount;
export function countFlops(model: ModelLike, makeInputs?: InputFactory): FlopCount;
export function countFlops(
  subject: ModelLike | (() => unknown),
  makeInputs?: InputFactory,
): FlopCount | Promise<FlopCount> {
  const tally = new FlopTally();
  const observer = { after: (run: KernelRun) => void tally.add(run) };
  if (typeof subject === "function") {
    return afterSettling(subject, watchKernels(observer), () => {
      if (!reportsKernels()) throw new ProfilingUnavailable(`There are no kernels to count. ${NO_FRAMEWORK}`);
      return tally.result();
    });
  }
  if (!weightsOf(subject)) {
    throw invalid("the first argument of countFlops", "a function, a LayersModel or a GraphModel", subject);
  }
  return tally.result(observeInference(subject, makeInputs, observer));
}
