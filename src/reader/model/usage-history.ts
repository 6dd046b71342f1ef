// What each process of a job used over time, as its launcher read it.
import type { FieldsOf } from "../../format/records.js";
import { Series } from "./series.js";

/** The channels of `series`. The first two are in cores; `THREADS` counts those that wanted a core for much of the time. */
export const [RUNNING, QUEUED, THREADS, RESIDENT] = [0, 1, 2, 3];

const MAX_PROCESSES = 256;
const ROWS = 128;
const BUSY_SHARE = 0.2;

export interface ProcessUsage {
  pid: number;
  /** The name of its file. */
  program: string;
  /** Those that it may use, by its affinity and its cgroup's quota. */
  cores: number;
  cpuSeconds: number;
  series: Series;
}

export class UsageHistory {
  readonly #byPid = new Map<number, ProcessUsage>();

  get processes(): ProcessUsage[] {
    return [...this.#byPid.values()];
  }

  add(end: number, { d, processes }: FieldsOf<"usage">): void {
    for (const { pid, program, cores, residentBytes, threads } of d > 0 ? processes : []) {
      let [running, queued, busy] = [0, 0, 0];
      for (let at = 0; at < threads.length; at += 3) {
        const [cpu, wait] = [(threads[at + 1] as number) / 1000, (threads[at + 2] as number) / 1000];
        [running, queued, busy] = [running + cpu, queued + wait, busy + Number(cpu + wait >= BUSY_SHARE * d)];
      }
      const usage = Object.assign(this.#byPid.get(pid) ?? this.#begin(pid), { program, cores });
      usage.cpuSeconds += running;
      usage.series.add(end - d, end, [running / d, queued / d, busy, residentBytes]);
    }
  }

  /** Where there are too many, the one that ended longest ago makes room. */
  #begin(pid: number): ProcessUsage {
    const endOf = ({ series }: ProcessUsage) => series.rows.at(-1)?.end ?? 0;
    if (this.#byPid.size === MAX_PROCESSES)
      this.#byPid.delete(this.processes.reduce((a, b) => (endOf(b) < endOf(a) ? b : a)).pid);
    const usage = { pid, program: "", cores: 0, cpuSeconds: 0, series: new Series(ROWS) };
    this.#byPid.set(pid, usage);
    return usage;
  }
}
