// Remembers section edges until the stack samples between them are there, and then says where each sample fell.
import type { Path } from "./paths.js";
import type { Span } from "./span.js";

// With more open than this, the job is a server under load, and no sample can be placed.
const MAX_OPEN = 64;

function isWithin(inner: Path | null, outer: Path): boolean {
  let path = inner;
  while (path && path.depth > outer.depth) path = path.parent;
  return path === outer;
}

/** The innermost path. Where sections overlap without nesting, either may have been running, so it is what holds both. */
function placeAmong(open: Set<Span>): Path | null {
  if (open.size === 0 || open.size > MAX_OPEN) return null;
  const paths = [...open].flatMap((span) => (span.isDiscarded ? [] : span.path));
  const innermost = paths.filter((path) => !paths.some((other) => other !== path && isWithin(other, path)));
  let common: Path | null = innermost[0] ?? null;
  while (common && !innermost.every((path) => isWithin(path, common as Path))) common = common.parent;
  return common?.parent ? common : null;
}

export class EdgeLog {
  /** By profiler. */
  readonly #open = new Map<object, Set<Span>>();
  #edges: { ms: number; span: Span; isBegin: boolean; owner: object }[] = [];
  #next = 0;

  get length(): number {
    return this.#edges.length;
  }

  add(span: Span, isBegin: boolean, owner: object, ms: number): void {
    this.#edges.push({ ms, span, isBegin, owner });
  }

  /** Goes on to that time, on the clock of `nowMs`. */
  advanceTo(ms: number): void {
    for (let edge = this.#edges[this.#next]; edge && edge.ms <= ms; edge = this.#edges[++this.#next]) {
      this.pass(edge.span, edge.isBegin, edge.owner);
    }
  }

  /** Takes an edge at once, without logging it. */
  pass(span: Span, isBegin: boolean, owner: object): void {
    const open = this.#open.get(owner) ?? new Set();
    if (isBegin) open.add(span);
    else open.delete(span);
    if (open.size > 0) this.#open.set(owner, open);
    else this.#open.delete(owner);
  }

  /** Drops the edges that have been passed. */
  trim(): void {
    this.#edges = this.#edges.slice(this.#next);
    this.#next = 0;
  }

  /** In the sections of one profiler. With no `owner`, in those of the profiler whose open section is the newest. */
  place(owner?: object): Path | null {
    if (owner) return placeAmong(this.#open.get(owner) ?? new Set());
    const newest = (open: Set<Span>) =>
      Math.max(...[...open].slice(-MAX_OPEN).map((span) => (span.isDiscarded ? -1 : span.serial)));
    const [latest] = [...this.#open.values()].sort((a, b) => newest(b) - newest(a));
    return latest ? placeAmong(latest) : null;
  }
}
