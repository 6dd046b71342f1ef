// Decides which section lies inside which. docs/reference/api.md has the rules as a user meets them.
import type { AsyncLocalStorage } from "node:async_hooks";
import type { Paths } from "./paths.js";
import type { Span } from "./span.js";

// Deeper than this is a loop that calls itself, or concurrency. It also bounds the work of an edge.
const MAX_DEPTH = 64;

function firstOpen(span: Span | null | undefined): Span | null {
  let open = span ?? null;
  while (open?.isEnded) open = open.outer;
  return open;
}

function isInside(inner: Span, outer: Span): boolean {
  let span: Span | null = inner;
  for (let steps = 0; span && steps <= MAX_DEPTH; steps++, span = span.parent) if (span === outer) return true;
  return false;
}

export interface Placement {
  parent: Span | null;
  isPresumed: boolean;
}

export class Nesting {
  /** Made for the first section that needs it, since on Node 20 and 22 it slows every `await`. */
  #context: AsyncLocalStorage<Span> | undefined;
  #newestOfProcess: Span | null = null;

  /** The innermost open section, as the calling code sees it. */
  innermost(): Span | null {
    const own = firstOpen(this.#context?.getStore());
    const general = firstOpen(this.#newestOfProcess);
    if (!own || !general || general.serial < own.serial) return own ?? general;
    // A `using` block around a loop's steps lies beside them, since a step names its own parent.
    const isBeside = own.reach === "caller" && general.parent !== null && isInside(own, general.parent);
    return isBeside || isInside(general, own) ? general : own;
  }

  /** For a section that names no parent. */
  place(name: string, paths: Paths): Placement {
    const innermost = this.innermost();
    if (!innermost) return { parent: null, isPresumed: false };
    this.settle(innermost, paths);
    // A task that is not awaited leaves its section in its caller's context. One of the same name is such a task's.
    let outer: Span | null = innermost;
    for (let steps = 0; outer && outer.reach !== "body" && steps <= MAX_DEPTH; steps++, outer = outer.parent) {
      if (outer.name === name && !outer.isEnded) return { parent: outer.parent, isPresumed: true };
    }
    const parent = innermost.path.depth < MAX_DEPTH ? innermost : innermost.parent;
    return { parent, isPresumed: parent?.reach !== "body" };
  }

  /** Makes the section the innermost, by its reach. `runInside` does that for the reach `body`. */
  enter(span: Span): void {
    if (span.reach === "process") {
      span.outer = firstOpen(this.#newestOfProcess);
      this.#newestOfProcess = span;
      return;
    }
    const context = this.#startContext();
    span.outer = firstOpen(context.getStore());
    if (span.reach === "caller") context.enterWith(span);
  }

  runInside<A, T>(span: Span, body: (argument: A) => T, argument: A): T {
    return this.#context && span.id !== null ? this.#context.run(span, body, argument) : body(argument);
  }

  /** Call it as the section ends, so that no chain of ended sections builds up. */
  leave(span: Span): void {
    span.outer = firstOpen(span.outer);
  }

  /** A section that outlives its presumed parent merely overlapped it, and moves out, with those inside it. */
  settle(span: Span, paths: Paths, steps = 0): void {
    if (span.nameNow) span.path = paths.child(paths.root, span.nameNow());
    if (span.parent === null || steps > MAX_DEPTH) return;
    while (span.isPresumed && span.parent?.isEnded && span.parent.reach !== "body") span.parent = span.parent.parent;
    if (span.parent && !span.parent.isEnded) this.settle(span.parent, paths, steps + 1);
    const parentPath = span.parent?.path ?? paths.root;
    if (span.path.parent !== parentPath) span.path = paths.child(parentPath, span.name);
  }

  stop(): void {
    this.#context?.disable();
    this.#context = undefined;
    this.#newestOfProcess = null;
  }

  #startContext(): AsyncLocalStorage<Span> {
    this.#context ??= new (process.getBuiltinModule("node:async_hooks").AsyncLocalStorage)<Span>();
    return this.#context;
  }
}
