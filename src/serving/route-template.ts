// A router's template, such as `/users/:name/files/*rest`, as the parts of a route's name.

export const ID = ":id";

export const segmentsOf = (path: string) => path.split("/").filter(Boolean);

export class RouteTemplate {
  /** Up to the first wildcard, which is one part however many it matches. */
  readonly parts: string[];
  /** The parts that hold no parameter. */
  readonly words: string[];
  /** A wildcard or an optional part lets it match paths of several lengths. */
  readonly #isElastic: boolean;

  constructor(text: string) {
    const withoutPatterns = text.replace(/(:\w+)(?:\{[^/:].*?\}|\(.*?\))(?=[/?]|$)/g, "$1");
    const all = segmentsOf(withoutPatterns.replace(/[{}?]/g, ""));
    const wildcard = all.findIndex((part) => /[*(]/.test(part));
    const named = (part: string) => part.replace(/(?<![:\\]):(?!:)\w+/g, ID).replace(/[:\\]:/g, ":");
    this.parts = wildcard < 0 ? all.map(named) : [...all.slice(0, wildcard).map(named), ID];
    this.words = this.parts.filter((part) => !part.includes(ID));
    this.#isElastic = wildcard >= 0 || /\?|\{\/|\/\{/.test(withoutPatterns);
  }

  /**
   * How many of the segments lie before it, as under a router that is mounted. Null where it does not fit them, and for a
   * wildcard alone, behind which another router may work.
   */
  startIn(segments: string[]): number | null {
    const fitsAt = (start: number) =>
      this.parts.every((part, at) => part.includes(ID) || part.toLowerCase() === segments[start + at]?.toLowerCase());
    const start = this.#isElastic ? segments.findIndex((_, at) => fitsAt(at)) : segments.length - this.parts.length;
    return start >= 0 && fitsAt(start) && (!this.#isElastic || this.words.length > 0) ? start : null;
  }
}
