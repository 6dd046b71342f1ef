// Which section the running code is in, given the sections that are open in a thread's profilers. It runs at each edge.
import type { Path } from "./paths.js";
import type { Span } from "./span.js";

// With more open than this, the job is a server under load, and no code can be placed.
const MAX_OPEN = 64;

export interface OpenSection {
  span: Span;
  owner: object;
}

function isWithin(inner: Path | null, outer: Path): boolean {
  let path = inner;
  while (path && path.depth > outer.depth) path = path.parent;
  return path === outer;
}

export class OpenSections<Section extends OpenSection = OpenSection> {
  /** In order of start. */
  readonly #open: Section[] = [];

  /** Empty where there are too many to place any code. */
  get all(): readonly Section[] {
    return this.#open.length > MAX_OPEN ? [] : this.#open;
  }

  begin(section: Section): void {
    this.#open.push(section);
  }

  /** Undefined for one that began before these were followed. */
  end(span: Span): Section | undefined {
    const open = this.#open;
    let index = open.length - 1;
    while (index >= 0 && (open[index] as Section).span !== span) index--;
    if (index < 0) return undefined;
    return index === open.length - 1 ? open.pop() : open.splice(index, 1)[0];
  }

  /**
   * The innermost path, among the sections of the profiler whose open section is the newest. Where sections overlap
   * without nesting, either may have been running, so it is what holds both.
   */
  place(): Path | null {
    const { all } = this;
    let place: Path | null = null;
    let isForked = false;
    for (let index = 0; index < all.length; index++) {
      const { span, owner } = all[index] as Section;
      if (owner !== (all[all.length - 1] as Section).owner) continue;
      if (!place || isWithin(span.path, place)) place = isForked ? place : span.path;
      else if (!isWithin(place, span.path)) {
        while (!isWithin(span.path, place as Path)) place = (place as Path).parent;
        isForked = true;
      }
    }
    return place?.parent ? place : null;
  }
}
