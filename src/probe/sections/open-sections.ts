// The open sections of one profiler, and which of them the running code is in. Stacks and kernels both go by this.
import { sharedByCopies } from "../../base/shared-by-copies.js";
import type { Path } from "./paths.js";
import type { Span } from "./span.js";

// With more open than this, the job is a server under load, and no code can be placed.
const MAX_OPEN = 64;

function isWithin(inner: Path | null, outer: Path): boolean {
  let path = inner;
  while (path && path.depth > outer.depth) path = path.parent;
  return path === outer;
}

const ofThread = sharedByCopies("open sections.1", (): OpenSections[] => []);

/** It stands for its profiler in `threadEdges`, and must not keep that from being collected. */
export class OpenSections {
  /** The one that began last. The others follow from it by `previous`. */
  newest: Span | null = null;
  count = 0;
  #oldest: Span | null = null;

  constructor() {
    ofThread.push(this);
  }

  add(span: Span): void {
    span.previous = this.newest;
    if (this.newest) this.newest.next = span;
    else this.#oldest = span;
    this.newest = span;
    this.count++;
  }

  remove(span: Span): void {
    const { previous, next } = span;
    if (previous) previous.next = next;
    else this.#oldest = next;
    if (next) next.previous = previous;
    else this.newest = previous;
    span.previous = span.next = null;
    this.count--;
  }

  /** For when its profiler has stopped. */
  leaveThread(): void {
    if (ofThread.includes(this)) ofThread.splice(ofThread.indexOf(this), 1);
  }

  /** Null where there are too many to place any code. The others follow from it by `next`. */
  get oldest(): Span | null {
    return this.count > MAX_OPEN ? null : this.#oldest;
  }

  /** The innermost path. Where sections overlap without nesting, either may be running, so it is what holds both. */
  place(): Path | null {
    if (this.newest?.holdsThread) return this.newest.path;
    let place: Path | null = null;
    let isForked = false;
    for (let span = this.oldest; span; span = span.next) {
      if (!place || isWithin(span.path, place)) place = isForked ? place : span.path;
      else if (!isWithin(place, span.path)) {
        while (!isWithin(span.path, place as Path)) place = (place as Path).parent;
        isForked = true;
      }
    }
    return place?.parent ? place : null;
  }
}

/** With no `owner`, code is in the sections of the profiler whose open section is the newest. */
export function placeIn(owner: OpenSections | undefined): Path | null {
  let latest = owner;
  for (let index = 0; !owner && index < ofThread.length; index++) {
    const each = ofThread[index] as OpenSections;
    if ((each.newest?.serial ?? 0) > (latest?.newest?.serial ?? 0)) latest = each;
  }
  return latest ? latest.place() : null;
}
