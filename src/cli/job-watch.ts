// Samples the GPUs and this process's descendants, and records them as a run.
import { messageOf } from "../base/errors.js";
import { GpuProfiler } from "../profiler/gpu-profiler.js";
import { internalsOf, LAUNCHES } from "../profiler/internals.js";
import type { ProfilerOptions } from "../profiler/options.js";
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
  // The summary says it when there is no GPU.
  const warn = (message: string) => message.includes("No GPU figures") || complain(message);
  const options = { device: "all", intervalMs, runDir, logger: { info() {}, warn, error: warn }, [LAUNCHES]: command };
  let profiler: GpuProfiler;
  try {
    profiler = new GpuProfiler(options as ProfilerOptions);
  } catch (error) {
    throw new RunError(messageOf(error));
  }
  return {
    folder: profiler.runDir,
    finish(exit) {
      internalsOf(profiler).recording?.file.write("exit", exit);
      profiler.stop();
    },
  };
}
