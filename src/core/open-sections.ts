// Which section the running code is in, given the sections that are open in each of a thread's profilers.
import type { Path } from "./paths.js";
import type { Span } from "./span.js";

// With more open than this, the job is a server under load, and no code can be placed.
const MAX_OPEN = 64;

export type OpenSection = Pick<Span, "serial" | "path" | "isDiscarded">;

function isWithin(inner: Path | null, outer: Path): boolean {
  let path = inner;
  while (path && path.depth > outer.depth) path = path.parent;
  return path === outer;
}

/** The innermost path. Where sections overlap without nesting, either may have been running, so it is what holds both. */
function placeAmong(open: Map<number, OpenSection> | undefined): Path | null {
  if (!open || open.size > MAX_OPEN) return null;
  const paths = [...open.values()].flatMap((section) => (section.isDiscarded ? [] : section.path));
  const innermost = paths.filter((path) => !paths.some((other) => other !== path && isWithin(other, path)));
  let common: Path | null = innermost[0] ?? null;
  while (common && !innermost.every((path) => isWithin(path, common as Path))) common = common.parent;
  return common?.parent ? common : null;
}

export class OpenSections {
  /** Those that have any. No Map, since a long-lived one makes a new table in the old generation every few deletions. */
  readonly #profilers: { owner: object; bySerial: Map<number, OpenSection> }[] = [];

  begin(section: OpenSection, owner: object): void {
    const open = this.#of(owner);
    if (open) open.set(section.serial, section);
    else this.#profilers.push({ owner, bySerial: new Map([[section.serial, section]]) });
  }

  end(serial: number, owner: object): void {
    const index = this.#profilers.findIndex((each) => each.owner === owner);
    const open = this.#profilers[index]?.bySerial;
    if (open?.delete(serial) && open.size === 0) this.#profilers.splice(index, 1);
  }

  /** In the sections of one profiler. With no `owner`, in those of the profiler whose open section is the newest. */
  place(owner?: object): Path | null {
    if (owner) return placeAmong(this.#of(owner));
    const newest = (open: Map<number, OpenSection>) =>
      Math.max(...[...open.values()].slice(-MAX_OPEN).map(({ isDiscarded, serial }) => (isDiscarded ? -1 : serial)));
    return placeAmong(this.#profilers.map(({ bySerial }) => bySerial).sort((a, b) => newest(b) - newest(a))[0]);
  }

  #of(owner: object): Map<number, OpenSection> | undefined {
    return this.#profilers.find((each) => each.owner === owner)?.bySerial;
  }
}
