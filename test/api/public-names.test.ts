import * as tensorglass from "tensorglass";
import { expect, test } from "vitest";
import { textOf } from "../support/samples.js";

// A released name is a promise: add to these lists, and never take from them.
const NAMES = `GpuProfiler GpuStatsHook LogMemoryByEpochHook LogMetricByEpochHook LogMetricByStepHook
  LogTimingByEpochHook ProfilingUnavailable TensorBoardHook TrainingMonitor assertNoLeaks captureGradients checkFinite
  computeMetrics countFlops countParameters defaultHooks efficiency fitCallback healthStats joinCluster mergeHealthStats
  nanGuard profileOnnx profileOps registerFlopFormula serveMetrics summarizeModel toMetrics toTable writeReport`.split(
  /\s+/,
);

const METHODS = {
  GpuProfiler:
    "census generations growth hotspots kernels leaks logMetrics measure resetPeaks runDir section sections stop summary table timeline vramDelta vramSnapshot",
  TrainingMonitor: "epoch state step stop testing timer training",
};

test("the public names are these, and the reference has each", () => {
  expect(Object.keys(tensorglass).sort()).toEqual(NAMES);
  for (const [name, methods] of Object.entries(METHODS)) {
    const own = Object.getOwnPropertyNames(Reflect.get(tensorglass, name).prototype).filter(
      (method) => method !== "constructor",
    );
    expect(own.sort().join(" ")).toBe(methods);
  }
  expect(NAMES.filter((name) => !textOf("docs/reference/api.md").includes(name))).toEqual([]);
});
