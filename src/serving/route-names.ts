// Names a request by its method and by those parts of its path that are known to be code, in a bounded number of names.
import type { SourceWords } from "./source-words.js";

export const MAX_ROUTES = 64;
// Only the job's code can add a template, and a name that is not yet final gets no row.
const [MAX_TEMPLATES, MAX_TENTATIVE] = [256, 256];
const [MAX_SEGMENTS, MAX_SEGMENT_LENGTH] = [8, 100];
const ID = ":id";
const OTHER_ROUTES = "(other routes)";
const NO_ROUTE = "(no route)";

export interface Routed {
  method: string;
  /** That of the request line. */
  target: string;
  /** The router's own, such as `/users/:name`. */
  template: string | null;
}

const segmentsOf = (path: string) => path.split("/").filter(Boolean);

export class RouteNames {
  readonly #final = new Set<string>();
  readonly #tentative = new Set<string>();

  constructor(private readonly words: Pick<SourceWords, "has" | "add">) {}

  /** For a request that is still open, and may yet turn out to match no route. */
  nameSoFar(request: Routed): string {
    const { name } = this.#read(request);
    return this.#final.has(name) ? name : admit(name, this.#tentative, MAX_TENTATIVE);
  }

  /** Without a template, "not found" is a route's own answer only where that route has given others. */
  finalName(request: Routed, isNotFound: boolean): string {
    const { name, hasTemplate } = this.#read(request);
    if (isNotFound && !hasTemplate && !this.#final.has(name)) return NO_ROUTE;
    return admit(name, this.#final, hasTemplate ? MAX_TEMPLATES : MAX_ROUTES);
  }

  #read({ method, target, template }: Routed): { name: string; hasTemplate: boolean } {
    const segments = segmentsOf(target.replace(/[?#].*/s, "").replace(/^\w+:\/\/[^/]*/, ""));
    const tail = template === null ? null : this.#tailOf(template, segments);
    // A router that is mounted under a path has only the rest in its templates.
    const head = segments.slice(0, Math.min(MAX_SEGMENTS + 1, segments.length - (tail?.length ?? 0)));
    const parts = [...head.map((segment) => (this.words.has(segment) ? segment : ID)), ...(tail ?? [])];
    const shown = parts.length > MAX_SEGMENTS ? [...parts.slice(0, MAX_SEGMENTS), "…"] : parts;
    const path = shown.map((part) => part.slice(0, MAX_SEGMENT_LENGTH)).join("/");
    return { name: `${method} /${path}`, hasTemplate: tail !== null };
  }

  /** The last parts of the name. Null where the template has a wildcard or an optional part, and so only lends its words. */
  #tailOf(template: string, segments: string[]): string[] | null {
    const withoutPatterns = template.replace(/(:\w+)(?:\{.*?\}|\(.*?\))(?=\/|$)/g, "$1");
    const parts = segmentsOf(withoutPatterns.replace(/[{}]/g, "")).map((part) => (/[:*(?]/.test(part) ? ID : part));
    for (const part of parts) if (part !== ID) this.words.add(part);
    const first = segments.length - parts.length;
    const fits = (part: string, at: number) =>
      part === ID || part.toLowerCase() === segments[first + at]?.toLowerCase();
    return first >= 0 && !/[*?{(]/.test(withoutPatterns) && parts.every(fits) ? parts : null;
  }
}

function admit(name: string, names: Set<string>, limit: number): string {
  if (names.size < limit) names.add(name);
  return names.has(name) ? name : OTHER_ROUTES;
}
