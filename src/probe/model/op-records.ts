import type { RecordedFallback } from "../../format/records.js";
import type { ProfiledRuns } from "../adapters/onnx-profiles.js";
import { isRecording, recordInActiveRuns } from "../recording/recorders.js";
import type { OnnxProfile } from "./onnx-ops.js";
import type { OpRecorder } from "./op-recorder.js";

const MAX_FALLBACK_NODES = 10;
/** The slowest are kept, so that one large model leaves room in the report for the next. */
const MAX_NODE_ROWS = 1000;

/** To every run that is being recorded, since `profileOps` belongs to no profiler. */
export function recordOps(path: string, recorder: OpRecorder): void {
  if (!isRecording()) return;
  const { timing, byKernel, byLayer, wallSeconds, transfers } = recorder.result();
  recordInActiveRuns("ops", { path, timing, rows: [...byKernel, ...byLayer], wallSeconds, transfers });
}

function fallbackRecordOf(
  model: string,
  runs: number,
  { cpuFallback, ops }: OnnxProfile,
): RecordedFallback | undefined {
  if (!cpuFallback) return undefined;
  const { nodes } = cpuFallback;
  const nodeSeconds = nodes.reduce((total, { seconds }) => total + seconds, 0);
  const totals = { model, runs, wallSeconds: ops.wallSeconds, nodeCount: nodes.length, nodeSeconds };
  return { ...cpuFallback, ...totals, nodes: nodes.slice(0, MAX_FALLBACK_NODES) };
}

export function recordOnnxOps(path: string, model: string, { runs, isWarm }: ProfiledRuns, profile: OnnxProfile): void {
  const { byKernel, byLayer, timing, timingReason, wallSeconds } = profile.ops;
  const rows = [...byKernel, ...byLayer.slice(0, MAX_NODE_ROWS)];
  recordInActiveRuns("ops", {
    path,
    timing: timing === "host" && timingReason ? "launch" : timing,
    rows: isWarm ? rows : rows.map((row) => ({ ...row, phase: "warm-up" })),
    wallSeconds,
    parameters: profile.params ?? undefined,
    fallback: fallbackRecordOf(model, runs.length, profile),
  });
  const uncounted = profile.uncounted.map(({ kernel }) => kernel).join(", ");
  const notes = [uncounted && `No FLOPs are counted for ${uncounted}.`, timingReason, profile.paramsReason];
  for (const note of notes) if (note) recordInActiveRuns("note", { message: `Ops of ${path}: ${note}` });
}
