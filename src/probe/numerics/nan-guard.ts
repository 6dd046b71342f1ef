// Reads the output of every kernel, to find the first that is not finite.

import { aBoolean, aFunction, anObject, checkOptions, either, oneOf } from "../../base/arguments.js";
import { aLogger, type Logger, log } from "../../base/logger.js";
import { printable } from "../../base/printable.js";
import { formatSite, type Site } from "../../base/sources/site.js";
import { formatShape } from "../../base/units.js";
import type { KernelRun, ModelLike, TensorLike } from "../adapters/adapter-types.js";
import { watchKernels } from "../adapters/framework-kernels.js";
import { valuesOf } from "../adapters/tensor-values.js";
import { recordInActiveRuns } from "../recording/recorders.js";
import { captureSite } from "../stacks/call-site.js";
import { canBeNonFinite, momentsOf } from "./moments.js";

export interface TensorRange {
  name: string;
  shape: number[];
  nan: number;
  inf: number;
  /** The least finite value; null if there is none. */
  min: number | null;
  /** The greatest finite value; null if there is none. */
  max: number | null;
}

export interface NonFiniteOp {
  /** The kernel's name in tfjs, such as `Log` or `RealDiv`. */
  op: string;
  phase: "forward" | "backward";
  /** In the backward pass: the op whose gradient this is part of. `layer` and `site` are then that op's. */
  gradientOf: string | null;
  layer: string | null;
  site: Site | null;
  /** Where the inputs were not finite, the fault came in with the data or the weights. */
  inputsFinite: boolean;
  inputs: TensorRange[];
  output: TensorRange;
}

export interface NanGuardOptions {
  /** Let infinities pass: all, only -Infinity (as in an attention mask), or those of chosen ops. NaN never passes. */
  allowInfinity?: boolean | "negative" | ((found: NonFiniteOp) => boolean);
  /** Throw from the op instead of logging. */
  throws?: boolean;
  /** The model is needed for layer names only where tfjs is part of a bundle. */
  model?: ModelLike;
  logger?: Logger;
}

export interface NanGuard extends Disposable {
  /** The first op that gave NaN or Inf; null while all is finite. */
  readonly first: NonFiniteOp | null;
  /** Stops watching, as the end of a `using` block does. */
  stop(): void;
}

function rangeOf(name: string, tensor: TensorLike): TensorRange {
  const range: TensorRange = { name, shape: [...tensor.shape], nan: 0, inf: 0, min: null, max: null };
  for (const value of tensor.dtype === "string" ? [] : valuesOf(tensor)) {
    if (Number.isFinite(value)) {
      range.min = Math.min(range.min ?? value, value);
      range.max = Math.max(range.max ?? value, value);
    } else {
      range[Number.isNaN(value) ? "nan" : "inf"]++;
    }
  }
  return range;
}

function reportOn(run: KernelRun, output: TensorLike): NonFiniteOp {
  const inputs = Object.entries(run.inputs).flatMap(([name, tensor]) => (tensor ? [rangeOf(name, tensor)] : []));
  const site = run.site ?? captureSite();
  return {
    op: run.name,
    phase: run.phase,
    gradientOf: run.gradientOf,
    layer: run.layer,
    site: site && { ...site },
    inputsFinite: inputs.every((input) => input.nan + input.inf === 0),
    inputs,
    output: rangeOf("output", output),
  };
}

function formatNonFiniteOp({ op, phase, gradientOf, layer, site, inputsFinite, inputs, output }: NonFiniteOp): string {
  const describe = ({ name, shape, nan, inf, min, max }: TensorRange) => {
    const [low, high] = [min, max].map((value) => Number(value?.toPrecision(4)));
    const range =
      min === null ? [] : [low === high ? `${nan + inf > 0 ? "the rest " : ""}${low}` : `from ${low} to ${high}`];
    return `  ${name} ${formatShape(shape)}: ${[...(nan + inf > 0 ? [`${nan} NaN, ${inf} Inf`] : []), ...range].join(", ")}`;
  };
  const pass = gradientOf ? `the gradient of ${gradientOf}` : `the ${phase} pass`;
  return [
    `First ${output.nan > 0 ? "NaN" : "Inf"}: ${op}, in ${pass}${layer ? `, layer ${layer}` : ""}`,
    ...(site ? [`  at ${formatSite(site)}`] : []),
    ...[...inputs, output].map(describe),
    inputsFinite
      ? "  Its inputs were finite, so it arose here."
      : "  An input was not finite already: check the data and the weights.",
  ]
    .map(printable)
    .join("\n");
}

/** Watches every op, forward and backward, until the first that gives NaN or Inf. It is for debugging, and slow. */
export function nanGuard(options: NanGuardOptions = {}): NanGuard {
  checkOptions("nanGuard", options, {
    allowInfinity: either(oneOf(true, false, "negative"), aFunction),
    throws: aBoolean,
    model: anObject,
    logger: aLogger,
  });
  const { allowInfinity = false, model } = options;
  const isAllowed = (run: KernelRun, output: TensorLike) => {
    if (allowInfinity === "negative") return !valuesOf(output).includes(Number.POSITIVE_INFINITY);
    return typeof allowInfinity === "function" ? allowInfinity(reportOn(run, output)) : allowInfinity;
  };

  recordInActiveRuns("guarded", {});
  const stop = watchKernels({
    attribute: { sites: true, model },
    after(run) {
      const outputs = run.outputs.filter(canBeNonFinite);
      const moments = momentsOf(outputs);
      const culprit = outputs.find((output, i) => moments[i]?.nan || (moments[i]?.inf && !isAllowed(run, output)));
      if (!culprit) return;
      stop();
      guard.first = reportOn(run, culprit);
      const message = `[tensorglass] ${formatNonFiniteOp(guard.first)}`;
      recordInActiveRuns("finding", { kind: "nonFinite", message: formatNonFiniteOp(guard.first) });
      if (options.throws) throw Object.assign(new Error(message), { found: guard.first });
      log(options.logger, "error", message);
    },
  });
  const guard = { first: null as NonFiniteOp | null, stop, [Symbol.dispose]: stop };
  return guard;
}
