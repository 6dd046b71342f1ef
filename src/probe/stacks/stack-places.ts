// Tells the stack sampler which section the thread is in. The sampler's own thread reads that at each tick.

import type { Undo } from "../../base/listeners.js";
import { type NativeSink, type NativeStackSampler, PLACE_CELL, type WriterHandle } from "../addon/stack-types.js";
import { type OpenSection, OpenSections } from "../sections/open-sections.js";
import type { Path } from "../sections/paths.js";
import type { Span } from "../sections/span.js";
import { threadEdges } from "../sections/thread-edges.js";

const MAX_PLACES = 20_000;

/** With its path as it began, and how many ticks there had been. */
type TickedSection = OpenSection & { path: Path; ticks: number };

/** A sink of the stack sampler, which follows the section edges of one profiler, or of all in the thread. */
export class PlacedSink {
  readonly native: NativeSink;
  readonly #cells = new Int32Array(Object.keys(PLACE_CELL).length);
  readonly #places = new Map<string, number>();
  readonly #open = new OpenSections<TickedSection>();
  readonly #stopFollowing: Undo;

  /** With no `owner`, code is in the sections of the profiler whose open section is the newest. */
  constructor(sampler: NativeStackSampler, writer: WriterHandle | null, owner?: object) {
    this.native = sampler.createSink(this.#cells, writer);
    this.#stopFollowing = threadEdges.add((span, isBegin, its) => {
      if (owner && its !== owner) return;
      if (isBegin) this.#open.begin({ span, owner: its, path: span.path, ticks: this.#ticks });
      else this.#end(span);
      this.#cells[PLACE_CELL.place] = this.#numberOf(this.#open.place());
    });
  }

  close(): void {
    this.#stopFollowing();
    this.native.close();
  }

  get #ticks(): number {
    return this.#cells[PLACE_CELL.ticks] as number;
  }

  #numberOf(path: Path | null): number {
    if (!path?.parent) return 0;
    const known = this.#places.get(path.text);
    if (known !== undefined || this.#places.size >= MAX_PLACES) return known ?? 0;
    this.native.addPlace(path.text);
    return this.#places.set(path.text, this.#places.size + 1).size;
  }

  #end(span: Span): void {
    const ended = this.#open.end(span);
    if (!ended || ended.ticks === this.#ticks) return;
    if (span.isDiscarded) this.#move(ended, ended.path.parent);
    else if (span.path !== ended.path) this.#move(ended, span.path);
    // A section that outlives its presumed parent merely overlapped it.
    for (const other of this.#open.all)
      if (other.span.isPresumed && other.span.parent === span) this.#move(other, span.path.parent);
  }

  /** For a section that turns out to have been another, or none. */
  #move({ path, ticks }: TickedSection, to: Path | null): void {
    this.native.movePlace(this.#numberOf(path), this.#numberOf(to), ticks);
  }
}
