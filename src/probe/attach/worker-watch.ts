// What a thread under `tensorglass run` learns of the workers that it starts.
import type { ChildProcess } from "node:child_process";
import type { Worker } from "node:worker_threads";
import { threads } from "../../base/package-files.js";
import { describeError } from "../recording/failure-records.js";
import { recordInActiveRuns } from "../recording/recorders.js";

const PROFILED_CHANNEL = "tensorglass.profiled";

const channels = () => process.getBuiltinModule("node:diagnostics_channel");

export function whenThreadStarts(callback: (worker: Worker) => void): void {
  channels().subscribe("worker_threads", (message) => callback((message as { worker: Worker }).worker));
}

export function whenClusterStarts(callback: () => void): void {
  channels().subscribe("child_process", (message) => {
    const child = (message as { process: ChildProcess }).process;
    child.once("internalMessage", ({ cmd }: { cmd?: string }) => cmd === "NODE_CLUSTER" && callback());
  });
}

/** From a worker. */
export function announceProfiled(): void {
  const channel = new (threads().BroadcastChannel)(PROFILED_CHANNEL);
  channel.postMessage(null);
  channel.close();
}

export function whenWorkerIsProfiled(callback: () => void): void {
  let isListening = false;
  whenThreadStarts(() => {
    if (isListening) return;
    isListening = true;
    const channel = new (threads().BroadcastChannel)(PROFILED_CHANNEL).unref();
    channel.onmessage = () => {
      channel.close();
      callback();
    };
  });
}

/** An error that the job does not listen for ends its thread, and is recorded as that. */
export function recordWorkerErrors(): void {
  let count = 0;
  whenThreadStarts((worker) =>
    worker.on(process.getBuiltinModule("node:events").errorMonitor, (error) => {
      if (worker.listenerCount("error") > 0)
        recordInActiveRuns("workerErrors", { count: ++count, ...describeError(error) });
    }),
  );
}
