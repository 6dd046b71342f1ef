// The CPU time of each of the job's threads, and the memory of each of its processes. The watcher reads them, so they
// cost the job nothing, and are there for a job in any language.

import { readdirSync, readFileSync, readlinkSync } from "node:fs";
import { basename } from "node:path";
import { cgroupCores } from "../../base/cgroup.js";
import { unlessGone } from "../../base/process-stat.js";
import type { FieldsOf } from "../../format/records.js";

type ProcessUsage = FieldsOf<"usage">["processes"][number];

const MAX_PROCESSES = 64;

/** Of a list such as "0-3,8". */
const countCores = (list: string) =>
  list.split(",").reduce((sum, range) => {
    const [first = 0, last = first] = range.split("-").map(Number);
    return sum + last - first + 1;
  }, 0);

export class UsageMeter {
  /** By thread: its milliseconds on a core, and waiting for one. */
  #totals = new Map<number, [number, number]>();
  readonly #quota = cgroupCores();

  /** What each thread has used since the last call. */
  read(pids: number[]): ProcessUsage[] {
    const before = this.#totals;
    this.#totals = new Map();
    return pids.flatMap((pid) => unlessGone(() => this.#readProcess(pid, before)) ?? []).slice(0, MAX_PROCESSES);
  }

  #readProcess(pid: number, before: Map<number, [number, number]>): ProcessUsage {
    const status = readFileSync(`/proc/${pid}/status`, "latin1");
    const field = (name: string) => new RegExp(`^${name}:\\s*(\\S+)`, "m").exec(status)?.[1] ?? "0";
    const threads = readdirSync(`/proc/${pid}/task`).flatMap((name) => {
      const tid = Number(name);
      const text = unlessGone(() => readFileSync(`/proc/${pid}/task/${tid}/schedstat`, "latin1"));
      if (text === null) return [];
      const [cpu = 0, queued = 0] = text.split(" ").map((nanos) => Math.round(Number(nanos) / 1e6));
      const [cpuBefore, queuedBefore] = before.get(tid) ?? [0, 0];
      this.#totals.set(tid, [cpu, queued]);
      return cpu > cpuBefore ? [tid, cpu - cpuBefore, Math.max(0, queued - queuedBefore)] : [];
    });
    return {
      pid,
      // The file's name, since a process may put any text into its title.
      program: basename(readlinkSync(`/proc/${pid}/exe`)),
      residentBytes: 1024 * Number(field("VmRSS")),
      cores: Math.min(this.#quota, countCores(field("Cpus_allowed_list"))),
      threads,
    };
  }
}
