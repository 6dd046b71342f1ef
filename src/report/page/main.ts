// The script of the HTML report.
import "uplot/dist/uPlot.min.css";
import "./page.css";
import type { PageData, View } from "./data.js";
import { byId } from "./dom.js";
import { Flame } from "./flame.js";
import { makeSortable } from "./sort.js";
import { Timeline } from "./timeline.js";

const data: PageData = JSON.parse(byId("data").textContent);
const timeline = new Timeline(byId("charts"), byId("range"), data.seconds);
const chooser = byId("view") as HTMLSelectElement;
const flame = new Flame(byId("flame-graph"), byId("flame-section") as HTMLSelectElement, byId("flame-readout"));

function show(): void {
  const view = data.views[chooser.selectedIndex] as View;
  timeline.show(view);
  flame.show(view.flames);
}

chooser.append(...data.views.map(({ label }) => new Option(label)));
chooser.hidden = data.views.length < 2;
chooser.addEventListener("change", show);

for (const button of document.querySelectorAll<HTMLElement>("[data-key]")) {
  button.addEventListener("click", () => timeline.press(button.dataset.key as string));
}
byId("charts").addEventListener("keydown", (event) => {
  if (!event.ctrlKey && !event.metaKey && !event.altKey && timeline.press(event.key)) event.preventDefault();
});

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.addEventListener("change", show);
byId("theme").addEventListener("click", () => {
  const { style } = document.documentElement;
  const isDark = style.colorScheme ? style.colorScheme === "dark" : prefersDark.matches;
  style.colorScheme = isDark ? "light" : "dark";
  show();
});

for (const table of document.querySelectorAll("table")) makeSortable(table);
show();
