// Plots on one time axis, which zoom and point together, by mouse, touch and keyboard.
import { formatClock, formatSeconds, formatSteps } from "../../../base/units.js";
import { chartPlot } from "./chart.js";
import { decimalsFor, describeCursor } from "./cursor-text.js";
import { keyOfLane, type Lane, type Place, type View } from "./data.js";
import { byId, element } from "./dom.js";
import { LANE_HEIGHT, lanesPlot } from "./lanes.js";
import { MountedPlot } from "./mounted-plot.js";
import type { Range, Scene } from "./plot.js";
import type { RowStore } from "./rows.js";

const MIN_SPAN_SECONDS = 1e-5;
const MIN_DRAG_PIXELS = 6;

export class Timeline {
  readonly #container = byId("charts");
  #plots: MountedPlot[] = [];
  #scene!: Scene;
  #place: Place = {};
  #end = 0;
  #isPressed = false;
  #drag: { plot: MountedPlot; clientX: number } | null = null;
  /** Where the mouse is, which goes before the place's own `at`. */
  #hover: { seconds: number; lane: Lane | undefined } | null = null;

  /** `go` is asked for each change of place, and answers with `moveTo`. */
  constructor(
    private readonly store: RowStore,
    private readonly go: (change: Place) => void,
  ) {
    const container = this.#container;
    container.addEventListener("dblclick", ({ target }) => (target as Element).closest("button") || this.press("0"));
    container.addEventListener("pointerdown", (event) => {
      this.#isPressed = true;
      const plot = event.button === 0 && this.#plots.find((each) => each.offsetYOf(event) !== null);
      this.#drag = plot ? { plot, clientX: event.clientX } : null;
    });
    container.addEventListener("pointermove", (event) => this.#follow(event));
    container.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && this.#point(null));
    addEventListener("pointerup", (event) => this.#release(event));
    // A menu, or another window, takes the release for itself.
    for (const event of ["pointercancel", "contextmenu", "blur"]) addEventListener(event, () => this.#endDrag());
    addEventListener("resize", () => this.redraw());
  }

  /** A drag or a click is under way, which new plots would lose. */
  get isPressed(): boolean {
    return this.#isPressed;
  }

  get #pinnedLane(): Lane | undefined {
    return this.#scene.view.lanes.find((lane) => keyOfLane(lane) === this.#place.lane);
  }

  get range(): Range {
    const { from = 0, to = this.#end } = this.#place;
    return [from, Math.max(to, from + MIN_SPAN_SECONDS)];
  }

  show(view: View, end: number, place: Place): void {
    [this.#end, this.#place] = [Math.max(end, MIN_SPAN_SECONDS), place];
    const hidden = place.hide?.split("\n") ?? [];
    const scene: Scene = {
      hidden,
      toggle: (label) =>
        this.go({
          hide: (hidden.includes(label) ? hidden.filter((each) => each !== label) : [...hidden, label]).join("\n"),
        }),
      view,
      isByStep: place.axis === "step" && !view.isOfSteps,
      isLog: place.scale === "log",
      range: () => this.range,
      entriesOf: ({ rows, view: label = view.label }) => this.store.entries(label, rows),
    };
    this.#scene = scene;
    const container = this.#container;
    // Without its height for a moment, the page would scroll.
    container.style.minHeight = `${container.offsetHeight}px`;
    const focusable = () => [...container.querySelectorAll<HTMLElement>("button, [tabindex]")];
    const focused = focusable().indexOf(document.activeElement as HTMLElement);
    for (const plot of this.#plots) plot.destroy();
    container.replaceChildren();
    const plots = view.charts.map((chart, index) => chartPlot(chart, index, scene));
    if (view.lanes.length > 0) plots.push(lanesPlot(scene));
    this.#plots = plots.map((plot) => new MountedPlot(plot, container, scene));
    container.append(
      ...view.gaps.map(({ title, reason }) =>
        element("row gap", element("side", element("title", title)), element("why unavailable", `n/a: ${reason}`)),
      ),
    );
    container.style.minHeight = "";
    focusable()[focused]?.focus({ preventScroll: true });
    this.redraw();
  }

  moveTo(place: Place): void {
    this.#place = place;
    this.redraw();
  }

  redraw(): void {
    const [from, to] = this.range;
    const isWhole = this.#place.from === undefined;
    byId("range").textContent = this.#scene.view.isOfSteps
      ? formatSteps(Math.ceil(from), Math.floor(to))
      : isWhole
        ? `all ${formatSeconds(to)}`
        : `${formatSeconds(to - from)} from ${formatClock(from, decimalsFor(to - from))}`;
    for (const plot of this.#plots) plot.redraw();
    this.#point(this.#hover);
  }

  rowOf(id: string): HTMLElement | undefined {
    return this.#plots.find(({ plot }) => plot.id === id)?.row;
  }

  /** False for a key that means nothing here. */
  press(key: string): boolean {
    const [from, to] = this.range;
    const quarter = (to - from) / 4;
    const { at = Number.NaN } = this.#place;
    const centre = at >= from && at <= to ? at : from + 2 * quarter;
    const zoomIn = () => this.#zoomTo(centre - quarter, centre + quarter);
    const action = {
      "+": zoomIn,
      "=": zoomIn,
      "-": () => this.#zoomTo(from - 2 * quarter, to + 2 * quarter),
      ArrowLeft: () => this.#zoomTo(from - quarter, to - quarter),
      ArrowRight: () => this.#zoomTo(from + quarter, to + quarter),
      "0": () => this.#zoomTo(0, this.#end),
      ",": () => this.#stepCursor(-1),
      ".": () => this.#stepCursor(1),
      Escape: () => this.go({ at: undefined, lane: undefined }),
    }[key];
    this.#hover = action ? null : this.#hover;
    action?.();
    return action !== undefined;
  }

  #zoomTo(from: number, to: number, change?: Place): void {
    const span = Math.min(Math.max(to - from, MIN_SPAN_SECONDS), this.#end);
    const start = Math.min(Math.max(from, 0), this.#end - span);
    this.go({
      ...change,
      ...(span < this.#end ? { from: start, to: start + span } : { from: undefined, to: undefined }),
    });
  }

  /** To the next block of the pinned lane, or the next step, or else to the next entry of the first chart; where those are too fine to see, further. */
  #stepCursor(direction: 1 | -1): void {
    const { view, entriesOf } = this.#scene;
    const [from, to] = this.range;
    const source = this.#pinnedLane ?? view.lanes.find(({ isStep }) => isStep) ?? view.charts[0]?.lines[0];
    const { at = Number.NaN } = this.#place;
    const now = at >= from && at <= to ? at : direction > 0 ? from : to;
    const middles = (source ? entriesOf(source) : []).map((entry) => (entry.from + entry.to) / 2);
    const isFarEnough = (middle: number) => direction * (middle - now) > (to - from) / 500;
    const next = direction > 0 ? middles.find(isFarEnough) : middles.findLast(isFarEnough);
    if (next === undefined) return;
    if (next >= from && next <= to) this.go({ at: next });
    else this.#zoomTo(next - (to - from) / 2, next + (to - from) / 2, { at: next });
  }

  #follow(event: PointerEvent): void {
    this.#drag?.plot.select(this.#drag.clientX, event.clientX);
    const plot = this.#plots.find((each) => each.offsetYOf(event) !== null);
    const lane = plot?.plot.id === "lanes" ? Math.floor((plot.offsetYOf(event) as number) / LANE_HEIGHT) : -1;
    this.#point(plot ? { seconds: plot.secondsAt(event.clientX), lane: this.#scene.view.lanes[lane] } : null);
  }

  #release(event: PointerEvent): void {
    const drag = this.#drag;
    this.#endDrag();
    if (!drag) return;
    this.#follow(event);
    const [first, last] = [drag.plot.secondsAt(drag.clientX), drag.plot.secondsAt(event.clientX)];
    if (Math.abs(event.clientX - drag.clientX) < MIN_DRAG_PIXELS) {
      this.go({ at: last, lane: this.#hover?.lane && keyOfLane(this.#hover.lane) });
      return;
    }
    this.#hover = null;
    this.#zoomTo(Math.min(first, last), Math.max(first, last));
  }

  #endDrag(): void {
    this.#drag?.plot.select(0, 0);
    this.#drag = null;
    this.#isPressed = false;
  }

  #point(hover: { seconds: number; lane: Lane | undefined } | null): void {
    this.#hover = hover;
    const seconds = hover?.seconds ?? this.#place.at ?? null;
    for (const plot of this.#plots) plot.point(seconds);
    const text = seconds === null ? "" : describeCursor(this.#scene, seconds, hover ? hover.lane : this.#pinnedLane);
    // A screen reader would read it out again.
    if (byId("cursor").textContent !== text) byId("cursor").textContent = text;
  }

  /** For when a link, and not the pointer, says where to look. */
  forgetPointer(): void {
    this.#hover = null;
  }
}
