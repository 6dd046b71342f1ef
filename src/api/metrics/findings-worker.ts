// The thread behind `OpenFindings`, in a watcher or in a job that serves metrics.
import { setTimeout as sleep } from "node:timers/promises";
import { parentPort, workerData } from "node:worker_threads";
import { nowMs } from "../../base/clock.js";
import { native } from "../../probe/addon/load.js";
import { judge } from "../../reader/checks/checks.js";
import { RunModel } from "../../reader/model/run-model.js";

// The pause is longer for a run that is costly to read. Each round also costs V8 a full collection.
const [USUAL_PAUSE_MS, PAUSE_PER_COST] = [60_000, 40];
// A young run is judged more often than that, since its first findings are the most wanted.
const [MIN_PAUSE_MS, MAX_PAUSE_SHARE] = [2000, 0.5];

native().addon?.countAsProfilerThread();
const startMs = nowMs();
let model: RunModel | undefined;
for (let pauseMs = MIN_PAUSE_MS; ; ) {
  await sleep(pauseMs);
  try {
    const before = nowMs();
    model?.update();
    model ??= new RunModel(workerData as string);
    parentPort?.postMessage(judge(model).checks);
    const wantedMs = Math.max(USUAL_PAUSE_MS, PAUSE_PER_COST * (nowMs() - before));
    pauseMs = Math.max(MIN_PAUSE_MS, Math.min(wantedMs, MAX_PAUSE_SHARE * (nowMs() - startMs)));
  } catch {
    // The run's folder has been deleted, say. Then nothing is known of its findings.
    parentPort?.postMessage([]);
  }
}
