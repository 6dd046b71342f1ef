// Each operation that a model's runs launch, with its time, for a runtime that says when its nodes ran.

import type { LaunchTrace } from "../adapters/onnx-profiles.js";
import { native } from "../addon/load.js";
import { openKernelAccount } from "../devices/cupti.js";
import { DRAIN_SECONDS, tracesKernels } from "./kernel-watch.js";

const BETWEEN_RUNS = 0;
const OF_KERNELS = 0;

/** Null unless a profiler of this thread traces all kernels. */
export function startLaunchTrace(): LaunchTrace | null {
  const [account, { addon }] = [tracesKernels() && openKernelAccount(), native()];
  if (typeof account !== "object" || !addon) return null;
  const inRuns = account.addNode(BETWEEN_RUNS);
  const runs: { start: number; end: number }[] = [];
  let start = 0;
  let isFinished = false;
  return {
    beforeRun() {
      account.cut(BETWEEN_RUNS, inRuns, true);
      start = addon.now();
    },
    afterRun() {
      runs.push({ start, end: addon.now() });
      account.cut(inRuns, BETWEEN_RUNS, false);
    },
    finish() {
      if (isFinished) return null;
      isFinished = true;
      const isDrained = account.drain(DRAIN_SECONDS, false);
      account.close();
      const operations = account
        .takeDetail()
        .map(({ launch, seconds, kind }) => ({ launch, seconds, isKernel: kind === OF_KERNELS }));
      const { nodes, dropped, lostBuffers, fault } = account.report();
      const kernelCount = operations.filter(({ isKernel }) => isKernel).length;
      const isWhole =
        isDrained && !fault && dropped + lostBuffers === 0 && kernelCount === nodes[inRuns]?.byKind[OF_KERNELS]?.count;
      return isWhole && kernelCount > 0 ? { runs, operations } : null;
    },
  };
}
