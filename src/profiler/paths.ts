// The tree of section names. Each node has its own totals in the sampler.

import { aText, check, invalid } from "../base/arguments.js";
import type { Warn } from "../base/logger.js";
import { formatCount } from "../base/units.js";
import type { GrowthWatch } from "../memory/growth-watch.js";

const MAX_PATHS = 10_000;
const MAX_NAME_LENGTH = 1000;
const OVERFLOW_NAME = "(other)";

export interface Path {
  readonly id: number;
  readonly name: string;
  readonly text: string;
  readonly depth: number;
  readonly parent: Path | null;
  readonly children: Map<string, Path>;
  growth: GrowthWatch | null;
}

function checkSectionName(name: string): void {
  check("a section's name", name, aText);
  if (name.length > MAX_NAME_LENGTH) throw invalid("a section's name", `at most ${MAX_NAME_LENGTH} characters`, name);
}

export class Paths {
  readonly root: Path = { id: -1, name: "", text: "", depth: -1, parent: null, children: new Map(), growth: null };
  /** Told of each new path. */
  readonly listeners = new Set<(path: Path) => void>();
  #count = 0;

  constructor(readonly warn: Warn) {}

  child(parent: Path, name: string): Path {
    const known = parent.children.get(name);
    if (known) return known;
    checkSectionName(name);
    if (this.#count < MAX_PATHS) return this.#add(parent, name);
    this.warn(
      "paths",
      `There are more than ${formatCount(MAX_PATHS)} distinct sections, so new ones are added up as "${OVERFLOW_NAME}". Keep step numbers out of their names.`,
    );
    return this.root.children.get(OVERFLOW_NAME) ?? this.#add(this.root, OVERFLOW_NAME);
  }

  /** Each path before its children, in the order in which they first began. */
  list(): Path[] {
    const listed: Path[] = [];
    const pending = [...this.root.children.values()].reverse();
    for (let path = pending.pop(); path; path = pending.pop()) {
      listed.push(path);
      pending.push(...[...path.children.values()].reverse());
    }
    return listed;
  }

  #add(parent: Path, name: string): Path {
    const text = parent === this.root ? name : `${parent.text}/${name}`;
    const path = { id: this.#count++, name, text, depth: parent.depth + 1, parent, children: new Map(), growth: null };
    parent.children.set(name, path);
    for (const listener of this.listeners) listener(path);
    return path;
  }
}
