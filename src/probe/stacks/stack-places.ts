// Tells the stack sampler which section the thread is in. The sampler's own thread reads that at each tick.

import type { Undo } from "../../base/listeners.js";
import { type NativeSink, type NativeStackSampler, PLACE_CELL, type WriterHandle } from "../addon/stack-types.js";
import { type OpenSections, placeIn } from "../sections/open-sections.js";
import type { Path } from "../sections/paths.js";
import type { Span } from "../sections/span.js";
import { threadEdges } from "../sections/thread-edges.js";

const MAX_PLACES = 20_000;

/** A sink of the stack sampler, which follows the section edges of one profiler, or of all in the thread. */
export class PlacedSink {
  readonly native: NativeSink;
  readonly #cells = new Float64Array(Object.keys(PLACE_CELL).length);
  readonly #places = new Map<string, number>();
  readonly #stopFollowing: Undo;

  /** With no `owner`, code is in the sections of the profiler whose open section is the newest. */
  constructor(sampler: NativeStackSampler, writer: WriterHandle | null, owner?: OpenSections) {
    this.native = sampler.createSink(this.#cells, writer);
    this.#stopFollowing = threadEdges.add((span, isBegin, its) => {
      if (owner && its !== owner) return;
      if (!isBegin) this.#correct(span, its);
      this.#cells[PLACE_CELL.place] = this.#numberOf(placeIn(owner));
    });
  }

  close(): void {
    this.#stopFollowing();
    this.native.close();
  }

  #numberOf(path: Path | null): number {
    if (!path?.parent) return 0;
    const known = this.#places.get(path.text);
    if (known !== undefined || this.#places.size >= MAX_PLACES) return known ?? 0;
    this.native.addPlace(path.text);
    return this.#places.set(path.text, this.#places.size + 1).size;
  }

  /** Moves the samples of a section that turns out, as it ends, to have been another, or none. */
  #correct(span: Span, stillOpen: OpenSections): void {
    if ((this.#cells[PLACE_CELL.tickedAt] as number) < span.startSeconds) return;
    if (span.isDiscarded) this.#move(span, span.firstPath.parent);
    else if (span.path !== span.firstPath) this.#move(span, span.path);
    // A section that outlives its presumed parent merely overlapped it.
    for (let other = stillOpen.oldest; other; other = other.next)
      if (other.isPresumed && other.parent === span) this.#move(other, span.path.parent);
  }

  #move({ firstPath, startSeconds }: Span, to: Path | null): void {
    this.native.movePlace(this.#numberOf(firstPath), this.#numberOf(to), startSeconds);
  }
}
