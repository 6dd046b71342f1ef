// Sessions and GPU buffers that the job makes and does not release, and whether their number keeps rising as it works.

import { formatSite, type Site } from "../../base/sources/site.js";
import { Trend } from "../../base/trend.js";
import type { RecordedUnreleased } from "../../format/records.js";
import type { ModelRun, ModelSession } from "../adapters/inference-types.js";

const MAX_GROUPS = 256;
const MIN_LEAKED = 8;
// A pool of sessions is smaller. This many are a leak even if no model ever runs.
const MAX_POOLED = 100;

/** What one model has of one kind. Sessions are grouped by their line too. */
class Group {
  made = 0;
  alive = 0;
  bytes = 0;
  /** Of those alive whose line is known. */
  readonly aliveBySite = new Map<Site, number>();
  /** It has the number alive after each run of any model, so a pool that is filled at the start shows no rise. */
  readonly trend = new Trend();

  constructor(
    readonly kind: RecordedUnreleased["kind"],
    readonly session: ModelSession,
  ) {}

  /** Returns what counts the release. */
  add(bytes: number, site: Site | null): () => void {
    const change = (by: number) => {
      this.alive += by;
      this.bytes += by * bytes;
      if (site) this.aliveBySite.set(site, (this.aliveBySite.get(site) ?? 0) + by);
    };
    this.made++;
    change(1);
    return () => change(-1);
  }

  get isLeak(): boolean {
    if (this.alive < MIN_LEAKED) return false;
    const rate = this.trend.steadyRate();
    // What rose under load and has been released since was only in use.
    if (rate !== null) return this.alive >= this.trend.growthSince(0) / 2;
    return this.kind === "session" && this.alive >= MAX_POOLED && this.alive === this.made;
  }

  /** Null unless one line has left clearly more than any other, since a line may have one that is still in use. */
  get site(): Site | null {
    const [most, next] = [...this.aliveBySite].sort((a, b) => b[1] - a[1]);
    return most && most[1] >= 2 && most[1] >= 1.5 * (next?.[1] ?? 0) ? most[0] : null;
  }
}

export class Unreleased {
  readonly #groups = new Map<string, Group>();
  /** Those that have had more than one alive. */
  readonly #followed = new Set<Group>();

  /** Returns what counts the release. */
  addSession(session: ModelSession): () => void {
    const { model, site } = session;
    return this.#add(`${model}\0${site && formatSite(site)}`, "session", session, 0, site);
  }

  addRun(session: ModelSession, run: ModelRun): void {
    if (session.gpuBuffersOf) {
      for (const { bytes, whenFreed } of session.gpuBuffersOf(run))
        whenFreed(this.#add(session.model, "gpuBuffer", session, bytes, run.site));
    }
    if (this.#followed.size === 0) return;
    for (const group of this.#followed) group.trend.add(group.alive);
  }

  leaks(): RecordedUnreleased[] {
    return [...this.#followed]
      .filter((group) => group.isLeak)
      .map(({ kind, session: { framework, model }, site, made, alive, bytes }) => ({
        kind,
        framework,
        model,
        site,
        made,
        alive,
        bytes: kind === "session" ? null : bytes,
      }));
  }

  #add(key: string, kind: Group["kind"], session: ModelSession, bytes: number, site: Site | null): () => void {
    const group = this.#groups.get(key) ?? new Group(kind, session);
    if (this.#groups.size < MAX_GROUPS) this.#groups.set(key, group);
    const release = group.add(bytes, site);
    if (group.alive > 1) this.#followed.add(group);
    return release;
  }
}
