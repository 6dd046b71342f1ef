// How many threads of a process wanted a core in its steady part, and how long they waited for one.
import type { ProcessModel } from "../model/process-model.js";
import type { RunModel } from "../model/run-model.js";
import { QUEUED, RUNNING, THREADS } from "../model/usage-history.js";
import { meanOver } from "./card-use.js";
import { budgetOf } from "./time-budget.js";

export interface ThreadUse {
  pid: number;
  program: string;
  cores: number;
  busy: number;
  /** The mean number of threads on a core, and waiting for one. */
  running: number;
  queued: number;
}

/** For a launcher, of each process below it, the most crowded first. Empty where no launcher read them. */
export function threadUseOf(model: RunModel, process: ProcessModel): ThreadUse[] {
  const { host, pid } = process.header;
  const launchers = process.isLauncher ? [process] : model.processes.filter(({ header }) => header.host === host);
  const all = launchers.flatMap(({ totals }) => totals.usage.processes);
  const steady = budgetOf(process);
  return all
    .filter((usage) => process.isLauncher || usage.pid === pid)
    .flatMap(({ pid, program, cores, series: { rows } }) => {
      const [running, queued, busy] = [RUNNING, QUEUED, THREADS].map((channel) => meanOver(rows, channel, steady));
      // A process that was there for a part of the time counts by that part.
      const present = Math.min(steady.end, rows.at(-1)?.end ?? 0) - Math.max(steady.start, rows[0]?.start ?? 0);
      const share = present / (steady.end - steady.start);
      if (running == null || queued == null || busy == null) return [];
      return { pid, program, cores, busy: Math.round(busy), running: share * running, queued: share * queued };
    })
    .sort((a, b) => b.running + b.queued - a.running - a.queued);
}
