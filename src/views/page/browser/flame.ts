// The flame graph of the chosen section, outermost frame at the top. A click on a frame widens it.
import { formatPercent, formatSeconds } from "../../../base/units.js";
import type { FlameGraph, FlameNode } from "./data.js";
import { element } from "./dom.js";

export class Flame {
  #graphs: FlameGraph[] = [];

  constructor(
    private readonly container: HTMLElement,
    private readonly chooser: HTMLSelectElement,
    private readonly readout: HTMLElement,
  ) {
    chooser.addEventListener("change", () => this.#draw([]));
  }

  show(graphs: FlameGraph[]): void {
    // An update must not take away a list that is open, or a frame that is widened.
    const isInUse = this.container.closest("section")?.contains(document.activeElement);
    if (graphs === this.#graphs || isInUse) return;
    const chosen = this.#graphs[this.chooser.selectedIndex]?.title;
    this.#graphs = graphs;
    this.chooser.replaceChildren(
      ...graphs.map(({ title, root }) => new Option(`${title} (${formatSeconds(root.seconds)})`)),
    );
    this.chooser.selectedIndex = Math.max(
      0,
      graphs.findIndex(({ title }) => title === chosen),
    );
    (this.container.closest("section") as HTMLElement).hidden = graphs.length === 0;
    this.#draw([]);
  }

  /** `widened` leads from the root to the frame that fills the width. */
  #draw(widened: FlameNode[]): void {
    const root = this.#graphs[this.chooser.selectedIndex]?.root;
    this.readout.textContent = "";
    if (!root) return;
    const box = (node: FlameNode, trail: FlameNode[]): HTMLElement => {
      const text = `${node.label}: ${formatSeconds(node.seconds)}, ${formatPercent((100 * node.seconds) / root.seconds)}`;
      const frame = Object.assign(document.createElement("button"), {
        type: "button",
        title: text,
        textContent: node.label,
      });
      frame.className = `frame ${node.kind}`;
      for (const event of ["mouseenter", "focus"])
        frame.addEventListener(event, () => this.readout.replaceChildren(text));
      frame.addEventListener("click", () => {
        this.#draw(trail);
        this.container.querySelectorAll("button")[trail.length]?.focus();
      });
      const only = widened[trail.length];
      const children = (only ? [only] : node.children).map((child) => {
        const made = box(child, [...trail, child]);
        made.style.width = `${only ? 100 : (100 * child.seconds) / node.seconds}%`;
        return made;
      });
      return element("branch", frame, element("callees", ...children));
    };
    this.container.replaceChildren(box(root, []));
  }
}
