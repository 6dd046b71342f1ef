// The sessions, contexts and their like that the job makes and does not release, and whether their number keeps rising as it works.

import { formatSite, type Site } from "../../base/sources/site.js";
import { Trend } from "../../base/trend.js";
import type { RecordedUnreleased } from "../../format/records.js";

const MAX_GROUPS = 256;
const MIN_LEAKED = 8;
// A pool of sessions is smaller. This many are a leak even if no model ever runs.
const MAX_POOLED = 100;

/** `isWithOwner` says that it went with what it was made from. Many that go so at once have still piled up. */
export type Release = (isWithOwner?: boolean) => void;

type Kind = RecordedUnreleased["kind"];
type Origin = Pick<RecordedUnreleased, "framework" | "model" | "site">;

/** What one model has of one kind. All but GPU buffers are grouped by their line too. */
class Group {
  made = 0;
  alive = 0;
  bytes: number | null = null;
  /** The library has had none left to give. */
  isExhausted = false;
  /** Of those alive whose line is known. */
  readonly aliveBySite = new Map<Site, number>();
  /** It has the number alive after each run of any model, so a pool that is filled at the start shows no rise. */
  readonly trend = new Trend();

  constructor(
    readonly kind: Kind,
    readonly origin: Origin,
  ) {}

  /** Returns what counts the release. */
  add(bytes: number | null, site: Site | null): Release {
    const change = (by: number) => {
      this.alive += by;
      if (bytes !== null) this.bytes = (this.bytes ?? 0) + by * bytes;
      if (site) this.aliveBySite.set(site, (this.aliveBySite.get(site) ?? 0) + by);
    };
    this.made++;
    change(1);
    return (isWithOwner) => change(isWithOwner && this.isLeak ? 0 : -1);
  }

  get isLeak(): boolean {
    if (this.isExhausted && this.alive === this.made) return true;
    if (this.alive < MIN_LEAKED) return false;
    const rate = this.trend.steadyRate();
    // What rose under load and has been released since was only in use.
    if (rate !== null) return this.alive >= this.trend.growthSince(0) / 2;
    return this.kind !== "gpuBuffer" && this.alive >= MAX_POOLED && this.alive === this.made;
  }

  /** Null unless one line has left clearly more than any other, since a line may have one that is still in use. */
  get site(): Site | null {
    if (this.kind !== "gpuBuffer") return this.origin.site;
    const [most, next] = [...this.aliveBySite].sort((a, b) => b[1] - a[1]);
    return most && most[1] >= 2 && most[1] >= 1.5 * (next?.[1] ?? 0) ? most[0] : null;
  }
}

export class Unreleased {
  readonly #groups = new Map<string, Group>();
  /** Those that have had more than one alive. */
  readonly #followed = new Set<Group>();

  /** Returns what counts the release. `bytes` is null where that is not known. */
  add(kind: Kind, origin: Origin, bytes: number | null): Release {
    const group = this.#groupOf(kind, origin);
    const release = group.add(bytes, origin.site);
    if (group.alive > 1) this.#followed.add(group);
    return release;
  }

  /** After each run of a model, and each generation. */
  noteWork(): void {
    if (this.#followed.size === 0) return;
    for (const group of this.#followed) group.trend.add(group.alive);
  }

  noteExhausted(kind: Kind, origin: Origin): void {
    const group = this.#groupOf(kind, origin);
    group.isExhausted = true;
    this.#followed.add(group);
  }

  leaks(): RecordedUnreleased[] {
    return [...this.#followed]
      .filter((group) => group.isLeak)
      .map(({ kind, origin: { framework, model }, site, made, alive, bytes, isExhausted }) => ({
        ...{ kind, framework, model, site, made, alive, bytes },
        ...(isExhausted && { isExhausted }),
      }));
  }

  #groupOf(kind: Kind, { framework, model, site }: Origin): Group {
    const key = `${kind}\0${model}\0${kind !== "gpuBuffer" && site && formatSite(site)}`;
    const group = this.#groups.get(key) ?? new Group(kind, { framework, model, site });
    if (this.#groups.size < MAX_GROUPS) this.#groups.set(key, group);
    return group;
  }
}
