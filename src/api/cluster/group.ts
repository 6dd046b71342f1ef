// What training needs from the other ranks. Cluster is the real one; a job without it is a group of one.
import { messageOf } from "../../base/errors.js";
import { parseExactly, stringifyExactly } from "../../base/exact-json.js";
import type { RankIdentity } from "../../base/rank-identity.js";
import { type Place, placeOf } from "./topology.js";

export interface Gathered<T> {
  /** Each rank's value, in the order of the ranks; null for a rank that is missing. */
  values: (T | null)[];
  missing: number[];
}

export interface WaitOptions {
  /** The longest wait for the other ranks. Default: the cluster's `timeoutMs`. */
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
  /** Rejects a value that cannot be sent, and keeps its place in the order of operations. */
  gather<T>(value: T, options?: WaitOptions): Promise<Gathered<T>>;
  /** Ranks pair their reports by the order in which they open them. Only rank 0's `receive` is called. */
  openReports<T>(receive: (id: number, gathered: Gathered<T>) => void): Reports<T>;
}

const MAX_VALUE_LENGTH = 16 * 2 ** 20;

/** The text in which a gathered value travels. Throws for a value that JSON does not take, or that is too large. */
export function serializeValue(value: unknown): string {
  let text: string;
  try {
    text = stringifyExactly(value);
  } catch (error) {
    throw new TypeError(`tensorglass: this value cannot be sent: ${messageOf(error).split("\n")[0]}. Send plain data.`);
  }
  if (text.length > MAX_VALUE_LENGTH)
    throw new RangeError(
      `tensorglass: a value of ${text.length} characters is past the limit of 16 MiB. Send figures, not weights.`,
    );
  return text;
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

/** The texts of a gather in which this rank reached no other. */
export const alone = ({ rank, worldSize }: Pick<Place, "rank" | "worldSize">, text: string) =>
  Array.from({ length: worldSize }, (_, each) => (each === rank ? text : null));

/** The group of a process with no cluster. It keeps its launcher's rank, which decides whether it logs. */
export function groupOfOne({ rank, worldSize }: RankIdentity): Group {
  const place = placeOf(rank, Math.max(worldSize ?? 1, rank + 1));
  const own = <T>(text: string) => gatheredFrom<T>(alone(place, text));
  return {
    place,
    gather: async (value) => own(serializeValue(value)),
    openReports: (receive) => ({
      send(id, value) {
        if (rank === 0) receive(id, own(stringifyExactly(value)));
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
