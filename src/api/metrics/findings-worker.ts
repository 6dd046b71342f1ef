// The thread behind `OpenFindings`, in a watcher or in a job that serves metrics.
import { setTimeout as sleep } from "node:timers/promises";
import { parentPort, workerData } from "node:worker_threads";
import { nowMs } from "../../base/clock.js";
import { native } from "../../probe/addon/load.js";
import { judge } from "../../reader/checks/checks.js";
import { RunModel } from "../../reader/model/run-model.js";

// Judging takes a small part of a core. Reading gets more, since what has to be read grows with the pause.
const [PAUSE_PER_READING, PAUSE_PER_JUDGING] = [40, 300];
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
    const read = nowMs();
    parentPort?.postMessage(judge(model).checks);
    const costMs = PAUSE_PER_READING * (read - before) + PAUSE_PER_JUDGING * (nowMs() - read);
    pauseMs = Math.max(MIN_PAUSE_MS, Math.min(costMs, MAX_PAUSE_SHARE * (nowMs() - startMs)));
  } catch {
    // The run's folder has been deleted, say. Then nothing is known of its findings.
    parentPort?.postMessage([]);
  }
}
