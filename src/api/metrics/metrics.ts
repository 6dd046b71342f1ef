// Flattens results into the snake_case keys that loggers take. GB is 1024³ bytes.

import { check, invalid } from "../../base/arguments.js";
import { formatShape, GB } from "../../base/units.js";
import { type ThrottleReason, UNITS } from "../../figures/definitions.js";
import type { Figure } from "../../figures/figure.js";
import { type FigureEntry, gpuFigures, hostFigures } from "../../figures/reading.js";
import type { SectionTotals } from "../../figures/section-totals.js";
import type { GpuSummary, Summary } from "../../figures/summary.js";
import type { Census } from "../../probe/memory/census.js";
import type { FlopCount } from "../../probe/model/flops.js";
import type { ModelSummary } from "../../probe/model/model-summary.js";
import type { OnnxProfile } from "../../probe/model/onnx-ops.js";
import type { AnyOpRow, OpProfile } from "../../probe/model/op-recorder.js";
import type { ParameterCount } from "../../probe/model/parameters.js";
import type { HealthGroup, HealthStats } from "../../probe/numerics/health.js";
import type { Efficiency } from "../profiler/efficiency.js";
import type { VramSnapshot } from "../profiler/snapshot.js";

export type Metrics = Record<string, number | string | null>;

/** What `computeMetrics` gives, which is flat already. */
export type EvalMetrics = { eval_total_loss: number | null; eval_runtime: number } & {
  [key: `eval_${string}`]: number | null;
};

export type Result =
  | Summary
  | SectionTotals
  | Census
  | VramSnapshot
  | HealthStats
  | ParameterCount
  | FlopCount
  | ModelSummary
  | OpProfile<AnyOpRow>
  | OnnxProfile
  | Efficiency;

const gb = ({ value }: Figure) => (value === null ? null : value / GB);

function prefixed(prefix: string, metrics: Metrics): Metrics {
  return Object.fromEntries(Object.entries(metrics).map(([key, value]) => [prefix + key, value]));
}

/** The figures to which the catalogue gives a key. */
function catalogueMetrics(entries: FigureEntry[], figures: object): Metrics {
  const metrics: Metrics = {};
  for (const { name, unit, metric } of entries) {
    if (!metric) continue;
    const { value }: Figure<number | ThrottleReason[]> = Reflect.get(figures, name);
    metrics[metric] = typeof value === "number" ? value / UNITS[unit].perMetric : (value?.join(",") ?? null);
  }
  return metrics;
}

function gpuMetrics(gpu: GpuSummary): Metrics {
  return {
    index: gpu.device?.index ?? null,
    name: gpu.device?.name ?? null,
    uuid: gpu.device?.uuid ?? null,
    ...catalogueMetrics(gpuFigures, gpu),
  };
}

function spanMetrics(span: Summary | SectionTotals, seconds: number): Metrics {
  const each =
    span.gpus.length > 1 ? span.gpus.map((gpu, i) => prefixed(`gpu${gpu.device?.index ?? i}_`, gpuMetrics(gpu))) : [];
  return Object.assign(prefixed("gpu_", gpuMetrics(span.gpu)), ...each, {
    ...catalogueMetrics(hostFigures, span),
    duration_s: seconds,
    sample_count: span.gpus.length > 0 ? span.gpu.sampleCount : span.sampleCount,
    gpu_profiling_error: span.gpuError,
  });
}

function healthMetrics(group: HealthGroup, of: "param" | "grad"): Metrics {
  const known = group.count > 0;
  return {
    [`max_abs_${of}`]: group.maxAbs,
    [`avg_abs_${of}`]: group.meanAbs,
    [`avg_${of}`]: group.mean,
    [`l2_norm_${of}`]: group.l2Norm,
    [`zero_share_${of}`]: group.zeroShare,
    [`nan_count_${of}`]: known ? group.nan : null,
    [`inf_count_${of}`]: known ? group.inf : null,
  };
}

function flatten(result: Result): Metrics {
  switch (result?.kind) {
    case "summary":
      return spanMetrics(result, result.durationSeconds.value);
    case "sectionTotals":
      return {
        ...spanMetrics(result, result.totalSeconds.value),
        count: result.count,
        mean_s: result.meanSeconds,
        p50_s: result.p50Seconds,
        p95_s: result.p95Seconds,
        p99_s: result.p99Seconds,
      };
    case "census":
      return {
        tensor_count: result.count,
        tensor_mem_gb: result.bytes / GB,
        tensor_growth_count: result.growth?.reduce((total, group) => total + group.count, 0) ?? null,
      };
    case "vram":
      return {
        gpu_mem_allocated_gb: gb(result.allocatedBytes),
        gpu_mem_reserved_gb: gb(result.reservedBytes),
        gpu_mem_allocated_peak_gb: gb(result.peakBytes),
        tensor_mem_gb: gb(result.tensorBytes),
      };
    case "health":
      return { ...healthMetrics(result.params, "param"), ...healthMetrics(result.grads, "grad") };
    case "parameters":
      return {
        params: result.params,
        params_m: result.paramsMillions,
        params_gb: result.bytes / GB,
        trainable_params: result.trainableParams,
        trainable_params_m: result.trainableParamsMillions,
      };
    case "flops":
      return {
        flops: result.flops,
        flops_g: result.flops / 1e9,
        macs: result.macs,
        flops_backward: result.backward.flops,
        flops_uncounted_kernels: result.uncounted.map(({ kernel }) => kernel).join(",") || null,
        flops_input_shape: result.inputShapes?.map(formatShape).join(" ") ?? null,
        flops_library: "tensorglass",
      };
    case "modelSummary":
      return { ...flatten(result.parameters), ...flatten(result.flops) };
    case "ops":
      return { ...flatten(result.flops), [`kernel_${result.timing}_time_s`]: result.seconds };
    case "onnxProfile":
      return { params: result.params, ...flatten(result.ops) };
    case "efficiency":
      return {
        flops_per_s: result.flopsPerSecond.value,
        peak_flops_per_s: result.peakFlopsPerSecond.value,
        mfu: result.utilizationPercent.value,
      };
    default:
      throw invalid("the first argument of toMetrics", "a result of tensorglass, such as profiler.summary()", result);
  }
}

/** One flat record for a logger. An unknown figure is `null`. */
export function toMetrics(result: Result | EvalMetrics, prefix = ""): Metrics {
  check("the prefix of toMetrics", prefix, { allowed: "a string", accepts: (value) => typeof value === "string" });
  const isFlat = typeof (result as EvalMetrics)?.eval_runtime === "number";
  return prefixed(prefix, isFlat ? (result as EvalMetrics) : flatten(result as Result));
}
