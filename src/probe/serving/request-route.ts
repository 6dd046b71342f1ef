// The route of one request, which may change as a router matches it, and is final once the request has ended.
import type { Arrival } from "./arrival.js";
import { type Routed, RouteNames } from "./route-names.js";
import { followRouting, tapImportedRouter, tapLoadedRouters } from "./routers.js";
import { SourceWords } from "./source-words.js";

const words = new SourceWords(tapImportedRouter);
const names = new RouteNames(words);
let hasTappedRouters = false;

export class RequestRoute {
  /** Null once it has ended. Async contexts may keep its section for long, and must not keep the request with it. */
  #open: { arrival: Arrival; templateNow(): string | null } | null;
  #template: string | null = null;
  #name: string;

  /** Make it just before the server gets the request. */
  constructor(arrival: Arrival) {
    if (!hasTappedRouters) {
      hasTappedRouters = true;
      tapLoadedRouters();
      words.search();
    }
    this.#open = { arrival, templateNow: followRouting(arrival) };
    this.#name = names.nameSoFar(this.#routed(arrival));
  }

  get name(): string {
    const open = this.#open;
    if (open && open.templateNow() !== this.#template) {
      this.#template = open.templateNow();
      this.#name = names.nameSoFar(this.#routed(open.arrival));
    }
    return this.#name;
  }

  settle(): void {
    const open = this.#open;
    if (!open) return;
    this.#open = null;
    this.#template = open.templateNow();
    this.#name = names.finalName(this.#routed(open.arrival), open.arrival.isNotFound());
  }

  #routed({ method, target }: Arrival): Routed {
    return { method, target, template: this.#template };
  }
}
