// Stacks as the addon writes them (native/v8/call_tree.h): of places in the code that ran, before any source map.
import { originOf } from "../../base/sources/file-origins.js";
import type { Site } from "../../base/sources/site.js";
import { sourceAt, toPath } from "../../base/sources/source-maps.js";
import { type Frame, type FrameKind, OWN_WORK, Stack } from "./stack-tree.js";

/** A place in a function. Lines and columns count from 1. */
export interface RawSite {
  id: number;
  name: string;
  script: string;
  line: number;
  column: number;
  /** The first site of its function, where that is another. */
  of?: number | undefined;
  isOwn?: boolean | undefined;
}

export interface RawDefinitions {
  sites: RawSite[];
  /** Of each new stack: its id, that of the stack that it extends, and its site's. */
  stacks: number[];
}

/** Where a site lies in the sources, and whose code that is. */
export interface SiteSource extends Site {
  kind: FrameKind | "own";
}

const mark = (name: string, kind: FrameKind, id: number): Frame => ({ id, name, file: "", line: 0, kind });

/** The sites that stand for no code, by their ids. */
export const MARKS = {
  unknown: mark("(unknown)", "other", 0),
  engine: mark("(program)", "other", 1),
  idle: mark("(idle)", "idle", 2),
  collection: mark("(garbage collector)", "gc", 3),
  ownWork: mark(OWN_WORK, "other", 4),
  nativeCall: mark("(native call)", "native", 5),
  /** The stack beneath it was taken only after a built-in or a native call had returned. */
  late: mark("(late)", "native", 6),
};

/** The script of the sites that stand for another thread or process. */
const ELSEWHERE = "(elsewhere)";

const MAX_IDS = 100_000;

/** By its script's name alone. */
export function unmappedSourceOf({ script, line, isOwn }: RawSite, ownRoot: string): SiteSource {
  if (script === ELSEWHERE) return { file: "", line: 0, kind: "elsewhere" };
  // Built-ins have no script, and neither has the code of `new Function`.
  if (!script) return { file: "", line: 0, kind: "native" };
  return { file: toPath(script), line, kind: isOwn ? "own" : originOf(script, ownRoot) };
}

/** Through source maps. A bundle is the user's file, but its map may lead into a library. */
export function mappedSourceOf(site: RawSite, ownRoot: string): SiteSource {
  const unmapped = unmappedSourceOf(site, ownRoot);
  if (unmapped.kind !== "user") return unmapped;
  const { file, line } = sourceAt(site.script, site.line, site.column);
  return { file: file.slice(0, 1000), line: Math.max(1, line), kind: originOf(file, ownRoot) };
}

/** Each frame of these stacks is a mark, or stands for the site of its id. */
export class RawStacks {
  readonly sites = new Map<number, RawSite>();
  readonly #frames = new Map(Object.values(MARKS).map((frame) => [frame.id, frame]));
  readonly #root = new Stack(0, MARKS.unknown, null);
  readonly #unknown = new Stack(-1, MARKS.unknown, this.#root);
  readonly #stacks = new Map([[0, this.#root]]);

  add({ sites, stacks }: RawDefinitions): void {
    for (const site of sites) {
      if (this.#frames.has(site.id) || this.#frames.size >= MAX_IDS) continue;
      this.sites.set(site.id, site);
      this.#frames.set(site.id, mark(site.name, "other", site.id));
    }
    for (let at = 0; at < stacks.length && this.#stacks.size < MAX_IDS; at += 3) {
      const [id, outer, site] = stacks.slice(at, at + 3) as [number, number, number];
      if (!this.#stacks.has(id))
        this.#stacks.set(id, new Stack(id, this.#frames.get(site) ?? MARKS.unknown, this.stackOf(outer)));
    }
  }

  /** What a damaged line defined is unknown. */
  stackOf(id: number): Stack {
    return this.#stacks.get(id) ?? this.#unknown;
  }
}
