// Takes one census after another, and has the groups that grew traced until the next.

import { aBoolean, anInteger } from "../../base/arguments.js";
import { ProfilingUnavailable } from "../../base/errors.js";
import { NO_FRAMEWORK } from "../../figures/gaps.js";
import type { TensorWatch, Undo } from "../adapters/adapter-types.js";
import { type Census, groupKey, takeCensus } from "./census.js";

/** For what is logged on rank 0 only. */
export interface LogOptions {
  /** Default true. */
  log?: boolean;
  /** Log on every rank. Default false. */
  allRanks?: boolean;
}

export interface CensusOptions extends LogOptions {
  /** Groups to log. Default 15. */
  top?: number;
  /** Groups that grew to log. Default 10. */
  topGrowth?: number;
  /** Compare with the last census. Default true. */
  compare?: boolean;
}

export const logRules = { log: aBoolean, allRanks: aBoolean };
export const censusRules = { ...logRules, top: anInteger(0), topGrowth: anInteger(0), compare: aBoolean };

export class CensusTaker {
  #previous: Census | null = null;
  #stopTracing: Undo | undefined;

  constructor(
    private readonly tensors: TensorWatch,
    private readonly traces: boolean,
  ) {}

  take(label: string | null): Census {
    const live = this.tensors.list();
    if (!live) throw new ProfilingUnavailable(`There are no tensors to count. ${NO_FRAMEWORK}`);
    const census = takeCensus(label, live, this.#previous);
    this.#previous = census;
    this.#stopTracing?.();
    const suspects = new Set(census.growth?.map(groupKey));
    if (this.traces && suspects.size > 0) {
      this.#stopTracing = this.tensors.traceEscapes((tensor) => suspects.has(groupKey(tensor)));
    }
    return structuredClone(census);
  }
}
