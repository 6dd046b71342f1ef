// Plots on one time axis, which zoom and point together.
import uPlot from "uplot";
import { formatSeconds } from "../../base/units.js";
import { chartPlot } from "./chart.js";
import type { View } from "./data.js";
import { colourOf, element } from "./dom.js";
import { lanesPlot } from "./lanes.js";
import type { Plot } from "./plot.js";

const MIN_SPAN_SECONDS = 1e-4;
const TICK_SECONDS = [1e-5, 1e-4, 1e-3, 0.01, 0.1, 1]
  .flatMap((unit) => [unit, 2 * unit, 5 * unit])
  .concat(10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 86_400, 604_800, 6_048_000);

function formatTick(seconds: number, step: number, end: number): string {
  const decimals = Math.max(0, Math.ceil(-Math.log10(step) - 1e-9));
  if (end < 120) return `${seconds.toFixed(decimals)} s`;
  const two = (value: number) => String(Math.floor(value)).padStart(2, "0");
  return `${Math.floor(seconds / 3600)}:${two((seconds / 60) % 60)}:${(seconds % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0")}`;
}

export class Timeline {
  #plots: uPlot[] = [];
  #range: [number, number];
  readonly #end: number;

  constructor(
    private readonly container: HTMLElement,
    private readonly readout: HTMLElement,
    seconds: number,
  ) {
    this.#end = Math.max(seconds, MIN_SPAN_SECONDS);
    this.#range = [0, this.#end];
    container.addEventListener("dblclick", () => this.press("0"));
    addEventListener("resize", () => this.#fit());
  }

  show(view: View): void {
    for (const plot of this.#plots) plot.destroy();
    const gaps = view.gaps.map(({ title, reason }) =>
      element("row gap", element("side", element("title", title)), element("why unavailable", `n/a: ${reason}`)),
    );
    this.container.replaceChildren(...gaps);
    const plots = [...view.charts.map(chartPlot), ...(view.lanes.length > 0 ? [lanesPlot(view)] : [])];
    this.#plots = plots.map((plot) => this.#mount(plot));
    this.#fit();
    this.#zoomTo(...this.#range);
  }

  /** False for a key that means nothing here. */
  press(key: string): boolean {
    const [from, to] = this.#range;
    const quarter = (to - from) / 4;
    const zoomIn = [from + quarter, to - quarter];
    const next = {
      "+": zoomIn,
      "=": zoomIn,
      "-": [from - 2 * quarter, to + 2 * quarter],
      ArrowLeft: [from - quarter, to - quarter],
      ArrowRight: [from + quarter, to + quarter],
      "0": [0, this.#end],
    }[key];
    if (next) this.#zoomTo(...(next as [number, number]));
    return next !== undefined;
  }

  #zoomTo(from: number, to: number): void {
    const span = Math.min(Math.max(to - from, MIN_SPAN_SECONDS), this.#end);
    const min = Math.min(Math.max(from, 0), this.#end - span);
    this.#range = [min, min + span];
    for (const plot of this.#plots) plot.setScale("x", { min, max: min + span });
    this.readout.textContent =
      span < this.#end ? `${formatSeconds(span)} from ${formatSeconds(min)}` : `all ${formatSeconds(span)}`;
  }

  #fit(): void {
    for (const plot of this.#plots)
      plot.setSize({ width: (plot.root.parentElement as HTMLElement).clientWidth, height: plot.height });
  }

  #mount({ side, data, options: { y, yAxis, hooks, ...options } }: Plot): uPlot {
    const holder = element("plot");
    this.container.append(element("row", side, holder));
    const axis = {
      stroke: colourOf("muted"),
      grid: { stroke: colourOf("grid"), width: 1 },
      ticks: { show: false },
      font: "11px system-ui, sans-serif",
    };
    const select = (plot: uPlot) => {
      const { left, width } = plot.select;
      if (width > 2) this.#zoomTo(plot.posToVal(left, "x"), plot.posToVal(left + width, "x"));
      plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
    };
    return new uPlot(
      {
        ...options,
        width: holder.clientWidth,
        padding: [8, 32, 0, 0],
        legend: { show: false },
        cursor: {
          y: false,
          points: { show: false },
          drag: { setScale: false },
          sync: { key: "time", filters: { pub: (type) => type === "mousemove" || type === "mouseleave" } },
          bind: { dblclick: () => null },
        },
        scales: { x: { time: false, range: () => this.#range }, y },
        axes: [
          {
            ...axis,
            size: 22,
            gap: 8,
            space: 90,
            incrs: TICK_SECONDS,
            values: (_, ticks, __, ___, step) => ticks.map((tick) => formatTick(tick, step, this.#end)),
          },
          { ...axis, size: 68, space: 22, ...yAxis },
        ],
        hooks: { ...hooks, setSelect: [select] },
      },
      data,
      holder,
    );
  }
}
