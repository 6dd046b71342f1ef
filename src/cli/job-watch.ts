// Samples the GPUs and this process's descendants, and records them as a run.
import { messageOf } from "../base/errors.js";
import { Core } from "../core/core.js";
import { RunError } from "../run/lines.js";
import { complain } from "./output.js";

export interface Exit {
  code: number | null;
  signal: string | null;
}

export interface JobWatch {
  /** Null where nothing can be recorded, as on a full disk. */
  folder: string | null;
  finish(exit: Exit): void;
}

/** Throws a RunError for a folder that the user named wrongly. */
export function watchJob(command: string[], runDir: string, intervalMs: number): JobWatch {
  const logger = { info() {}, warn: complain, error: complain };
  let core: Core;
  try {
    core = new Core({ device: "all", intervalMs, runDir, logger }, { kind: "launcher", command });
  } catch (error) {
    throw new RunError(messageOf(error));
  }
  return {
    folder: core.runFolder,
    finish(exit) {
      core.record("exit", exit);
      core.stop(() => {});
    },
  };
}
