// One chart, with a legend that shows the values under the pointer.
import uPlot from "uplot";
import { formatBytes, formatMetric, formatPercent, formatSeconds, formatWatts } from "../../base/units.js";
import type { Chart, Line, Unit } from "./data.js";
import { colourOf, element, faded } from "./dom.js";
import type { Plot } from "./plot.js";

const COLOURS = 6;
const MAX_DOTTED_POINTS = 30;
const STACK_OPACITY = 0.3;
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

function stacked(lines: Line[]): Line[] {
  const sumAt = (last: number, at: number) => lines.slice(0, last + 1).reduce((sum, { y }) => sum + (y[at] ?? 0), 0);
  return lines.map((line, index) => ({ ...line, y: line.y.map((y, at) => (y === null ? null : sumAt(index, at))) }));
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

export function chartPlot({ title, unit, lines, marks = [], isStacked }: Chart, index: number): Plot {
  const format = FORMATS[unit];
  const series: uPlot.Series[] = [{}];
  const bands: uPlot.Band[] = [];
  const colours = lines.map((_, line) =>
    colourOf(`series${(lines.length === 1 && unit !== "number" ? index : line) % COLOURS}`),
  );
  lines.forEach(({ x, band, estimated }, line) => {
    const stroke = colours[line] as string;
    const isFilled = isStacked ? line === 0 : lines.length === 1 && !band && unit !== "number";
    const fill = isFilled ? faded(stroke, isStacked ? STACK_OPACITY : 0.1) : undefined;
    if (isStacked && line > 0) bands.push({ series: [line + 1, line], fill: faded(stroke, STACK_OPACITY) });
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
      ...(isStacked ? keys.reverse() : keys),
      ...(kinds.length > 0 ? [element("key marks", `marked: ${kinds.join(", ")}`)] : []),
    ),
    data: uPlot.join((isStacked ? stacked(lines) : lines).map(({ x, y, band }) => [x, y, ...(band ?? [])])),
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
