// The finding that worker threads died of errors, after which the job went on.

import { formatShortSite } from "../../base/sources/site.js";
import { plural } from "../../base/units.js";
import { isWorkersHeapFull } from "./ending.js";
import { type Check, type Finding, worstOf } from "./finding.js";

export const failedWorkers: Check = {
  whenClear: "No worker thread died of an error.",
  applies: ({ ranks }) => ranks.some(({ totals }) => totals.files.some(({ header }) => header.thread)),
  find: (model) =>
    worstOf(model, model.ranks, ({ totals, failure }): Finding[] => {
      const all = totals.files.flatMap(({ workerErrors }) => workerErrors ?? []);
      const { message, site } = all.at(-1) ?? {};
      // A job that throws its worker's error on has died of it.
      if (!message || message === failure?.message) return [];
      const workers = plural(
        all.reduce((sum, { count }) => sum + count, 0),
        "worker thread",
      );
      const isFull = isWorkersHeapFull(message);
      return [
        {
          kind: "failedWorkers",
          cost: 0.9,
          title: isFull
            ? "A worker's JS heap ran out of memory"
            : `A worker died of an uncaught error${site ? ` at ${formatShortSite(site)}` : ""}`,
          evidence: `${workers} died, and the job went on. The last error was "${message}".`,
          advice: isFull
            ? "Mend a leak first, if one is reported. The Worker's resourceLimits set its limit."
            : "Mend the cause, or catch the error inside the worker. Check that its task was not lost.",
        },
      ];
    }),
};
