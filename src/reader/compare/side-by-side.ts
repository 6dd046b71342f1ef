// Several runs against the first of them.

import type { RunModel } from "../model/run-model.js";
import { type Comparison, compareRuns } from "./compare.js";
import { type Experiments, experimentsOf, letterOf } from "./experiments.js";

/** The keys of `Comparison` are of B against A. `further` has the same of each later run against A. */
export interface SideBySide extends Comparison, Experiments {
  runs: { name: string; location: string }[];
  further: (Comparison & { run: string })[];
}

export function sideBySideOf(models: RunModel[], locations: string[]): SideBySide {
  const [baseline, second, ...later] = models as [RunModel, RunModel, ...RunModel[]];
  return {
    ...compareRuns(baseline, second),
    runs: locations.map((location, run) => ({ name: letterOf(run), location })),
    ...experimentsOf(models),
    further: later.map((model, index) => ({
      run: letterOf(index + 2),
      ...compareRuns(baseline, model, letterOf(index + 2)),
    })),
  };
}

export const comparisonsOf = (all: SideBySide): SideBySide["further"] => [{ ...all, run: "B" }, ...all.further];

export const warningsOf = (all: SideBySide) => [...new Set(comparisonsOf(all).flatMap(({ warnings }) => warnings))];
