// Reads what V8's sampling heap profiler saw survive a full collection, and finds the user's function that made it.
import { groupBy } from "../../base/group-by.js";
import type { Site } from "../../base/sources/site.js";
import { formatSite } from "../../base/sources/site.js";
import { allocatingLines, type Survivors } from "./allocating-lines.js";
import { type RawDefinitions, type RawSite, RawStacks, type SiteSource } from "./raw-stacks.js";
import type { Stack } from "./stack-tree.js";

export interface RawSurvivors extends RawDefinitions {
  intervalBytes: number;
  /** What the heap has gained since the reading before. */
  grownBytes: number;
  /** A stack's id, its live bytes, and its bytes at the reading before. */
  bytes: number[];
}

/** A function at its first line, with the `lines` that can have allocated. */
export interface Retainer extends Site {
  name: string;
  lines: number[];
}

/** Where the sources are. `canRead` says whether a file is still the one that ran. */
export interface Sources {
  of(site: RawSite): SiteSource;
  canRead(file: string): boolean;
}

const BUFFER_MAKER = /^(\w+\d+\w*Array|(Shared)?ArrayBuffer|FastBuffer|createUnsafeBuffer|fromStringFast)$/;
// V8 often inlines these, and then only the makers beneath them have frames.
const BUFFER_CALL = /\bBuffer\.(alloc\w*|from|concat)\(/;
// These make a buffer where they are called on one.
const MAY_MAKE_BUFFER = /^(slice|map|filter|from|of)$/;
const MIN_BUFFER_SAMPLES = 3;
// Any function explains less, by chance.
const MIN_HEAP_GROWTH_BYTES = 8 * 2 ** 20;

type Owner = Omit<Survivors, "bytes"> & { isInFramework: boolean; isOwn: boolean };
type Owned = Owner & { bytes: number; gainedBytes: number };

const bytesIn = (all: { bytes: number }[]) => all.reduce((sum, { bytes }) => sum + bytes, 0);
const largestOf = <T>(groups: T[][], sizeOf: (group: T[]) => number): T[] =>
  groups.reduce((a, b) => (sizeOf(b) > sizeOf(a) ? b : a), groups[0] ?? []);

/** Of the things that one line has made, those of the line whose gain explains `grownBytes`. A bounded buffer gains nothing. */
export function explaining<T extends { site: Site; gainedBytes: number }>(all: T[], grownBytes: number): T[] | null {
  const gainOf = (group: T[]) => group.reduce((sum, { gainedBytes }) => sum + gainedBytes, 0);
  const byLine = groupBy(all, ({ site }) => formatSite(site));
  const most = largestOf(byLine, gainOf);
  return gainOf(most) > grownBytes / 2 && gainOf(most) < 2 * grownBytes ? most : null;
}

function ownerOf(stack: Stack, sites: Map<number, { site: RawSite; source: SiteSource }>): Owner | null {
  let owner: Owner | null = null;
  for (const { id } of stack.frames) {
    const known = sites.get(id);
    if (!known) return null;
    const { name, line, column } = known.site;
    const { kind, ...source } = known.source;
    if (kind === "user") {
      // V8 gives a file's top level as a function with no name at its first character.
      const isScript = !name && line === 1 && column === 1;
      owner = { name, site: source, isScript, callees: [], isInFramework: false, isOwn: false };
    } else if (owner) {
      if (name && kind !== "own") owner.callees.push(name);
      owner.isInFramework ||= kind === "framework";
      owner.isOwn = kind === "own" || (owner.isOwn && kind !== "framework");
    }
  }
  return owner?.isOwn ? null : owner;
}

/** From a profile that is fine enough to sample the small objects that stand for buffers, whose sizes it does not know. */
function makerOfBuffers(all: Owned[], intervalBytes: number): Owned[] | null {
  const through = (pattern: RegExp) =>
    all.filter(({ callees, isInFramework }) => !isInFramework && callees.some((name) => pattern.test(name)));
  const made = groupBy(through(BUFFER_MAKER), ({ site, callees }) => `${formatSite(site)} ${callees[0]}`);
  const total = bytesIn([...made.flat(), ...through(MAY_MAKE_BUFFER)]);
  return made.find((members) => bytesIn(members) >= Math.max(0.8 * total, MIN_BUFFER_SAMPLES * intervalBytes)) ?? null;
}

/** `members` are of one function. */
function retainerOf(members: Owned[], sources: Sources, otherCall?: RegExp): Retainer {
  const byCallee = groupBy(members, ({ callees }) => callees[0] ?? "");
  const most = largestOf(byCallee, bytesIn).reduce((a, b) => (b.bytes > a.bytes ? b : a));
  const name = most.isScript ? "the top level" : most.name || "an unnamed function";
  return { ...most.site, name, lines: sources.canRead(most.site.file) ? allocatingLines(most, otherCall) : [] };
}

/** Who holds the growth of the heap, and who makes the array buffers that stay. Each is left out where no one function does. */
export function retainersOf(survivors: RawSurvivors, sources: Sources): { heap?: Retainer; buffers?: Retainer } {
  const raw = new RawStacks();
  raw.add(survivors);
  const sites = new Map([...raw.sites].map(([id, site]) => [id, { site, source: sources.of(site) }]));
  const all: Owned[] = [];
  for (let at = 0; at < survivors.bytes.length; at += 3) {
    const [id, bytes, before] = survivors.bytes.slice(at, at + 3) as [number, number, number];
    const owner = ownerOf(raw.stackOf(id), sites);
    if (owner) all.push({ ...owner, bytes, gainedBytes: bytes - before });
  }
  const heap = survivors.grownBytes >= MIN_HEAP_GROWTH_BYTES ? explaining(all, survivors.grownBytes) : null;
  const buffers = makerOfBuffers(all, survivors.intervalBytes);
  return {
    ...(heap && { heap: retainerOf(heap, sources) }),
    ...(buffers && { buffers: retainerOf(buffers, sources, BUFFER_CALL) }),
  };
}
