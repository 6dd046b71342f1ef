import { expect, test } from "vitest";
import { cli, reportOf } from "../support/cli.js";
import { onDouble, scratchDir } from "../support/process.js";

async function job({ GpuProfiler, toMetrics, serveMetrics, block, input: runDir }) {
  const profiler = new GpuProfiler({ runDir });
  const server = await serveMetrics(profiler, { port: 0 });
  profiler.measure("step", () => block(1200));
  const scraped = await (await fetch(server.url)).text();
  await server.close();
  const summary = profiler.stop();
  return { summary, metrics: toMetrics(summary), totals: profiler.sections()[0], scraped };
}

test("memory utilization is in the summary, the totals, the stored run, toMetrics and Prometheus", async () => {
  const runDir = scratchDir();
  const live = await onDouble("utilization 0 90 -5; memoryUtilization 0 35 -5", job, { input: runDir });
  const [stored] = (await reportOf(runDir)).processes[0].sections;
  for (const { gpu } of [live.summary, live.totals, stored]) {
    expect(gpu.memoryUtilizationMeanPercent).toEqual({ value: 35, quality: "measured", reason: null });
    expect(gpu.utilizationMeanPercent.value).toBe(90);
  }
  expect(live.metrics.gpu_mem_util_mean).toBe(35);
  expect(live.scraped).toMatch(/^tensorglass_gpu_memory_utilization_ratio\{uuid="GPU-.*"\} 0\.35$/m);
  const csv = (await cli(["export", runDir, "--format", "csv", "--table", "samples"])).stdout.split("\r\n");
  const [names, , values] = csv.map((line) => line.split(","));
  expect(values[names.indexOf("gpu0_memory_utilization_percent")]).toBe("35");
});

test("a driver that gives only the buffer has no memory utilization, and says why", async () => {
  const setup = "utilization 0 90 -5; fail nvmlDeviceGetUtilizationRates 3";
  const { summary, metrics, scraped } = await onDouble(setup, job, { input: scratchDir() });
  expect(summary.gpu.memoryUtilizationMeanPercent).toMatchObject({
    value: null,
    reason: expect.stringContaining("Rates"),
  });
  expect(metrics).toMatchObject({ gpu_mem_util_mean: null, gpu_util_mean: 90 });
  expect(scraped).not.toContain("memory_utilization");
});
