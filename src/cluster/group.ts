// What training needs from the other ranks. Cluster is the real one; a job without it is a group of one.
import { parseExactly, stringifyExactly } from "../base/exact-json.js";
import type { RankIdentity } from "../base/rank-identity.js";
import { type Place, placeOf } from "./topology.js";

export interface Gathered<T> {
  /** By rank; null where missing. */
  values: (T | null)[];
  missing: number[];
}

export interface WaitOptions {
  /** Default: the cluster's. */
  timeoutMs?: number;
}

/** Figures on their way to rank 0. No rank waits for them. */
export interface Reports<T> {
  /** Every rank sends with the same rising `id`. */
  send(id: number, value: T): void;
  /** Takes in what has arrived, for a loop that starves the event loop. */
  poll(): void;
}

export interface Group {
  readonly place: Place;
  gather<T>(value: T, options?: WaitOptions): Promise<Gathered<T>>;
  /** Ranks pair their reports by the order in which they open them. Only rank 0's `receive` is called. */
  openReports<T>(receive: (id: number, gathered: Gathered<T>) => void): Reports<T>;
}

export const present = <T>({ values, missing }: Gathered<T>): { rank: number; value: T }[] => {
  const absent = new Set(missing);
  return values.flatMap((value, rank) => (absent.has(rank) ? [] : [{ rank, value: value as T }]));
};

export function gatheredFrom<T>(texts: (string | null)[]): Gathered<T> {
  return {
    values: texts.map((text) => (text === null ? null : (parseExactly(text) as T))),
    missing: texts.flatMap((text, rank) => (text === null ? [rank] : [])),
  };
}

/** What a rank has that reaches no other. */
export const alone = ({ rank, worldSize }: Pick<Place, "rank" | "worldSize">, text: string) =>
  Array.from({ length: worldSize }, (_, each) => (each === rank ? text : null));

/** It keeps its launcher's rank, which decides whether it logs. */
export function groupOfOne({ rank, worldSize }: RankIdentity): Group {
  const place = placeOf(rank, Math.max(worldSize ?? 1, rank + 1));
  const own = <T>(value: T) => gatheredFrom<T>(alone(place, stringifyExactly(value)));
  return {
    place,
    gather: async (value) => own(value),
    openReports: (receive) => ({
      send(id, value) {
        if (rank === 0) receive(id, own(value));
      },
      poll() {},
    }),
  };
}

/** The group behind each Cluster. */
export const groups = new WeakMap<object, Group>();

export const aCluster = {
  allowed: "the result of `await joinCluster()`",
  accepts: (value: unknown) => groups.has(value as object),
};

export { nameRanks } from "../base/rank-identity.js";
