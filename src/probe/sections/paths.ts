// The tree of section names, with the totals of each.

import { aText, check, invalid } from "../../base/arguments.js";
import { Listeners } from "../../base/listeners.js";
import type { Warn } from "../../base/logger.js";
import { formatCount } from "../../base/units.js";
import { Totals } from "../../figures/totals.js";
import { isStepName } from "../../format/format.js";

const MAX_PATHS = 10_000;
const MAX_NAME_LENGTH = 1000;
const OVERFLOW_NAME = "(other)";

export class Path {
  readonly text: string;
  /** -1 for the root, which no section has. */
  readonly depth: number;
  readonly isStep: boolean;
  readonly children = new Map<string, Path>();
  readonly totals = new Totals();
  /** How many of its sections have begun. */
  begun = 0;
  /** How many of the latest that waited for the GPU found it idle. */
  idleWaits = 0;

  constructor(
    readonly id: number,
    readonly name: string,
    readonly parent: Path | null,
  ) {
    this.text = parent?.parent ? `${parent.text}/${name}` : name;
    this.isStep = isStepName(name);
    this.depth = parent ? parent.depth + 1 : -1;
  }

  /** From the outermost section in. */
  get names(): string[] {
    const names: string[] = [];
    for (let path: Path = this; path.parent; path = path.parent) names.push(path.name);
    return names.reverse();
  }
}

export function checkSectionName(name: string): void {
  check("a section's name", name, aText);
  if (name.length > MAX_NAME_LENGTH) throw invalid("a section's name", `at most ${MAX_NAME_LENGTH} characters`, name);
}

export class Paths {
  readonly root = new Path(-1, "", null);
  readonly added = new Listeners<[Path]>();
  #count = 0;

  constructor(private readonly warn: Warn) {}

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

  find(names: readonly string[]): Path | undefined {
    return names.reduce<Path | undefined>((path, name) => path?.children.get(name), this.root);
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

  /** For when the profiler turns to another card. */
  forgetGpus(): void {
    for (const { totals } of this.list()) totals.forgetGpus();
  }

  #add(parent: Path, name: string): Path {
    const path = new Path(this.#count++, name, parent);
    parent.children.set(name, path);
    this.added.emit(path);
    return path;
  }
}
