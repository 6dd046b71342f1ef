// While host memory is suspected to leak: which line makes what survives collection.
import { frameworks } from "../adapters/index.js";
import { native } from "../addon/load.js";
import { groupBy } from "../base/group-by.js";
import type { Undo } from "../base/listeners.js";
import type { RecordedRetainer } from "../run/records.js";
import { allocatingLines } from "../stacks/allocating-lines.js";
import { captureSite, formatSite, rationedCapture, type Site } from "../stacks/call-site.js";
import type { Survivors } from "../stacks/heap-profile.js";

const MAX_READS = 20_000;
// Beside a copy this large, a stack costs little.
const ALWAYS_TRACED_BYTES = 1 << 16;
const BUFFER_MAKER = /^(\w+\d+\w*Array|(Shared)?ArrayBuffer|FastBuffer|createUnsafeBuffer)$/;
// These make a buffer where they are called on one.
const MAY_MAKE_BUFFER = /^(slice|map|filter|from|of)$/;
const MIN_BUFFER_SAMPLES = 3;

const affordableSite = rationedCapture(0.005);
const bytesIn = (all: { bytes: number }[]) => all.reduce((sum, { bytes }) => sum + bytes, 0);
const largestOf = <T extends { bytes: number }>(all: T[]) => all.reduce((a, b) => (b.bytes > a.bytes ? b : a));

/** Compares what each line has alive with what it had the time before, so that a bounded buffer is not blamed. */
export class Gains<T extends { site: Site; bytes: number }> {
  #before = new Map<string, number>();

  /** What is alive of the line whose gain explains `grownBytes`. */
  blame(alive: T[], grownBytes: number): T[] | null {
    const groups = groupBy(alive, ({ site }) => formatSite(site)).map((members) => {
      const key = formatSite((members[0] as T).site);
      return { key, members, total: bytesIn(members), bytes: bytesIn(members) - (this.#before.get(key) ?? 0) };
    });
    this.#before = new Map(groups.map(({ key, total }) => [key, total]));
    const most = groups.length > 0 ? largestOf(groups) : null;
    return most && most.bytes > grownBytes / 2 && most.bytes < 2 * grownBytes ? most.members : null;
  }
}

/** `members` are of one function. */
export function retainerOf(members: Survivors[]): RecordedRetainer {
  const byCallee = groupBy(members, ({ callees }) => callees[0] ?? "");
  const most = largestOf(largestOf(byCallee.map((same) => ({ same, bytes: bytesIn(same) }))).same);
  const name = most.isScript ? "the top level" : most.name || "an unnamed function";
  return { ...most.site, name: name.slice(0, 200), lines: allocatingLines(most) };
}

/** From a profile that is fine enough to sample the small objects that stand for buffers, whose sizes it does not know. */
export function makerOfBuffers(survivors: Survivors[], intervalBytes: number): RecordedRetainer | null {
  const through = (pattern: RegExp) =>
    survivors.filter(({ callees, isInFramework }) => !isInFramework && callees.some((name) => pattern.test(name)));
  const made = groupBy(through(BUFFER_MAKER), ({ site, callees }) => `${formatSite(site)} ${callees[0]}`);
  const all = bytesIn([...made.flat(), ...through(MAY_MAKE_BUFFER)]);
  const only = made.find((members) => bytesIn(members) >= Math.max(0.8 * all, MIN_BUFFER_SAMPLES * intervalBytes));
  return only ? retainerOf(only) : null;
}

/** Follows the arrays that `dataSync` and its kin return. */
export class ReadArrays {
  #reads: { name: string; site: Site; bytes: number; isAlive(): boolean }[] = [];
  readonly #gains = new Gains<{ name: string; site: Site; bytes: number }>();

  readonly stop: Undo = frameworks.watchTransfers(({ name, bytes, result }) => {
    const isWanted = name.startsWith("data") && this.#reads.length < MAX_READS;
    const site = isWanted && (bytes >= ALWAYS_TRACED_BYTES ? captureSite() : affordableSite());
    const follow = (values: unknown) => {
      const isAlive = site && ArrayBuffer.isView(values) && native().addon?.watchLife(values.buffer);
      if (isAlive) this.#reads.push({ name, site, bytes, isAlive });
    };
    if (site && result instanceof Promise) result.then(follow, () => {});
    else follow(result);
    return () => {};
  });

  /** Call it after each full collection. */
  blame(grownBytes: number): RecordedRetainer | null {
    this.#reads = this.#reads.filter(({ isAlive }) => isAlive());
    const read = this.#gains.blame(this.#reads, grownBytes)?.at(-1);
    return read ? { ...read.site, name: read.name, lines: [read.site.line], readBytes: read.bytes } : null;
  }
}
