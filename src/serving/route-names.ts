// Names a request by its method and path, with whatever looks like an id or a secret left out, in a bounded number of names.
import { redactText } from "../base/redact.js";

export const MAX_ROUTES = 64;
const MAX_SEGMENTS = 8;
// Past this many different words at one place in a path, they are taken for ids, such as the names of users.
const [MAX_FIRST_WORDS, MAX_LATER_WORDS] = [32, 12];
const ID = ":id";
const OTHER_ROUTES = "(other routes)";

// A word has at most three digits, after a letter, as in v1, mp3 or resnet101.
const WORD = /^(?=.{1,32}$)[a-z._-]+\d{0,3}[a-z._-]*$/i;
// Random letters change their case often, and hexadecimal ones spell no word.
const RANDOM = /^[\da-f]{8,}$|([a-z]+[A-Z]+){4}|[A-Za-z]{24}/;

export class RouteNames {
  /** By the path before them. */
  readonly #words = new Map<string, Set<string>>();
  readonly #names = new Set<string>();

  /** `target` is that of the request line. */
  nameOf(method: string, target: string): string {
    const path = target.replace(/[?#].*/s, "");
    const known = `${method} ${path}`;
    if (this.#names.has(known)) return known;
    const name = `${method} ${this.#templateOf(path.replace(/^\w+:\/\/[^/]*/, ""))}`;
    if (this.#names.size < MAX_ROUTES) this.#names.add(name);
    return this.#names.has(name) ? name : OTHER_ROUTES;
  }

  #templateOf(path: string): string {
    const segments = path.split("/").filter(Boolean);
    let template = "";
    for (const segment of segments.slice(0, MAX_SEGMENTS)) template += `/${this.#wordAfter(template, segment)}`;
    return segments.length > MAX_SEGMENTS ? `${template}/…` : template || "/";
  }

  #wordAfter(before: string, segment: string): string {
    const words = this.#words.get(before) ?? new Set();
    if (words.has(segment)) return segment;
    const isFull = words.size >= (before ? MAX_LATER_WORDS : MAX_FIRST_WORDS) || this.#names.size >= MAX_ROUTES;
    const followsSecretsName = /\/[\w-]*(token|secret|password|key)s?$/i.test(before);
    if (isFull || followsSecretsName || !WORD.test(segment) || RANDOM.test(segment)) return ID;
    if (redactText(segment) !== segment) return ID;
    this.#words.set(before, words.add(segment));
    return segment;
  }
}
