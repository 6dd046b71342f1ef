// Remembers section edges until the stack samples between them are there, and then says where each sample fell.
// It keeps no object for an ended section. That would outlive the young generation, and bring on full collections.
import { type OpenSection, OpenSections } from "./open-sections.js";
import type { Path } from "./paths.js";
import type { Span } from "./span.js";

export class EdgeLog {
  readonly #open = new OpenSections();
  /** The spans that may still be open, in order of start. */
  #unended: Span[] = [];
  #length = 0;
  // One item of each for an edge. They are written over, so that they stop growing.
  readonly #times: number[] = [];
  /** Negative for an end. */
  readonly #serials: number[] = [];
  readonly #owners: (object | null)[] = [];
  /** For an end, the path that its section turned out to have. Null for one that was discarded. */
  readonly #paths: (Path | null)[] = [];

  get length(): number {
    return this.#length;
  }

  /** It has no loop and calls no function of ours, so an interrupt cannot replay the log halfway through it. */
  add(span: Span, isBegin: boolean, owner: object, ms: number): void {
    const at = this.#length;
    this.#times[at] = ms;
    this.#serials[at] = isBegin ? span.serial : -span.serial;
    this.#owners[at] = owner;
    this.#paths[at] = isBegin || span.isDiscarded ? null : span.path;
    this.#length = at + 1;
    const unended = this.#unended;
    if (isBegin) unended.push(span);
    else if (unended[unended.length - 1] === span) unended.pop();
  }

  /** Calls `body` with what goes on to a time on the clock of `nowMs`, and gives the sections then. It empties the log. */
  replay(body: (openAt: (ms: number) => OpenSections) => void): void {
    const sections = this.#sectionsBySerial();
    let next = 0;
    const openAt = (ms: number) => {
      for (; next < this.#length && (this.#times[next] as number) <= ms; next++) {
        const [serial, owner] = [this.#serials[next] as number, this.#owners[next] as object];
        const section = sections.get(serial);
        if (section) this.#open.begin(section, owner);
        else if (serial < 0) this.#open.end(-serial, owner);
      }
      return this.#open;
    };
    body(openAt);
    openAt(Infinity);
    this.#unended = this.#unended.filter(({ reading }) => !reading);
    this.#owners.fill(null);
    this.#paths.fill(null);
    this.#length = 0;
  }

  #sectionsBySerial(): Map<number, OpenSection> {
    const sections = new Map<number, OpenSection>(this.#unended.map((span) => [span.serial, span]));
    for (let at = 0; at < this.#length; at++) {
      const [serial, path] = [-(this.#serials[at] as number), this.#paths[at]];
      if (path) sections.set(serial, { serial, path, isDiscarded: false });
    }
    return sections;
  }
}
