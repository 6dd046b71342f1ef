// Several runs against the first of them.

import { type Change, type ComparedRun, type Comparison, compareRuns, withNoneBetter } from "./compare.js";
import { type Experiments, experimentsOf, letterOf } from "./experiments.js";
import { checkPatterns, failuresAt, type Gate } from "./gate.js";
import { type Standing, standingsOf } from "./standings.js";

/** The keys of `Comparison` are of B against A. `further` has the same of each later run against A. */
export interface SideBySide extends Comparison, Experiments {
  runs: { name: string; location: string }[];
  further: (Comparison & { run: string })[];
  standings: Standing[];
  /** Those of all runs that the gate fails for. */
  regressions: (Change & { run: string })[];
}

/** With a `gate`, each run's `faults` are those that the gate fails it for. */
export function sideBySideOf(runs: ComparedRun[], locations: string[], gate: Gate | null): SideBySide {
  const [baseline, ...others] = runs as [ComparedRun, ...ComparedRun[]];
  if (gate) checkPatterns(gate, [...baseline.sides.keys()]);
  const regressions: SideBySide["regressions"] = [];
  const [{ run: _, ...second }, ...further] = others.map((other, index) => {
    const run = letterOf(index + 1);
    const comparison = compareRuns(baseline, other, run);
    if (!gate) return { run, ...comparison };
    const { faults, regressions: own } = failuresAt(gate, comparison);
    regressions.push(...own.map((change) => ({ ...change, run })));
    return {
      run,
      ...comparison,
      faults,
      changes: faults.length > 0 ? withNoneBetter(comparison.changes) : comparison.changes,
    };
  }) as [SideBySide["further"][number], ...SideBySide["further"]];
  return {
    ...second,
    runs: locations.map((location, run) => ({ name: letterOf(run), location })),
    ...experimentsOf(runs.map(({ model }) => model)),
    standings: standingsOf(runs),
    further,
    regressions,
  };
}

export const comparisonsOf = (all: SideBySide): SideBySide["further"] => [{ ...all, run: "B" }, ...all.further];

/** A route's share of failures is told, where there is one, in place of that of all routes. */
export function faultLinesOf(all: SideBySide): string[] {
  return comparisonsOf(all).flatMap(({ run, faults }) => {
    const hasRoute = faults.some(({ kind, section }) => kind === "failures" && section !== null);
    const told = faults.filter(({ kind, section }) => !(hasRoute && kind === "failures" && section === null));
    return told.map(({ message }) => `${run} ${message}`);
  });
}

export const warningsOf = (all: SideBySide) => [
  ...faultLinesOf(all),
  ...new Set(comparisonsOf(all).flatMap(({ warnings }) => warnings)),
];
