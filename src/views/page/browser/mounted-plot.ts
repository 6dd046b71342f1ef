// A plot in the document: its axes, its cursor, and where a pointer is on it.
import uPlot from "uplot";
import { formatClock, formatCount, plural } from "../../../base/units.js";
import { colourOf, element } from "./dom.js";
import type { Plot, Scene } from "./plot.js";

const REACH_PIXELS = 8;
const DAY_SECONDS = 86_400;
const multiples = (...units: number[]) => units.flatMap((unit) => [unit, 2 * unit, 5 * unit]);
const TICK_STEPS = multiples(...Array.from({ length: 12 }, (_, power) => 10 ** power));
const TICK_SECONDS = [
  ...multiples(1e-6, 1e-5, 1e-4, 1e-3, 0.01, 0.1, 1),
  ...[10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 43_200, 86_400, 604_800, 6_048_000],
];
const NO_DATA: uPlot.AlignedData = [
  [0, 1],
  [null, null],
];

export class MountedPlot {
  readonly row: HTMLElement;
  readonly #uPlot: uPlot;
  readonly #holder = element("plot");
  readonly #cursor = element("cursor");
  readonly #selection = element("selection");

  constructor(
    readonly plot: Plot,
    container: HTMLElement,
    scene: Scene,
  ) {
    this.row = container.appendChild(
      element(`row ${plot.id === "lanes" ? "of-lanes" : "of-lines"}`, plot.side, this.#holder),
    );
    Object.assign(this.row, { tabIndex: -1, role: "group", ariaLabel: plot.title });
    const axis = {
      stroke: colourOf("muted"),
      grid: { stroke: colourOf("grid"), width: 1 },
      ticks: { show: false },
      font: "11px system-ui, sans-serif",
    };
    const isOfSteps = Boolean(plot.steps || scene.view.isOfSteps);
    const tickOf = (tick: number, step: number) =>
      isOfSteps
        ? `step ${formatCount(tick)}`
        : step >= DAY_SECONDS
          ? plural(tick / DAY_SECONDS, "day")
          : formatClock(tick, Math.max(0, Math.ceil(-Math.log10(step) - 1e-9)), scene.range()[1]);
    const draw = (drawn: uPlot) => {
      const { ctx, bbox } = drawn;
      ctx.save();
      ctx.beginPath();
      ctx.rect(bbox.left - 2, bbox.top - 3, bbox.width + 4, bbox.height + 6);
      ctx.clip();
      plot.draw(drawn);
      ctx.restore();
    };
    const xAxis: uPlot.Axis = {
      ...axis,
      size: 22,
      gap: 8,
      space: 90,
      incrs: isOfSteps ? TICK_STEPS : TICK_SECONDS,
      values: (_, ticks, __, ___, step) => ticks.map((tick) => tickOf(tick, step)),
    };
    const options: uPlot.Options = {
      width: this.#holder.clientWidth,
      height: plot.height,
      padding: [8, 32, 0, 0],
      legend: { show: false },
      cursor: { show: false },
      series: [{}, {}],
      scales: { x: { time: false, range: plot.steps?.range ?? scene.range }, y: { range: plot.yRange } },
      axes: [xAxis, { ...axis, size: 68, space: 22, ...plot.yAxis }],
      hooks: { draw: [draw] },
    };
    this.#uPlot = new uPlot(options, NO_DATA, this.#holder);
    this.#uPlot.over.append(this.#cursor, this.#selection);
  }

  /** Takes the scene's range and rows, and the width of the page, anew. */
  redraw(): void {
    this.#uPlot.batch(() => {
      this.#uPlot.setSize({ width: this.#holder.clientWidth, height: this.plot.height });
      this.#uPlot.setData(NO_DATA);
    });
  }

  point(seconds: number | null): void {
    const x = seconds === null ? null : (this.plot.steps?.at(seconds) ?? seconds);
    const share = x === null ? Number.NaN : this.#shareOf(x);
    this.#cursor.hidden = !(share >= 0 && share <= 1);
    this.#cursor.style.left = `${100 * share}%`;
    this.plot.point(x, this.#uPlot.posToVal(REACH_PIXELS, "x") - this.#uPlot.posToVal(0, "x"));
  }

  /** Shows a drag between two places of the window. */
  select(fromX: number, toX: number): void {
    const [from, to] = [this.#pixelOf(Math.min(fromX, toX)), this.#pixelOf(Math.max(fromX, toX))];
    Object.assign(this.#selection.style, { left: `${from}px`, width: `${to - from}px` });
  }

  /** Null for a target outside the area in which it draws. */
  offsetYOf({ target, clientY }: PointerEvent): number | null {
    const { over } = this.#uPlot;
    return over.contains(target as Node) ? clientY - over.getBoundingClientRect().top : null;
  }

  secondsAt(clientX: number): number {
    const x = this.#uPlot.posToVal(this.#pixelOf(clientX), "x");
    return this.plot.steps?.toSeconds(x) ?? x;
  }

  destroy(): void {
    this.#uPlot.destroy();
  }

  #shareOf(x: number): number {
    const { min = 0, max = 1 } = this.#uPlot.scales.x ?? {};
    return (x - min) / (max - min);
  }

  #pixelOf(clientX: number): number {
    const { left, width } = this.#uPlot.over.getBoundingClientRect();
    return Math.min(width, Math.max(0, clientX - left));
  }
}
