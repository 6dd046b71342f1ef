// Draws lines, bands and the marks of values that are not finite, each entry as wide as its time.
import uPlot from "uplot";
import { faded } from "./dom.js";
import type { Entry } from "./rows.js";

const MAX_DOTS = 40;
const STRIP_HEIGHT = 15;

export type Height = (entry: Entry) => number | null;

/** Runs of entries that have a value and, unless they `areJoined`, no gap between them. */
export function runsOf(entries: Entry[], height: Height, areJoined: boolean): Entry[][] {
  const runs: Entry[][] = [];
  let last: Entry | null = null;
  for (const entry of entries) {
    const hasValue = height(entry) !== null;
    const follows = last && (areJoined || entry.from - last.to < Math.max(0.05, (last.end - last.start) / 100));
    if (hasValue && follows) runs.at(-1)?.push(entry);
    else if (hasValue) runs.push([entry]);
    last = hasValue ? entry : null;
  }
  return runs;
}

function pointsOf(plot: uPlot, run: Entry[], height: Height): [number, number][] {
  // A canvas draws nothing of a line whose ends are very far outside it.
  const x = (value: number) => Math.min(1e6, Math.max(-1e6, plot.valToPos(value, "x", true)));
  return run.flatMap((entry): [number, number][] => {
    const y = plot.valToPos(height(entry) as number, "y", true);
    return [
      [x(entry.from), y],
      [x(entry.to), y],
    ];
  });
}

function trace(ctx: CanvasRenderingContext2D, points: [number, number][]): void {
  ctx.beginPath();
  for (const point of points) ctx.lineTo(...point);
}

export function drawBand(plot: uPlot, run: Entry[], low: Height, high: Height, colour: string): void {
  trace(plot.ctx, [...pointsOf(plot, run, high), ...pointsOf(plot, run, low).reverse()]);
  Object.assign(plot.ctx, { fillStyle: colour, strokeStyle: colour, lineWidth: uPlot.pxRatio });
  plot.ctx.fill();
  // An extreme that is narrower than a pixel would fade away.
  trace(plot.ctx, pointsOf(plot, run, high));
  plot.ctx.stroke();
}

export function drawLine(plot: uPlot, run: Entry[], height: Height, colour: string, isDashed: boolean): void {
  const [{ ctx }, scale, points] = [plot, uPlot.pxRatio, pointsOf(plot, run, height)];
  Object.assign(ctx, { fillStyle: colour, strokeStyle: colour, lineWidth: 1.5 * scale, lineJoin: "round" });
  ctx.setLineDash(isDashed ? [5 * scale, 4 * scale] : []);
  trace(ctx, points);
  ctx.stroke();
  ctx.setLineDash([]);
  run.forEach(({ start, end }, at) => {
    const [x, y] = points[2 * at] as [number, number];
    if (run.length === 1 || (start === end && run.length <= MAX_DOTS))
      ctx.fillRect(x - 2 * scale, y - 2 * scale, 4 * scale, 4 * scale);
  });
}

/** `strip` is the row at the top that they keep to, or null for the whole height. */
export function drawMarks(
  plot: uPlot,
  marks: { from: number; to: number; label: string }[],
  colour: string,
  strip: number | null,
): void {
  const [{ ctx, bbox }, scale] = [plot, uPlot.pxRatio];
  const [top, height] =
    strip === null ? [bbox.top, bbox.height] : [bbox.top + strip * STRIP_HEIGHT * scale, STRIP_HEIGHT * scale];
  let labelledUntil = -Infinity;
  Object.assign(ctx, { font: `600 ${11 * scale}px system-ui, sans-serif`, textAlign: "left", textBaseline: "top" });
  for (const { from, to, label } of marks) {
    const left = Math.max(bbox.left, plot.valToPos(from, "x", true));
    const right = Math.min(bbox.left + bbox.width, plot.valToPos(to, "x", true));
    if (right < left) continue;
    ctx.fillStyle = faded(colour, 0.16);
    ctx.fillRect(left, top, right - left, height);
    ctx.fillStyle = colour;
    ctx.fillRect(left, top, scale, height);
    const { width } = ctx.measureText(label);
    const start = Math.min(left + 4 * scale, bbox.left + bbox.width - width - 4 * scale);
    if (start < labelledUntil) continue;
    ctx.fillText(label, start, top + 2 * scale);
    labelledUntil = start + width + 4 * scale;
  }
}
