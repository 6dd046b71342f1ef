import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import * as tensorglass from "tensorglass";
import { expect, test } from "vitest";
import { root } from "../../scripts/steps.mjs";
import { manualPages } from "../support/samples.js";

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

const read = (path) => readFileSync(join(root, path), "utf8");

test("the public names are these, and the reference has each", () => {
  expect(Object.keys(tensorglass).sort()).toEqual(NAMES);
  for (const [name, methods] of Object.entries(METHODS)) {
    const own = Object.getOwnPropertyNames(Reflect.get(tensorglass, name).prototype).filter(
      (method) => method !== "constructor",
    );
    expect(own.sort().join(" ")).toBe(methods);
  }
  expect(NAMES.filter((name) => !read("docs/reference.md").includes(name))).toEqual([]);
});

test("the manual's links lead somewhere", () => {
  const links = manualPages.flatMap((page) =>
    [...read(page).matchAll(/\]\((?!https?:|#)([^)#]+)/g)].map(([, target]) => join(dirname(page), target)),
  );
  expect(links.length).toBeGreaterThan(10);
  expect(links.filter((path) => !existsSync(join(root, path)))).toEqual([]);
});
