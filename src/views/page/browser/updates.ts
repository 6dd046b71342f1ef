// Puts a served page's updates in place. What the reader is pressing or has selected waits, and is replaced later.
import { type PageData, titleOf, type Update } from "./data.js";
import { byId } from "./dom.js";

const RETRY_MS = 100;

export interface Receiver {
  /** A drag is under way, which the browser may not show as a press. */
  isDragging(): boolean;
  take(data: PageData): void;
  /** After new tables have been put in. */
  arrangeTables(): void;
}

function isSelected(id: string): boolean {
  const selection = getSelection();
  return selection !== null && !selection.isCollapsed && selection.containsNode(byId(id), true);
}

export class Updates {
  /** The markup of each part, and the data, that have come and are not yet shown. */
  readonly #waiting = new Map<string, string>();
  #data: PageData | null = null;
  readonly #shown = new Map<string, string>();
  #timer: ReturnType<typeof setTimeout> | undefined;
  #title = document.title.split(" · ").slice(0, -1);
  #isLost = false;

  constructor(private readonly receiver: Receiver) {}

  add({ data, title, parts }: Update): void {
    [this.#data, this.#title] = [data, title];
    for (const [id, markup] of Object.entries(parts)) this.#waiting.set(id, markup);
    this.#apply();
  }

  /** While it is lost, the job's state is not what the last update said. */
  setLost(isLost: boolean): void {
    this.#isLost = isLost;
    document.body.classList.toggle("lost", isLost);
    this.#showState();
  }

  #showState(): void {
    const [known = "", ...others] = this.#title;
    const state = this.#isLost ? "state unknown" : known;
    document.title = titleOf([state, ...others]);
    if (!this.#waiting.has("heading") && byId("state").textContent !== state) byId("state").textContent = state;
  }

  #apply(): void {
    clearTimeout(this.#timer);
    // A part that grows would move what is being pressed from under the pointer. The heading keeps its height.
    const isPressed = this.receiver.isDragging() || document.querySelector(":active") !== null;
    for (const [id, markup] of this.#waiting) {
      const isNew = this.#shown.get(id) !== markup;
      if (isNew && ((isPressed && id !== "heading") || isSelected(id))) continue;
      if (isNew) this.#replace(id, markup);
      this.#waiting.delete(id);
    }
    if (this.#data && !isPressed && !isSelected("timeline") && !isSelected("flame")) {
      this.receiver.take(this.#data);
      this.#data = null;
    }
    this.#showState();
    const isBehind = this.#data !== null || this.#waiting.size > 0;
    if (!isPressed) byId("paused").hidden = !isBehind;
    if (isBehind) this.#timer = setTimeout(() => this.#apply(), RETRY_MS);
  }

  /** Keeps the focus, and how far its tables are scrolled. */
  #replace(id: string, markup: string): void {
    const part = byId(id);
    this.#shown.set(id, markup);
    const focusable = () => [...part.querySelectorAll<HTMLElement>("a, button, [tabindex]")];
    const keyOf = (each: Element) =>
      `${each.closest("section")?.id} ${each.localName === "a" ? focusable().indexOf(each as HTMLElement) : (each.ariaLabel ?? each.textContent)}`;
    const focused = part.contains(document.activeElement) && keyOf(document.activeElement as Element);
    const regions = () => [...part.querySelectorAll<HTMLElement>(".scroll")];
    const tops = new Map(regions().map(({ ariaLabel, scrollTop }) => [ariaLabel, scrollTop]));
    // The server has escaped all text, as it does in the first page.
    part.innerHTML = markup;
    if (id === "tables") this.receiver.arrangeTables();
    for (const region of regions()) region.scrollTop = tops.get(region.ariaLabel) ?? 0;
    if (focused)
      focusable()
        .find((each) => keyOf(each) === focused)
        ?.focus({ preventScroll: true });
  }
}
