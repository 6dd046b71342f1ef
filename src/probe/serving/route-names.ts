// Names a request by its method and by those parts of its path that are known to be code, in a bounded number of names.
import { OTHER_ROUTES } from "../../format/format.js";
import { ID, RouteTemplate, segmentsOf } from "./route-template.js";
import type { SourceWords } from "./source-words.js";

export const MAX_ROUTES = 64;
// Only the job's code can add a template, and a name that is not yet final gets no row.
const [MAX_TEMPLATES, MAX_TENTATIVE] = [256, 256];
const [MAX_SEGMENTS, MAX_SEGMENT_LENGTH] = [8, 100];
const NO_ROUTE = "(no route)";

export interface Routed {
  method: string;
  /** That of the request line. */
  target: string;
  /** The router's own, such as `/users/:name`. */
  template: string | null;
}

interface Named {
  name: string;
  hasTemplate: boolean;
}

export class RouteNames {
  /** With whether a template gave the name. */
  readonly #final = new Map<string, boolean>();
  readonly #tentative = new Map<string, boolean>();
  readonly #templates = new Map<string, RouteTemplate>();

  constructor(private readonly words: Pick<SourceWords, "has" | "add">) {}

  /** For a request that is still open, and may yet turn out to match no route. */
  nameSoFar(request: Routed): string {
    const named = this.#read(request);
    return this.#final.has(named.name) ? named.name : admit(named, this.#tentative, MAX_TENTATIVE);
  }

  /** Without a template, "not found" is a route's own answer only on a server with no router, and where it has given others. */
  finalName(request: Routed, isNotFound: boolean): string {
    const named = this.#read(request);
    if (isNotFound && !named.hasTemplate && this.#final.get(named.name) !== false) return NO_ROUTE;
    return admit(named, this.#final, named.hasTemplate ? MAX_TEMPLATES : MAX_ROUTES);
  }

  #read({ method, target, template: text }: Routed): Named {
    const asked = target.replace(/[?#].*/s, "").replace(/^\w+:\/\/[^/]*/, "");
    const segments = segmentsOf(asked);
    const folded = asked.toLowerCase() === asked ? segments : segmentsOf(asked.toLowerCase());
    // Middleware may turn a request away before the router has matched it.
    const template = text === null ? this.#knownTemplateOf(folded) : this.#learn(text);
    const start = template?.startIn(folded) ?? null;
    const head = segments.slice(0, Math.min(MAX_SEGMENTS + 1, start ?? Infinity));
    const tail = template && start !== null ? template.parts : [];
    const parts = [...head.map((segment) => (this.words.has(segment) ? segment : ID)), ...tail];
    const shown = parts.length > MAX_SEGMENTS ? [...parts.slice(0, MAX_SEGMENTS), "…"] : parts;
    const path = shown.map((part) => part.slice(0, MAX_SEGMENT_LENGTH)).join("/");
    return { name: `${method} /${path}`, hasTemplate: text !== null && start !== null };
  }

  #learn(text: string): RouteTemplate {
    const known = this.#templates.get(text);
    if (known) return known;
    const template = new RouteTemplate(text);
    if (this.#templates.size >= MAX_TEMPLATES) return template;
    this.#templates.set(text, template);
    for (const word of template.words) this.words.add(word);
    return template;
  }

  /** Of those that fit the whole path, the one that has most words. */
  #knownTemplateOf(segments: string[]): RouteTemplate | null {
    let best: RouteTemplate | null = null;
    for (const each of this.#templates.values())
      if (each.words.length > (best?.words.length ?? 0) && each.startIn(segments) === 0) best = each;
    return best;
  }
}

function admit({ name, hasTemplate }: Named, names: Map<string, boolean>, limit: number): string {
  if (names.size < limit && !names.has(name)) names.set(name, hasTemplate);
  return names.has(name) ? name : OTHER_ROUTES;
}
