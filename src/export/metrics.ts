// Flattens results into the snake_case keys that loggers take. GB is 1024³ bytes.
import { check, invalid } from "../arguments.js";
import type { Figure } from "../figure.js";
import type { SectionTotals } from "../profiler/section-totals.js";
import type { GpuSummary, Summary } from "../profiler/summary.js";
import { GB } from "../text/units.js";

export type Metrics = Record<string, number | string | null>;

export type Result = Summary | SectionTotals;

const gb = ({ value }: Figure) => (value === null ? null : value / GB);
const mhz = ({ value }: Figure) => (value === null ? null : value / 1e6);

function prefixed(prefix: string, metrics: Metrics): Metrics {
  return Object.fromEntries(Object.entries(metrics).map(([key, value]) => [prefix + key, value]));
}

function gpuMetrics(gpu: GpuSummary): Metrics {
  return {
    index: gpu.device?.index ?? null,
    name: gpu.device?.name ?? null,
    uuid: gpu.device?.uuid ?? null,
    util_mean: gpu.utilizationMeanPercent.value,
    util_max: gpu.utilizationMaxPercent.value,
    util_min: gpu.utilizationMinPercent.value,
    mem_used_mean_gb: gb(gpu.memoryUsedMeanBytes),
    mem_used_max_gb: gb(gpu.memoryUsedPeakBytes),
    mem_process_peak_gb: gb(gpu.processMemoryPeakBytes),
    mem_allocated_peak_gb: gb(gpu.allocatedPeakBytes),
    mem_reserved_peak_gb: gb(gpu.reservedPeakBytes),
    energy_j: gpu.energyJoules.value,
    power_mean_w: gpu.powerMeanWatts.value,
    power_max_w: gpu.powerPeakWatts.value,
    temperature_max_c: gpu.temperaturePeakCelsius.value,
    sm_clock_mean_mhz: mhz(gpu.smClockMeanHertz),
    mem_clock_mean_mhz: mhz(gpu.memoryClockMeanHertz),
    throttle_reasons: gpu.throttleReasons.value?.join(",") ?? null,
  };
}

function spanMetrics(span: Summary | SectionTotals, seconds: number): Metrics {
  const each =
    span.gpus.length > 1 ? span.gpus.map((gpu, i) => prefixed(`gpu${gpu.device?.index ?? i}_`, gpuMetrics(gpu))) : [];
  return Object.assign(prefixed("gpu_", gpuMetrics(span.gpu)), ...each, {
    tensor_mem_peak_gb: gb(span.tensorPeakBytes),
    cpu_mem_gb: gb(span.hostMemoryPeakBytes),
    cpu_util_mean: span.cpuMeanPercent.value,
    duration_s: seconds,
    sample_count: span.gpus.length > 0 ? span.gpu.sampleCount : span.sampleCount,
    gpu_profiling_error: span.gpuError,
  });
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
    default:
      throw invalid("the first argument of toMetrics", "a result of tensorglass, such as profiler.summary()", result);
  }
}

/** One flat record for a logger. An unknown figure is `null`. */
export function toMetrics(result: Result, prefix = ""): Metrics {
  check("the prefix of toMetrics", prefix, { allowed: "a string", accepts: (value) => typeof value === "string" });
  return prefixed(prefix, flatten(result));
}
