// The sections beneath the charts: one lane for each path, and for each traced stream.
import uPlot from "uplot";
import { describeDuration, describeStep, NOT_KEPT } from "./cursor-text.js";
import { colourOf, element, seriesColour } from "./dom.js";
import type { Plot, Scene } from "./plot.js";
import { entryAt } from "./rows.js";

// As .lane in page.css.
export const LANE_HEIGHT = 20;
const MIN_LABELLED_WIDTH = 40;
const CHARACTER_WIDTH = 6.5;
const AXIS_AND_PADDING = 30;

function stripesOf(ctx: CanvasRenderingContext2D, colour: string): CanvasPattern | string {
  const size = Math.round(6 * uPlot.pxRatio);
  const tile = new OffscreenCanvas(size, size);
  const pen = Object.assign(tile.getContext("2d") as OffscreenCanvasRenderingContext2D, { fillStyle: colour });
  for (let row = 0; row < size; row++) for (const shift of [0, -size]) pen.fillRect(row + shift, row, 0.67 * size, 1);
  return ctx.createPattern(tile, "repeat") ?? colour;
}

export function lanesPlot(scene: Scene): Plot {
  const { lanes, end, isRunning } = scene.view;
  const [alarm, card, text] = [colourOf(isRunning ? "muted" : "high"), colourOf("card"), colourOf("text")];
  const muted = colourOf("muted");
  const colours = lanes.map((_, lane) => seriesColour(lane));
  const values = lanes.map(() => element("value"));
  const labels = lanes.map(({ label, path, depth, unfinished }, lane) => {
    const name = Object.assign(element("label", label), { title: path });
    name.style.setProperty("--depth", `${Math.min(depth, 6)}`);
    return element(`key lane${unfinished.length > 0 && !isRunning ? " marks" : ""}`, name, values[lane] as HTMLElement);
  });

  const draw = (plot: uPlot) => {
    const { ctx, bbox } = plot;
    const scale = uPlot.pxRatio;
    const box = (lane: number, from: number, to: number): [number, number, number, number] | null => {
      const left = Math.max(plot.valToPos(from, "x", true), bbox.left);
      const width = Math.min(plot.valToPos(to, "x", true), bbox.left + bbox.width) - left;
      const drawn = Math.max(width > 4 ? width - scale : width, scale / 2);
      return width < 0 ? null : [left, bbox.top + (lane * LANE_HEIGHT + 2) * scale, drawn, (LANE_HEIGHT - 4) * scale];
    };
    Object.assign(ctx, { font: `${11 * scale}px system-ui, sans-serif`, textAlign: "left", textBaseline: "middle" });
    lanes.forEach((lane, at) => {
      const colour = colours[at] as string;
      const stripes = stripesOf(ctx, colour);
      const unkept = lane.kept ? [box(at, 0, lane.kept[0]), box(at, lane.kept[1], end)] : [];
      for (const rectangle of unkept.filter((each) => each !== null)) {
        const [left, top, width, height] = rectangle;
        Object.assign(ctx, { fillStyle: muted, globalAlpha: 0.15 });
        ctx.fillRect(...rectangle);
        ctx.globalAlpha = 1;
        if (width > 70 * scale) ctx.fillText(NOT_KEPT, left + width / 2 - 22 * scale, top + height / 2);
      }
      for (const entry of scene.entriesOf(lane)) {
        const rectangle = box(at, entry.from, entry.to);
        if (!rectangle) continue;
        const [left, top, width, height] = rectangle;
        const isMerged = entry.count > 1;
        const busy = (entry.count * (entry.value("seconds") ?? 0)) / (entry.end - entry.start);
        Object.assign(ctx, {
          fillStyle: isMerged ? stripes : colour,
          globalAlpha: isMerged ? 0.25 + 0.4 * Math.min(1, busy) : 1,
        });
        ctx.fillRect(...rectangle);
        if (width < MIN_LABELLED_WIDTH * scale) continue;
        const room = width / (CHARACTER_WIDTH * scale) - 1;
        const label = lane.names?.[entry.value("name") ?? -1]?.slice(0, room) ?? describeDuration(entry);
        Object.assign(ctx, { fillStyle: isMerged ? text : card, globalAlpha: 1 });
        if (label.length <= room + 1) ctx.fillText(label, left + 3 * scale, top + height / 2);
      }
      Object.assign(ctx, { globalAlpha: 1, fillStyle: alarm, strokeStyle: alarm, lineWidth: scale });
      ctx.setLineDash([4 * scale, 3 * scale]);
      for (const rectangle of lane.unfinished
        .map(([from, to]) => box(at, from, to ?? end))
        .filter((each) => each !== null)) {
        const [left, top, width, height] = rectangle;
        ctx.strokeRect(...rectangle);
        if (width > 70 * scale) ctx.fillText(isRunning ? "open" : "unfinished", left + 5 * scale, top + height / 2);
      }
    });
  };

  return {
    id: "lanes",
    title: "Sections",
    side: element("side lanes", ...labels),
    height: lanes.length * LANE_HEIGHT + AXIS_AND_PADDING,
    yRange: () => [0, 1],
    yAxis: { values: () => [], grid: { show: false } },
    draw,
    point: (seconds) =>
      lanes.forEach((lane, at) => {
        const entry = seconds === null ? undefined : entryAt(scene.entriesOf(lane), seconds);
        const step = seconds !== null && lane.view && describeStep(scene, seconds, lane.view);
        (values[at] as HTMLElement).textContent = step || (entry ? describeDuration(entry) : "");
      }),
  };
}
