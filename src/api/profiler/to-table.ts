// Results as text, for a terminal or a log.

import { anInteger, checkOptions, invalid, oneOf } from "../../base/arguments.js";
import type { KernelProfile } from "../../figures/kernel-profile.js";
import { formatKernelProfile } from "../../figures/kernel-text.js";
import type { Census } from "../../probe/memory/census.js";
import type { FlopCount } from "../../probe/model/flops.js";
import type { ModelSummary } from "../../probe/model/model-summary.js";
import type { OnnxProfile } from "../../probe/model/onnx-ops.js";
import type { AnyOpRow, OpProfile } from "../../probe/model/op-recorder.js";
import { formatStragglers, type Stragglers } from "../../reader/checks/stragglers.js";
import { formatCensus } from "./census-text.js";
import { formatFlops, formatModelSummary, formatOnnxProfile, formatOps, type OpTableOptions } from "./model-text.js";

/** `by` and `sort` are for an op profile. */
export function toTable(
  result: OpProfile<AnyOpRow> | OnnxProfile | KernelProfile | ModelSummary | FlopCount | Census | Stragglers,
  options: OpTableOptions = {},
): string {
  checkOptions("toTable", options, {
    by: oneOf("kernel", "shapes", "layer"),
    sort: oneOf("seconds", "calls", "flops", "outputBytes", "peakBytes"),
    top: anInteger(1),
  });
  switch (result?.kind) {
    case "ops":
      return formatOps(result, options);
    case "onnxProfile":
      return formatOnnxProfile(result, options);
    case "kernels":
      return formatKernelProfile(result, options.top ?? 15);
    case "modelSummary":
      return formatModelSummary(result);
    case "flops":
      return formatFlops(result);
    case "census":
      return formatCensus(result, options.top ?? 15, options.top ?? 10);
    case "stragglers":
      return formatStragglers(result);
    default:
      throw invalid(
        "the first argument of toTable",
        "an op profile, a result of profileOnnx or kernels(), a model summary, a FLOP count, a census or a result of findStragglers",
        result,
      );
  }
}
