// A router's template, such as `/users/:name/files/*rest`, as the parts of a route's name.

export const ID = ":id";

export const segmentsOf = (path: string) => path.split("/").filter(Boolean);

export class RouteTemplate {
  /** Up to the first wildcard, which is one part however many it matches. */
  readonly parts: string[];
  /** The parts that hold no parameter. */
  readonly words: string[];
  /** Each part in lower case, or null where anything fits. */
  readonly #wanted: (string | null)[];
  /** A wildcard or an optional part lets it match paths of several lengths. */
  readonly #isElastic: boolean;

  constructor(text: string) {
    const withoutPatterns = text.replace(/(:\w+)(?:\{[^/:].*?\}|\(.*?\))(?=[/?]|$)/g, "$1");
    const all = segmentsOf(withoutPatterns.replace(/[{}?]/g, ""));
    const wildcard = all.findIndex((part) => /[*(]/.test(part));
    const named = (part: string) => part.replace(/(?<![:\\]):(?!:)\w+/g, ID).replace(/[:\\]:/g, ":");
    this.parts = wildcard < 0 ? all.map(named) : [...all.slice(0, wildcard).map(named), ID];
    this.words = this.parts.filter((part) => !part.includes(ID));
    this.#wanted = this.parts.map((part) => (part.includes(ID) ? null : part.toLowerCase()));
    this.#isElastic = wildcard >= 0 || /\?|\{\/|\/\{/.test(withoutPatterns);
  }

  /**
   * How many of the segments, in lower case, lie before it, as under a router that is mounted. Null where it does not fit
   * them, and for a wildcard alone, behind which another router may work.
   */
  startIn(segments: string[]): number | null {
    if (!this.#isElastic) {
      const start = segments.length - this.parts.length;
      return start >= 0 && this.#fitsAt(start, segments) ? start : null;
    }
    const start = this.words.length > 0 ? segments.findIndex((_, at) => this.#fitsAt(at, segments)) : -1;
    return start >= 0 ? start : null;
  }

  #fitsAt(start: number, segments: string[]): boolean {
    for (let at = 0; at < this.#wanted.length; at++)
      if (this.#wanted[at] !== null && this.#wanted[at] !== segments[start + at]) return false;
    return true;
  }
}
