import { isRecording, recordInActiveRuns } from "../core/recorders.js";
import type { OpRecorder } from "./ops.js";

/** To every run that is being recorded, since `profileOps` belongs to no profiler. */
export function recordOps(path: string, recorder: OpRecorder): void {
  if (!isRecording()) return;
  const { timing, byKernel, byLayer, wallSeconds, transfers } = recorder.result();
  recordInActiveRuns("ops", { path, timing, rows: [...byKernel, ...byLayer], wallSeconds, transfers });
}
