// A served page: it asks for what is new, and for the detail of what is zoomed, and says when it gets no answer.
import type { Detail, PageData, Update } from "./data.js";
import { byId } from "./dom.js";
import type { Range } from "./plot.js";
import type { Updates } from "./updates.js";

const POLL_MS = 400;
// Twice the time for which the server lets a hidden tab wait.
const PATIENCE_MS = 8000;

type Live = NonNullable<PageData["live"]>;

/** Null for "nothing new". */
async function ask<T>(route: string, query: Record<string, string>): Promise<T | null> {
  const response = await fetch(`${route}?${new URLSearchParams(query)}`);
  if (!response.ok) throw new Error(await response.text());
  return response.status === 204 ? null : response.json();
}

export const fetchDetail = (view: string, [from, to]: Range) =>
  ask<Detail>("detail", { view, from: `${from}`, to: `${to}` }).catch(() => null);

/** With no `cause`, it takes the notice away. */
function tellOfServer(cause: string | null, { goesOn, command }: Live, heard: Date): void {
  const notice = byId("stopped");
  const text = goesOn
    ? `${cause} This page has lost touch with the job, and shows it as it was at ${heard.toLocaleTimeString()}. To see the rest, run `
    : `The job is over, and these are its final figures. ${cause} To zoom into more detail, run `;
  notice.hidden = cause === null;
  notice.className = `card warning ${goesOn ? "" : "low"}`;
  // The command may be selected for copying.
  if (notice.textContent === text + command) return;
  notice.replaceChildren(text, Object.assign(document.createElement("code"), { textContent: command }));
}

export async function follow(first: Live, updates: Updates): Promise<void> {
  const reader = crypto.randomUUID();
  let [live, heard] = [first, new Date()];
  const tell = (cause: string | null) => {
    tellOfServer(cause, live, heard);
    updates.setLost(cause !== null && live.goesOn);
  };
  for (;;) {
    const timer = setTimeout(() => tell("Its server does not answer."), PATIENCE_MS);
    // The server paces a hidden tab, whose own timers may wait for a minute.
    let isPaced = document.hidden;
    try {
      const update = await ask<Update>("update", { reader, known: live.version, ...(isPaced && { hidden: "" }) });
      // What the URL holds is of the run before.
      if (update && update.data.live?.folder !== live.folder) return location.replace(location.pathname);
      [live, heard] = [update?.data.live ?? live, new Date()];
      if (update) updates.add(update);
      tell(null);
    } catch (error) {
      tell(error instanceof TypeError ? "Its server has stopped." : (error as Error).message);
      isPaced = false;
    }
    clearTimeout(timer);
    if (!isPaced) await new Promise((resolve) => setTimeout(resolve, POLL_MS));
  }
}
