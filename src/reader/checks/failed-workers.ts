// The finding that worker threads, or the processes of a server, died, after which the job went on.

import { formatShortSite } from "../../base/sources/site.js";
import { plural, sentences } from "../../base/units.js";
import { openRequestsOf } from "../model/open-requests.js";
import type { ProcessModel } from "../model/process-model.js";
import type { RunModel } from "../model/run-model.js";
import { isWorkersHeapFull, longestSilenceOf } from "./ending.js";
import { type Check, type Finding, worstOf } from "./finding.js";

const ofThreads = (model: RunModel) =>
  worstOf(model, model.ranks, ({ totals, failure }): Finding[] => {
    const all = totals.files.flatMap(({ workerErrors, offsetSeconds }) =>
      workerErrors ? { ...workerErrors, t: offsetSeconds + workerErrors.t } : [],
    );
    const { message, site, t = 0 } = all.at(-1) ?? {};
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
        subject: { seconds: t, shownIn: "host-cpu" },
      },
    ];
  });

// The workers of a server that is being stopped all end within this time.
const STOPPING_SECONDS = 1;

/** Those that ended badly while the server went on. One that died of an uncaught error has the finding `failed`. */
function earlyDeathsIn({ ranks }: RunModel): ProcessModel[] {
  const servers = ranks.filter((rank) => rank.serving.requests.length + openRequestsOf(rank).length > 0);
  const lastEnd = Math.max(...servers.map(({ end }) => end));
  const wasSurvived = (rank: ProcessModel) => {
    const end = rank.end + (rank.state === "killed" ? longestSilenceOf(rank) : 0);
    return end < lastEnd - STOPPING_SECONDS || servers.some(({ start, state }) => start > end || state === "running");
  };
  return servers
    .filter((rank) => (rank.failure ? !rank.failure.message : rank.state === "killed") && wasSurvived(rank))
    .sort((a, b) => a.end - b.end);
}

/** A signal that cut no request off may have been meant to replace a worker. */
const didHarm = (rank: ProcessModel) => rank.failure !== null || openRequestsOf(rank).length > 0;

function ofProcesses(model: RunModel): Finding[] {
  const dead = earlyDeathsIn(model).filter(didHarm);
  const [first] = dead;
  if (!first) return [];
  const cut = dead.flatMap(openRequestsOf).length;
  const how = first.failure ? `ended with exit code ${first.failure.code}` : "was killed by a signal";
  return [
    {
      kind: "failedWorkers",
      cost: 0.9,
      title: `${plural(dead.length, "worker")} of the server died while it went on`,
      evidence: sentences(
        `The first was ${first.label}, which ${how}.`,
        cut > 0 && `That cut off ${plural(cut, "request")}, which no count here includes.`,
      ),
      advice:
        "The server's own log should say why. A kill may be for lack of memory. A worker that is replaced on purpose should first finish its requests.",
      subject: { process: first, seconds: first.end },
    },
  ];
}

export const failedWorkers: Check = {
  whenClear: "No worker died.",
  applies: ({ ranks }) =>
    ranks.some(({ totals }) => totals.files.some(({ header }) => header.thread || header.worker !== undefined)),
  find: (model) => [...ofThreads(model), ...ofProcesses(model)],
  doubts(model) {
    const { length } = earlyDeathsIn(model);
    return length > 0
      ? [
          `A signal ended ${plural(length, "worker")} between requests, and the server went on. Whether that was meant is not known. Its own log should say.`,
        ]
      : [];
  },
};
