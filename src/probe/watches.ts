// What every profiler of a job follows without being asked, whether the job made it or `tensorglass run` did.

import type { Core } from "./core.js";
import { LanguageWatch } from "./language/language-watch.js";
import { keepLaunchersLedger } from "./live/keep-ledger.js";
import { guarded } from "./live/live-series.js";
import { recordAllocationFailures } from "./memory/allocation-records.js";
import { recordHostGrowth } from "./memory/host-growth.js";
import { LeakWatch } from "./memory/leaks.js";
import { ServingWatch } from "./serving/serving-watch.js";

/** `leakSites` is the profiler's option of that name. */
export function startWatches(core: Core, leakSites: boolean | "full"): { leaks: LeakWatch; serving: ServingWatch } {
  const leaks = new LeakWatch(core, leakSites === true);
  if (leakSites === "full") core.tensors.traceAll();
  if (core.runFolder !== null) {
    recordHostGrowth(core, leakSites === "full");
    recordAllocationFailures(core);
  }
  new LanguageWatch(core);
  const serving = new ServingWatch(core);
  guarded(keepLaunchersLedger)(core);
  return { leaks, serving };
}
