// Every rank reduces the same gathered values in the same order, so all get the same bits.
import { type Gathered, present } from "./group.js";

export const REDUCTIONS = ["sum", "min", "max", "mean"] as const;
export type Reduction = (typeof REDUCTIONS)[number];
export type Reducible = number | readonly number[] | Readonly<Record<string, number>>;

export interface Reduced<T extends Reducible> {
  /** A record has every key that any rank sent. A number is null if no rank's arrived in time. */
  value: T extends number ? number | null : T extends readonly number[] ? number[] : Record<string, number>;
  /** How many ranks gave each number, in the shape of `value`. */
  count: T extends number ? number : T extends readonly number[] ? number[] : Record<string, number>;
  missing: number[];
}

function reduceNumbers(values: number[], reduction: Reduction): number {
  if (reduction === "min" || reduction === "max") return values.reduce((a, b) => Math[reduction](a, b));
  const sum = values.reduce((a, b) => a + b);
  return reduction === "sum" ? sum : sum / values.length;
}

export function reduceGathered<T extends Reducible>(own: T, gathered: Gathered<T>, reduction: Reduction): Reduced<T> {
  const { missing } = gathered;
  const all = present(gathered).map(({ value }): unknown => value);
  if (typeof own === "number") {
    const numbers = all.filter((value) => typeof value === "number");
    const value = numbers.length > 0 ? reduceNumbers(numbers, reduction) : null;
    return { value, count: numbers.length, missing } as Reduced<T>;
  }
  const byKey = new Map<string, number[]>();
  for (const [key, value] of all.flatMap((each) => Object.entries(each ?? {}))) {
    if (typeof value === "number") byKey.get(key)?.push(value) ?? byKey.set(key, [value]);
  }
  const shaped = (of: (values: number[]) => number) =>
    Array.isArray(own)
      ? [...byKey.values()].map(of)
      : Object.fromEntries([...byKey].map(([key, values]) => [key, of(values)]));
  return {
    value: shaped((values) => reduceNumbers(values, reduction)),
    count: shaped((values) => values.length),
    missing,
  } as Reduced<T>;
}
