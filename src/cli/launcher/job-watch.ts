// Samples the GPUs and this process's descendants, and records them as a run.
import { countMemoryKills } from "../../base/cgroup.js";
import { every, nowMs } from "../../base/clock.js";
import { messageOf } from "../../base/errors.js";
import type { GpuInfo } from "../../figures/summary.js";
import type { SamplerState } from "../../probe/addon/sampler.js";
import { Core } from "../../probe/core.js";
import type { CoreOptions } from "../../probe/core-options.js";
import { RunError } from "../../reader/files/lines.js";
import { complain } from "../output.js";
import { UsageMeter } from "./usage-meter.js";

const KILL_COUNT_MS = 5000;
// A large process takes seconds to die.
const KEPT_KILL_COUNTS = 3;
// Usage is read ever less often, and less often where a job has many threads.
const [MIN_USAGE_MS, MAX_USAGE_MS, USAGE_PERIOD_SHARE, USAGE_PERIOD_PER_COST] = [500, 60_000, 0.02, 300];

export interface Exit {
  code: number | null;
  signal: string | null;
}

export interface JobWatch {
  /** Null where nothing can be recorded, as on a full disk. */
  readonly folder: string | null;
  /** What the cards and the job's processes read now. */
  read(): SamplerState & { cards: GpuInfo[] };
  finish(exit: Exit): void;
}

function recordUsage(core: Core): () => void {
  const [meter, startMs] = [new UsageMeter(), nowMs()];
  let [readMs, dueMs] = [startMs, 0];
  return every(MIN_USAGE_MS, () => {
    const [now, cpu] = [nowMs(), process.cpuUsage()];
    if (now < dueMs) return;
    const processes = meter.read(core.sampling.sampler.processes().descendants);
    core.record("usage", { d: Math.round(now - readMs) / 1000, processes });
    const { user, system } = process.cpuUsage(cpu);
    const periodMs = Math.max(USAGE_PERIOD_SHARE * (now - startMs), (USAGE_PERIOD_PER_COST * (user + system)) / 1000);
    [readMs, dueMs] = [now, now + Math.min(periodMs, MAX_USAGE_MS) - MIN_USAGE_MS / 2];
  });
}

/** `flags` are those that act inside the job. Throws a RunError for a folder that the user named wrongly. */
export function watchJob(command: string[], options: CoreOptions, flags: string[] = []): JobWatch {
  const logger = { info() {}, warn: complain, error: complain };
  let core: Core;
  try {
    core = new Core({ ...options, device: "all", logger }, { kind: "launcher", command });
  } catch (error) {
    throw new RunError(messageOf(error));
  }
  // The cgroup may hold other jobs, so only a kill in the last seconds is taken for this one's.
  let kills = [countMemoryKills()];
  const stopCounting = every(KILL_COUNT_MS, () => {
    kills = [...kills.slice(-KEPT_KILL_COUNTS), countMemoryKills()];
  });
  const stopReadingUsage = recordUsage(core);
  return {
    get folder() {
      return core.runFolder;
    },
    read: () => ({ cards: core.sampling.inspect().devices, ...core.sampling.sampler.state() }),
    finish(exit) {
      stopCounting();
      stopReadingUsage();
      const [before = null, now] = [kills[0], countMemoryKills()];
      const memoryKills = before === null || now === null ? null : Math.max(0, now - before);
      core.record("exit", { ...exit, memoryKills, flags });
      core.stop(() => {});
    },
  };
}
