// A served page: it asks for what is new, and for the detail of what is zoomed.
import type { Detail, PageData, Update } from "./data.js";
import { byId } from "./dom.js";
import type { Range } from "./plot.js";
import { makeSortable, sortAs } from "./sort.js";

const POLL_MS = 400;

const shown = new Map<string, string>();

/** Keeps the order and the scrolling of its tables, and the focus. Text that the reader has selected stays as it is. */
function replacePart(id: string, markup: string): void {
  const [part, selection] = [byId(id), getSelection()];
  if (shown.get(id) === markup || (selection && !selection.isCollapsed && part.contains(selection.anchorNode))) return;
  shown.set(id, markup);
  const focusable = () => [...part.querySelectorAll<HTMLElement>("a, button, [tabindex]")];
  const focused = focusable().indexOf(document.activeElement as HTMLElement);
  const regions = () => [...part.querySelectorAll<HTMLElement>(".scroll")];
  const before = regions().map((region) => ({ region, left: region.scrollLeft, top: region.scrollTop }));
  // The server has escaped all text, as it does in the first page.
  part.innerHTML = markup;
  for (const region of regions()) {
    const table = region.querySelector("table") as HTMLTableElement;
    const earlier = before.find((each) => each.region.ariaLabel === region.ariaLabel);
    makeSortable(table);
    if (earlier) sortAs(table, earlier.region.querySelector("table") as HTMLTableElement);
    if (earlier) region.scrollTo(earlier.left, earlier.top);
  }
  focusable()[focused]?.focus({ preventScroll: true });
}

/** Null for "nothing new". */
async function ask<T>(route: string, query: Record<string, string>): Promise<T | null> {
  const response = await fetch(`${route}?${new URLSearchParams(query)}`);
  if (!response.ok) throw new Error(await response.text());
  return response.status === 204 ? null : response.json();
}

export const fetchDetail = (view: string, [from, to]: Range) =>
  ask<Detail>("detail", { view, from: `${from}`, to: `${to}` }).catch(() => null);

/** `canTake` says whether the reader can be interrupted now. */
export async function follow(version: string, canTake: () => boolean, take: (data: PageData) => void): Promise<void> {
  const notice = byId("stopped");
  for (let known = version; ; await new Promise((resolve) => setTimeout(resolve, POLL_MS))) {
    if (document.hidden) continue;
    try {
      const update = await ask<Update>("update", { known });
      notice.hidden = true;
      if (!update || !canTake()) continue;
      known = update.data.version as string;
      for (const [id, markup] of Object.entries(update.parts)) replacePart(id, markup);
      take(update.data);
    } catch (error) {
      const cause = error instanceof TypeError ? "The server has stopped." : (error as Error).message;
      notice.textContent = `${cause} This page no longer updates, and zooming shows no more detail. tensorglass report --serve serves the run again.`;
      notice.hidden = false;
    }
  }
}
