// One thread's `sampled` records, summed up. A live profiler and a stored run both read them with this.
import { type RawDefinitions, type RawSite, RawStacks, type SiteSource } from "../../format/stacks/raw-stacks.js";
import type { Stack } from "../../format/stacks/stack-tree.js";
import { SourceStacks } from "./source-stacks.js";
import { addTime, StackTimes, type TimesByPath } from "./stack-times.js";

export interface SampledPiece extends RawDefinitions {
  /** Pairs of a stack's id and its milliseconds. */
  times: { path: string | null; ms: number[] }[];
  /** The id of a late stack, that of a stack that V8's own profiler saw just before it, and how often. */
  origins: { path: string | null; samples: number[] }[];
}

/** Origins may be learned, and sources told, long after a sample was taken. So samples are kept as they came. */
export class SampledStacks {
  readonly #raw = new RawStacks();
  readonly #rawTimes = new StackTimes();
  readonly #sources = new Map<number, SiteSource>();
  /** By late stack: the samples of each origin. */
  readonly #origins = new Map<Stack, TimesByPath>();
  #sourceStacks: SourceStacks | null = null;
  #times: StackTimes | null = null;

  /** `findSource` is for the sites whose source has not been told. */
  constructor(private readonly findSource: (site: RawSite) => SiteSource) {}

  add(start: number, end: number, piece: SampledPiece): void {
    const raw = this.#raw;
    raw.add(piece);
    const times: TimesByPath = new Map();
    for (const { path, ms } of piece.times)
      for (let at = 0; at < ms.length; at += 2)
        addTime(times, path, raw.stackOf(ms[at] as number), (ms[at + 1] as number) / 1000);
    this.#rawTimes.add(start, end, times);
    for (const { path, samples } of piece.origins) {
      for (let at = 0; at < samples.length; at += 3) {
        const [landing, origin, count] = samples.slice(at, at + 3) as [number, number, number];
        if (count === 0) continue;
        const origins = this.#origins.get(raw.stackOf(landing)) ?? new Map();
        addTime(origins, path, raw.stackOf(origin), count);
        this.#origins.set(raw.stackOf(landing), origins);
      }
    }
    if (piece.sites.length > 0) this.#sourceStacks = null;
    this.#times = null;
  }

  setSources(sources: (SiteSource & { id: number })[]): void {
    for (const source of sources) this.#sources.set(source.id, source);
    this.#sourceStacks = this.#times = null;
  }

  /** Why some of the user's functions are not named. */
  get error(): string | null {
    const [bundle] = this.#stacks.bundles;
    if (!bundle) return null;
    return `${bundle} has tfjs in it and no source map, so none of its functions is named. Build it with one.`;
  }

  get times(): StackTimes {
    this.#times ??= this.#sumUp();
    return this.#times;
  }

  get #stacks(): SourceStacks {
    this.#sourceStacks ??= new SourceStacks([...this.#raw.sites.values()], (site) => {
      if (!this.#sources.has(site.id)) this.#sources.set(site.id, this.findSource(site));
      return this.#sources.get(site.id) as SiteSource;
    });
    return this.#sourceStacks;
  }

  /** The stacks that a sample stands for, each with its share. */
  #sharesOf(raw: Stack, path: string | null): [Stack, number][] {
    const byPath = this.#origins.get(raw);
    if (!byPath) return [[raw, 1]];
    const counts = [...(byPath.get(path) ?? [...byPath.values()].flatMap((each) => [...each]))];
    const total = counts.reduce((sum, [, count]) => sum + count, 0);
    return counts.map(([origin, count]) => [origin, count / total]);
  }

  #sumUp(): StackTimes {
    const [all, stacks] = [new StackTimes(), this.#stacks];
    all.stretches = this.#rawTimes.stretches.map((stretch) => {
      const times: TimesByPath = new Map();
      for (const [path, ofPath] of stretch.times) {
        for (const [raw, seconds] of ofPath) {
          for (const [origin, share] of this.#sharesOf(raw, path)) {
            const { stack, lines } = stacks.of(origin);
            addTime(times, path, stack, share * seconds);
            for (const { frame, callee, line } of lines) all.addLine(frame, callee, line, share * seconds);
          }
        }
      }
      return { ...stretch, times };
    });
    return all;
  }
}
