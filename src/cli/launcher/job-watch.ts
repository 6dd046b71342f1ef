// Samples the GPUs and this process's descendants, and records them as a run.
import { countMemoryKills } from "../../base/cgroup.js";
import { every } from "../../base/clock.js";
import { messageOf } from "../../base/errors.js";
import { Core } from "../../probe/core.js";
import type { CoreOptions } from "../../probe/core-options.js";
import { RunError } from "../../reader/files/lines.js";
import { complain } from "../output.js";

const KILL_COUNT_MS = 5000;
// A large process takes seconds to die.
const KEPT_KILL_COUNTS = 3;

export interface Exit {
  code: number | null;
  signal: string | null;
}

export interface JobWatch {
  /** Null where nothing can be recorded, as on a full disk. */
  readonly folder: string | null;
  finish(exit: Exit): void;
}

/** Throws a RunError for a folder that the user named wrongly. */
export function watchJob(command: string[], options: CoreOptions, wantedKernels?: true): JobWatch {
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
  return {
    get folder() {
      return core.runFolder;
    },
    finish(exit) {
      stopCounting();
      const [before = null, now] = [kills[0], countMemoryKills()];
      const memoryKills = before === null || now === null ? null : Math.max(0, now - before);
      core.record("exit", { ...exit, memoryKills, wantedKernels });
      core.stop(() => {});
    },
  };
}
