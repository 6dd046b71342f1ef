// The flame graph of the chosen section, outermost frame at the top. It is one stop for Tab, and the arrow keys move within it.
import { formatPercent, formatSeconds } from "../../../base/units.js";
import type { FlameGraph, FlameNode, Place } from "./data.js";
import { byId, element } from "./dom.js";

/** From a frame's branch to the branch in that direction. */
const NEIGHBOURS: Record<string, (branch: Element) => Element | null | undefined> = {
  ArrowUp: (branch) => branch.parentElement?.closest(".branch"),
  ArrowDown: (branch) => branch.querySelector(".branch"),
  ArrowLeft: (branch) => branch.previousElementSibling,
  ArrowRight: (branch) => branch.nextElementSibling,
};

export class Flame {
  readonly #container = byId("flame-graph");
  readonly #chooser = byId("flame-section") as HTMLSelectElement;
  readonly #readout = byId("flame-readout");
  /** By the labels that lead to each, as in `Place.frame`. */
  #frames = new Map<string, HTMLElement>();
  /** That of the frame at which Tab stops. */
  #stop = "";
  #drawn: { graph: FlameGraph | undefined; place: Place } | null = null;

  /** `go` is asked for each change of place, and answers with `show`. */
  constructor(private readonly go: (change: Place) => void) {
    this.#chooser.addEventListener("change", () => go({ flame: this.#chooser.value, frame: undefined }));
    this.#container.addEventListener("mouseleave", () => this.#stopAt(this.#stop));
    this.#container.addEventListener("keydown", (event) => {
      const neighbourOf = !event.altKey && !event.metaKey && NEIGHBOURS[event.key];
      if (!neighbourOf) return;
      event.preventDefault();
      neighbourOf((event.target as Element).parentElement as Element)
        ?.querySelector("button")
        ?.focus();
    });
  }

  /** The widest of the marked frames, or else the outermost. Undefined where there is no graph. */
  get evidence(): HTMLElement | undefined {
    return this.#frames.get(this.#widestMarked());
  }

  show(graphs: FlameGraph[], place: Place): void {
    const graph = graphs.find(({ title }) => title === place.flame) ?? graphs[0];
    const { place: earlier, graph: earlierGraph } = this.#drawn ?? {};
    const isSamePlace =
      earlier && (["view", "flame", "frame", "mark"] as const).every((key) => earlier[key] === place[key]);
    if (isSamePlace && earlierGraph === graph) return;
    this.#drawn = { graph, place };
    byId("flame").hidden = !graph;
    this.#showTitles(graphs.map(({ title }) => title));
    this.#chooser.value = graph?.title ?? "";
    const hadFocus = this.#container.contains(document.activeElement);
    this.#frames = new Map();
    this.#container.replaceChildren(...(graph ? [this.#branchOf(graph, graph.root, [], place)] : []));
    const stop = isSamePlace ? this.#stop : (place.frame ?? this.#widestMarked());
    this.#stopAt(this.#frames.has(stop) ? stop : "");
    if (hadFocus) this.#frames.get(this.#stop)?.focus({ preventScroll: true });
  }

  /** New options would close a list that is open, so a mere change of their order does not count. */
  #showTitles(titles: string[]): void {
    const shown = [...this.#chooser.options].map(({ value }) => value);
    if (titles.toSorted().join() !== shown.sort().join())
      this.#chooser.replaceChildren(...titles.map((title) => new Option(title, title)));
  }

  #widestMarked(): string {
    const marked = [...this.#frames].filter(([, { classList }]) => classList.contains("marked"));
    return marked.sort(([, a], [, b]) => b.offsetWidth - a.offsetWidth)[0]?.[0] ?? "";
  }

  #stopAt(trail: string): void {
    for (const [each, frame] of this.#frames) frame.tabIndex = each === trail ? 0 : -1;
    this.#stop = trail;
    this.#readout.textContent = this.#frames.get(trail)?.title ?? "";
  }

  /** `trail` has the labels from the root to `node`. */
  #branchOf(graph: FlameGraph, node: FlameNode, trail: string[], place: Place): HTMLElement {
    const { label, kind, seconds } = node;
    const [key, title] = [
      trail.join("\n"),
      `${label}: ${formatSeconds(seconds)}, ${formatPercent((100 * seconds) / graph.root.seconds)}`,
    ];
    const frame = Object.assign(document.createElement("button"), { type: "button", title, textContent: label });
    frame.className = `frame ${kind}${label === place.mark && kind !== "section" ? " marked" : ""}`;
    frame.addEventListener("mouseenter", () => this.#readout.replaceChildren(title));
    frame.addEventListener("focus", () => this.#stopAt(key));
    frame.addEventListener("click", () => {
      this.go({ flame: graph.title, frame: key });
      this.#frames.get(key)?.focus({ preventScroll: true });
    });
    this.#frames.set(key, frame);
    const widened = place.frame?.split("\n")[trail.length];
    const only = node.children.find((child) => child.label === widened);
    const children = (only ? [only] : node.children).map((child) => {
      const made = this.#branchOf(graph, child, [...trail, child.label], only ? place : { mark: place.mark });
      made.style.width = `${only ? 100 : (100 * child.seconds) / seconds}%`;
      return made;
    });
    return element("branch", frame, element("callees", ...children));
  }
}
