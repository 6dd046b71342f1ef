// One chart, with a legend that shows the values under the pointer.
import uPlot from "uplot";
import { formatBytes, formatMetric, formatPercent, formatSeconds, formatWatts } from "../../base/units.js";
import type { Chart, Line, Unit } from "./data.js";
import { colourOf, element, faded } from "./dom.js";
import type { Plot } from "./plot.js";

const COLOURS = 6;
const MAX_DOTTED_POINTS = 30;
const BYTE_STEPS = Array.from({ length: 50 }, (_, power) => 2 ** power);

const FORMATS: Record<Unit, (value: number) => string> = {
  percent: formatPercent,
  bytes: formatBytes,
  watts: formatWatts,
  seconds: formatSeconds,
  number: formatMetric,
};

function valueNear({ x, y }: Line, seconds: number): number | null {
  const after = x.findIndex((each) => each >= seconds);
  if (after <= 0) return y.at(after) ?? null;
  return y[seconds - (x[after - 1] as number) < (x[after] as number) - seconds ? after - 1 : after] ?? null;
}

function drawMarks(plot: uPlot, marks: NonNullable<Chart["marks"]>, colour: string): void {
  const { ctx, bbox } = plot;
  const scale = uPlot.pxRatio;
  let labelledUntil = -Infinity;
  ctx.save();
  Object.assign(ctx, {
    fillStyle: colour,
    font: `600 ${11 * scale}px system-ui, sans-serif`,
    textAlign: "left",
    textBaseline: "top",
  });
  for (const { x, label } of marks) {
    const left = plot.valToPos(x, "x", true);
    if (left < bbox.left || left > bbox.left + bbox.width) continue;
    ctx.fillRect(left - scale / 2, bbox.top + 14 * scale, scale, bbox.height - 14 * scale);
    const { width } = ctx.measureText(label);
    if (left - width / 2 < labelledUntil) continue;
    ctx.fillText(label, left - width / 2, bbox.top);
    labelledUntil = left + width / 2 + 4 * scale;
  }
  ctx.restore();
}

export function chartPlot({ title, unit, lines, marks = [] }: Chart, index: number): Plot {
  const format = FORMATS[unit];
  const series: uPlot.Series[] = [{}];
  const bands: uPlot.Band[] = [];
  const colours = lines.map((_, line) =>
    colourOf(`series${(lines.length === 1 && unit !== "number" ? index : line) % COLOURS}`),
  );
  lines.forEach(({ x, band, estimated }, line) => {
    const stroke = colours[line] as string;
    const fill = lines.length === 1 && !band && unit !== "number" ? faded(stroke, 0.1) : undefined;
    series.push({
      stroke,
      fill,
      width: 1.5,
      dash: estimated ? [5, 4] : [],
      points: { show: x.length <= MAX_DOTTED_POINTS, size: 4, fill: stroke },
    });
    if (!band) return;
    bands.push({ series: [series.length + 1, series.length], fill: faded(stroke, 0.25) });
    series.push(...band.map(() => ({ stroke: faded(stroke, 0.35), width: 0.5, points: { show: false } })));
  });

  const values = lines.map(() => element("value"));
  const keys = lines.map(({ label }, line) => {
    const swatch = element("swatch");
    swatch.style.background = colours[line] as string;
    return element("key", swatch, element("label", label), values[line] as HTMLElement);
  });
  const kinds = [...new Set(marks.map(({ label }) => label))];
  const showValues = (plot: uPlot) => {
    const { left = -1 } = plot.cursor;
    lines.forEach((line, at) => {
      const value = left < 0 ? undefined : valueNear(line, plot.posToVal(left, "x"));
      (values[at] as HTMLElement).textContent =
        value === undefined ? "" : value === null ? "n/a" : `${line.estimated ? "~" : ""}${format(value)}`;
    });
  };
  const alarm = colourOf("high");
  const range: uPlot.Range.Function = (_, min, max) => {
    if (max === null) return [0, 1];
    if (unit === "number") return uPlot.rangeNum(min, max, 0.1, true);
    return [0, Math.max(unit === "percent" ? 100 : 1, 1.05 * max)];
  };
  return {
    side: element(
      "side",
      element("title", title),
      ...keys,
      ...(kinds.length > 0 ? [element("key marks", `marked: ${kinds.join(", ")}`)] : []),
    ),
    data: uPlot.join(lines.map(({ x, y, band }) => [x, y, ...(band ?? [])])),
    options: {
      height: Math.max(104, 30 + 18 * lines.length),
      series,
      bands,
      y: { range },
      yAxis: { values: (_, ticks) => ticks.map(format), ...(unit === "bytes" && { incrs: BYTE_STEPS }) },
      hooks: { setCursor: [showValues], draw: [(plot) => drawMarks(plot, marks, alarm)] },
    },
  };
}
