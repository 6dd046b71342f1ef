// Achieved FLOP/s of a section, and its share of the card's peak (model FLOPs utilization).
import { aNumber, checkOptions, invalid, oneOf } from "../../base/arguments.js";
import { doubt, type Figure, mapFigure, measured, unavailable } from "../../figures/figure.js";
import type { SectionTotals } from "../../figures/section-totals.js";
import type { GpuInfo, Summary } from "../../figures/summary.js";
import type { FlopCount } from "../../probe/model/flops.js";
import type { OnnxProfile } from "../../probe/model/onnx-ops.js";
import { PRECISIONS, type Precision, peakOf } from "../../probe/model/peaks.js";
import { busySecondsOf } from "./device-time.js";

export interface EfficiencyOptions {
  /** Default `tf32` on cards that have it, which is what TensorFlow uses for float32 there; else `fp32`. */
  precision?: Precision;
  /** Replaces the table of cards. */
  peakFlopsPerSecond?: number;
}

export interface Efficiency {
  kind: "efficiency";
  /** `device`: over the time in which its traced kernels ran. `section`: over its duration. */
  timing: "device" | "section";
  flopsPerSecond: Figure;
  /** Null where the peak was given or is unknown. */
  precision: Precision | null;
  peakFlopsPerSecond: Figure;
  utilizationPercent: Figure;
}

const GIVE_PEAK = "Pass the option peakFlopsPerSecond.";

function tablePeak(span: Summary | SectionTotals, wanted: Precision | undefined): [Figure, Precision | null] {
  const none = (reason: string): [Figure, null] => [unavailable(`${reason} ${GIVE_PEAK}`), null];
  if (span.gpus.length !== 1)
    return none(span.gpus.length > 1 ? "Several GPUs were profiled." : "No GPU was profiled.");
  const { name, mig } = span.gpu.device as GpuInfo;
  if (mig) return none("A MIG instance has only a part of its card.");
  const usesTf32 = peakOf(name, "tf32") !== null && process.env.NVIDIA_TF32_OVERRIDE !== "0";
  const precision = wanted ?? (usesTf32 ? "tf32" : "fp32");
  const peak = peakOf(name, precision);
  return peak === null ? none(`No ${precision} peak is known for ${name}.`) : [measured(peak), precision];
}

/** `work` is that of one section. With totals, it is taken for each of their sections. */
export function efficiency(
  work: FlopCount | OnnxProfile | number,
  span: Summary | SectionTotals,
  options: EfficiencyOptions = {},
): Efficiency {
  const count = typeof work === "number" ? null : work?.kind === "onnxProfile" ? work.ops.flops : work;
  if (!aNumber(0).accepts(work) && count?.kind !== "flops") {
    throw invalid(
      "the first argument of efficiency",
      "a result of countFlops or profileOnnx, or a number of FLOPs",
      work,
    );
  }
  if (span?.kind !== "summary" && span?.kind !== "sectionTotals") {
    throw invalid("the second argument of efficiency", "a section's summary or an item of sections()", span);
  }
  checkOptions("efficiency", options, { precision: oneOf(...PRECISIONS), peakFlopsPerSecond: aNumber(1) });

  const flops = (count?.flops ?? (work as number)) * (span.kind === "summary" ? 1 : span.count);
  const busy = busySecondsOf(span);
  const flopsPerSecond = doubt(
    mapFigure(
      busy ?? (span.kind === "summary" ? span.durationSeconds : span.totalSeconds),
      (seconds) => flops / seconds,
    ),
    count?.uncounted.length ? "Some kernels were not counted, so this is a lower bound." : null,
  );
  const given = options.peakFlopsPerSecond;
  const [peak, precision] = given ? [measured(given), null] : tablePeak(span, options.precision);

  const utilization = (): Figure => {
    if (peak.value === null) return peak;
    if (!given && count && !count.onGpu) return unavailable("The kernels ran on the CPU, not on this card.");
    const percent = mapFigure(flopsPerSecond, (rate) => (100 * rate) / peak.value);
    const impossible = "Above the peak: check the precision, and that the section waits for the GPU (the option sync).";
    return doubt(percent, (percent.value ?? 0) > 100 ? impossible : null);
  };
  return {
    kind: "efficiency",
    timing: busy ? "device" : "section",
    flopsPerSecond,
    precision,
    peakFlopsPerSecond: peak,
    utilizationPercent: utilization(),
  };
}
