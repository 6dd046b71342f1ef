// The script of the HTML report. The part of the URL after # says what is shown.
import "uplot/dist/uPlot.min.css";
import "./page.css";
import "./tables.css";
import "./flame.css";
import { hashOf, type PageData, type Place, placeOf, type View } from "./data.js";
import { byId } from "./dom.js";
import { goToEvidence, markRows, tableOf } from "./evidence.js";
import { fitTables } from "./fit-tables.js";
import { Flame } from "./flame.js";
import { fetchDetail, follow } from "./live.js";
import { overlayOf } from "./overlay.js";
import { RowStore } from "./rows.js";
import { sortAfterClick, sortTables } from "./sort.js";
import { Timeline } from "./time-axis.js";
import { Updates } from "./updates.js";

const store = new RowStore();
const timeline = new Timeline(store, go);
const chooser = byId("view") as HTMLSelectElement;
const [axis, scale] = ["axis", "scale"].map((id) => byId(id).querySelector("input")) as [
  HTMLInputElement,
  HTMLInputElement,
];
const flame = document.getElementById("flame") ? new Flame(go) : null;

let data: PageData = JSON.parse(byId("data").textContent);
let views: View[] = [];
let place: Place = {};
/** The detail that was last asked for. */
let asked = "";

const currentView = () => views.find(({ label }) => label === place.view) ?? (views[0] as View);

function take(next: PageData): void {
  data = next;
  views = [...data.views, ...overlayOf(data.views)];
  store.setViews(data.views);
  const labels = views.map(({ label }) => label);
  if (labels.join() !== [...chooser.options].map(({ value }) => value).join())
    chooser.replaceChildren(...labels.map((label) => new Option(label, label)));
  chooser.hidden = views.length < 2;
}

function showMoments({ label, moments }: View): void {
  const links = moments
    .filter((moment) => moment.label)
    .map(({ label: textContent, ...time }) => ({
      textContent,
      href: hashOf({ ...place, view: label, ...time, lane: undefined, show: undefined }),
    }));
  const list = byId("moments");
  // The links are kept, so that an update takes neither the focus nor a click.
  while (list.children.length > links.length) list.lastElementChild?.remove();
  links.forEach((link, index) => {
    Object.assign(list.children[index] ?? list.appendChild(document.createElement("a")), link);
  });
}

function show(): void {
  const view = currentView();
  chooser.value = view.label;
  [axis.checked, scale.checked] = [place.axis === "step", place.scale === "log"];
  byId("axis").hidden = !flame || !view.charts.some(({ of }) => of === "metrics");
  byId("scale").hidden = view.charts.every(({ of }) => of === "samples");
  byId("left-out").textContent = view.leftOut.join(" ");
  showMoments(view);
  timeline.show(view, view.isOfSteps ? view.end : data.seconds, place);
  flame?.show(view.flames, place);
  void showDetail();
}

async function showDetail(): Promise<void> {
  if (!data.live) return;
  const [view, range, isWhole] = [currentView(), timeline.range, place.from === undefined];
  const labels = data.views.includes(view) ? [view] : data.views.filter(({ isRank }) => isRank);
  // A range that reaches the present is asked for again as it fills. Records come up to a second late.
  const wanted = JSON.stringify([
    view.label,
    isWhole || range,
    !isWhole && Math.min(data.seconds, range[1] + 2),
    view.charts,
    view.lanes.length,
  ]);
  if (wanted === asked) return;
  asked = wanted;
  const details = await Promise.all(labels.map(({ label }) => (isWhole ? null : fetchDetail(label, range))));
  if (wanted !== asked) return;
  for (const { label } of data.views)
    store.setFetched(label, details[labels.findIndex((each) => each.label === label)] ?? null);
  timeline.redraw();
}

function arrangeTables(): void {
  sortTables(place.sort);
  fitTables();
  markRows(place);
}

function go(change: Place): void {
  // Through the URL's own rounding, so that opening it gives the very same view.
  const hash = hashOf({ ...place, show: undefined, ...change });
  place = placeOf(hash);
  history.replaceState(null, "", hash);
  if ("sort" in change) arrangeTables();
  if (["view", "axis", "scale", "hide"].some((key) => key in change)) show();
  else {
    timeline.moveTo(place);
    showMoments(currentView());
    flame?.show(currentView().flames, place);
    void showDetail();
  }
}

/** A finding's link may name only a moment, which is shown with its surroundings. */
function open(): void {
  place = placeOf(location.hash);
  const { show: target, at } = place;
  const { from, to } =
    (target && currentView().moments.find((each) => Math.abs(each.at - (at as number)) < 1e-6)) || place;
  timeline.forgetPointer();
  if (target) go({ view: place.view, from, to, show: target });
  else show();
  arrangeTables();
  // Where the run lacks what a finding names, its time on the charts is what there is.
  if (target)
    goToEvidence(
      (target === "flame" ? flame?.evidence : (timeline.rowOf(target) ?? tableOf(target))) ?? byId("charts"),
    );
}

addEventListener("click", (event) => {
  const target = event.target as Element;
  const [heading, link] = [
    target.closest<HTMLTableCellElement>("th:has(button)"),
    target.closest<HTMLAnchorElement>("a.show"),
  ];
  if (heading) go({ sort: sortAfterClick(place.sort, heading) });
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  // The reader's own settings stay, and a second click leads there again.
  event.preventDefault();
  const { sort, axis, scale } = place;
  history.pushState(null, "", hashOf({ ...placeOf(link.hash), sort, axis, scale }));
  open();
});
addEventListener("resize", fitTables);
chooser.addEventListener("change", () => {
  const isOtherAxis = views[chooser.selectedIndex]?.isOfSteps !== currentView().isOfSteps;
  go({
    view: chooser.value,
    lane: undefined,
    frame: undefined,
    ...(isOtherAxis && { from: undefined, to: undefined, at: undefined }),
  });
});
axis.addEventListener("change", () => go({ axis: axis.checked ? "step" : undefined }));
scale.addEventListener("change", () => go({ scale: scale.checked ? "log" : undefined }));
addEventListener("hashchange", open);
for (const button of document.querySelectorAll<HTMLElement>("[data-key]")) {
  button.addEventListener("click", () => timeline.press(button.dataset.key as string));
}
for (const id of ["charts", "moments"]) {
  byId(id).addEventListener("keydown", (event) => {
    if (!event.ctrlKey && !event.metaKey && !event.altKey && timeline.press(event.key)) event.preventDefault();
  });
}

const { style } = document.documentElement;
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
let chosenScheme = "";
function showIn(scheme: string): void {
  style.colorScheme = scheme;
  show();
}
prefersDark.addEventListener("change", show);
byId("theme").addEventListener("click", () => {
  chosenScheme = (chosenScheme ? chosenScheme === "dark" : prefersDark.matches) ? "light" : "dark";
  showIn(chosenScheme);
});
for (const event of ["beforeprint", "afterprint"]) {
  addEventListener(event, () => {
    const isPrinting = document.body.classList.toggle("printing", event === "beforeprint");
    timeline.forgetPointer();
    showIn(isPrinting ? "light" : chosenScheme);
    fitTables();
  });
}

take(data);
open();
if (data.live) {
  const takeAndShow = (next: PageData) => {
    take(next);
    show();
  };
  void follow(data.live, new Updates({ isDragging: () => timeline.isPressed, take: takeAndShow, arrangeTables }));
}
