// The sections beneath the charts: one lane for each path, and for each traced stream.
import uPlot from "uplot";
import { formatCount, formatSeconds } from "../../base/units.js";
import type { View } from "./data.js";
import { colourOf, element } from "./dom.js";
import type { Plot } from "./plot.js";

// As .lane in page.css.
const LANE_HEIGHT = 20;
const MIN_LABELLED_WIDTH = 40;
const AXIS_AND_PADDING = 30;

export function lanesPlot({ lanes, end }: View): Plot {
  const colours = lanes.map((_, lane) => colourOf(`series${lane % 6}`));
  const alarm = colourOf("high");
  const card = colourOf("card");
  const values = lanes.map(() => element("value"));
  const labels = lanes.map(({ label, depth, unfinished }, lane) => {
    const name = element("label", label);
    name.style.paddingLeft = `${10 * Math.min(depth, 6)}px`;
    name.title = label;
    return element(`key lane${unfinished.length > 0 ? " marks" : ""}`, name, values[lane] as HTMLElement);
  });

  const draw = (plot: uPlot) => {
    const { ctx, bbox } = plot;
    const scale = uPlot.pxRatio;
    const box = (lane: number, from: number, to: number): [number, number, number, number] | null => {
      const left = Math.max(plot.valToPos(from, "x", true), bbox.left);
      const right = Math.min(plot.valToPos(to, "x", true), bbox.left + bbox.width);
      const width = right - left;
      return width < 0
        ? null
        : [
            left,
            bbox.top + (lane * LANE_HEIGHT + 2) * scale,
            Math.max(width > 4 ? width - scale : width, scale / 2),
            (LANE_HEIGHT - 4) * scale,
          ];
    };
    ctx.save();
    Object.assign(ctx, {
      font: `${11 * scale}px system-ui, sans-serif`,
      textAlign: "left",
      textBaseline: "middle",
      strokeStyle: alarm,
      lineWidth: scale,
    });
    lanes.forEach(({ spans, unfinished, names }, lane) => {
      for (const [from, to, count, busy, name = -1] of spans) {
        const rectangle = box(lane, from, to);
        ctx.fillStyle = colours[lane] as string;
        ctx.globalAlpha = count > 1 ? Math.max(0.2, Math.min(1, busy / (to - from))) : 1;
        if (!rectangle) continue;
        ctx.fillRect(...rectangle);
        const [left, top, width, height] = rectangle;
        const label = width > MIN_LABELLED_WIDTH * scale && names?.[name];
        ctx.fillStyle = card;
        if (label) ctx.fillText(label.slice(0, width / (6.5 * scale) - 1), left + 3 * scale, top + height / 2);
      }
      Object.assign(ctx, { globalAlpha: 1, fillStyle: alarm });
      ctx.setLineDash([4 * scale, 3 * scale]);
      for (const rectangle of unfinished.map((from) => box(lane, from, end)).filter((each) => each !== null)) {
        const [left, top, width, height] = rectangle;
        ctx.strokeRect(...rectangle);
        if (width > 70 * scale) ctx.fillText("unfinished", left + 5 * scale, top + height / 2);
      }
    });
    ctx.restore();
  };

  const showValues = (plot: uPlot) => {
    const { left = -1 } = plot.cursor;
    const seconds = left < 0 ? Number.NaN : plot.posToVal(left, "x");
    lanes.forEach(({ spans }, lane) => {
      const [, , count = 0, busy = 0] = spans.find(([from, to]) => from <= seconds && seconds <= to) ?? [];
      (values[lane] as HTMLElement).textContent =
        count === 0 ? "" : `${count > 1 ? `${formatCount(count)} × ` : ""}${formatSeconds(busy / count)}`;
    });
  };

  return {
    side: element("side lanes", ...labels),
    data: [
      [0, end],
      [null, null],
    ],
    options: {
      height: lanes.length * LANE_HEIGHT + AXIS_AND_PADDING,
      series: [{}, {}],
      y: { range: [0, 1] },
      yAxis: { values: () => [], grid: { show: false } },
      hooks: { draw: [draw], setCursor: [showValues] },
    },
  };
}
