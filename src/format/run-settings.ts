// The flags of `tensorglass run` that act inside the job's Node processes.

export interface RunSettings {
  stacks?: false;
  /** How many steps to profile. */
  ops?: number;
  nan?: true;
  kernels?: true | "sample";
  maxRunBytes?: number;
  leakSites?: boolean | "full";
  /** Where each thread puts the pages of its ledger, for `--metrics` and `--otlp`. */
  ledgerFolder?: string;
}

/** Holds them as JSON, where any is given. */
export const SETTINGS_VARIABLE = "TENSORGLASS_SETTINGS";

export function runSettings(): RunSettings {
  try {
    return JSON.parse(process.env[SETTINGS_VARIABLE] ?? "{}") ?? {};
  } catch {
    return {};
  }
}

/** Often enough to see a spike of 30 ms. */
export const DEFAULT_INTERVAL_MS = 20;
