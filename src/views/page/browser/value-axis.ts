// How a chart's values read, and where its ticks are.
import type uPlot from "uplot";
import { formatBytes, formatMetric, formatPercent, formatSeconds, formatWatts } from "../../../base/units.js";
import type { Unit } from "./data.js";

const MAX_LOG_TICKS = 5;
const BYTE_STEPS = Array.from({ length: 50 }, (_, power) => 2 ** power);

export const FORMATS: Record<Unit, (value: number) => string> = {
  percent: formatPercent,
  bytes: formatBytes,
  watts: formatWatts,
  seconds: formatSeconds,
  hertz: (hertz) => `${Math.round(hertz / 1e6)} MHz`,
  celsius: (celsius) => `${Math.round(celsius)} °C`,
  number: formatMetric,
};

/** Round values, as their logarithms. A short range has none but its ends. */
function logTicks(min: number, max: number): number[] {
  const powers = Array.from({ length: Math.ceil(max - min) + 1 }, (_, index) => Math.floor(min) + index);
  const within = (factors: number[]) =>
    powers
      .flatMap((power) => factors.map((factor) => power + Math.log10(factor)))
      .filter((tick) => tick >= min && tick <= max);
  const ticks =
    [within([1]), within([1, 2, 5])].find(({ length }) => length > 1) ??
    [0.1, 0.9].map((share) => min + share * (max - min));
  return ticks.filter((_, index) => index % Math.ceil(ticks.length / MAX_LOG_TICKS) === 0);
}

export function valueAxisOf(unit: Unit, valueAt: (tick: number) => number, isLog: boolean): uPlot.Axis {
  const labelsOf = (ticks: number[]) => {
    const values = ticks.map(valueAt);
    const labels = values.map(FORMATS[unit]);
    // Zoomed in, a metric may change only in a late digit.
    return unit === "number" && new Set(labels).size < labels.length
      ? values.map((value) => value.toPrecision(5))
      : labels;
  };
  return {
    values: (_, ticks) => labelsOf(ticks),
    ...(unit === "bytes" && { incrs: BYTE_STEPS }),
    ...(isLog && { splits: (_, __, min, max) => logTicks(min, max) }),
  };
}
