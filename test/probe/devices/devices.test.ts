import { describe, expect, test } from "vitest";
import { onDouble } from "../../support/process.js";

const GiB = 2 ** 30;
const TWO = `cards 2; set 0 used ${GiB}; set 1 total ${8 * GiB}; set 1 used ${2 * GiB}; power 1 140 -5`;
const SECOND = "GPU-22222222-aaaa-bbbb-cccc-0123456789ab";

const read = ({ GpuProfiler, toMetrics, logger, logs, input }) => {
  const summary = new GpuProfiler({ logger, ...input }).stop();
  return { ...summary, metrics: toMetrics(summary), logs };
};

describe.concurrent("choosing a card", () => {
  describe.each(["current", "nvml-only"])("with the %s drivers", (drivers) => {
    test.each([
      ["1", "cuda 1"],
      ["1,0", "cuda 1 0"],
      [SECOND, "cuda 1"],
    ])("CUDA_VISIBLE_DEVICES=%s makes device 0 the second card", async (CUDA_VISIBLE_DEVICES, cuda) => {
      const { gpu } = await onDouble(`${TWO}; ${cuda}`, read, { drivers, env: { CUDA_VISIBLE_DEVICES } });
      expect(gpu.device).toMatchObject({ index: 0, nvmlIndex: 1, totalBytes: 8 * GiB, uuid: SECOND });
      expect(gpu.memoryUsedPeakBytes.value).toBe(2 * GiB);
    });

    test("an empty CUDA_VISIBLE_DEVICES leaves none, and says so", async () => {
      const summary = await onDouble(`${TWO}; cuda`, read, { drivers, env: { CUDA_VISIBLE_DEVICES: "" } });
      expect(summary.gpus).toEqual([]);
      expect(summary.gpuError).toContain("CUDA_VISIBLE_DEVICES is ''");
    });
  });

  test("CUDA's own order wins over NVML's", async () => {
    expect((await onDouble(`${TWO}; cuda 1 0`, read)).gpu.device.uuid).toBe(SECOND);
  });

  test("without CUDA, cards that differ bring a warning that their order is assumed", async () => {
    const { logs } = await onDouble(`${TWO}; name 1 Faster Card`, read, { drivers: "nvml-only" });
    expect(logs).toEqual([expect.stringContaining("CUDA_DEVICE_ORDER=PCI_BUS_ID")]);
  });

  test("a UUID reaches a card that CUDA hides", async () => {
    const { gpu } = await onDouble(`${TWO}; cuda 0`, read, { input: { device: SECOND } });
    expect(gpu.device).toMatchObject({ index: null, nvmlIndex: 1 });
  });

  test("the local rank picks the card where several are visible", async () => {
    const env = { RANK: "5", WORLD_SIZE: "8", LOCAL_RANK: "1" };
    expect((await onDouble(TWO, read, { env })).gpu.device.nvmlIndex).toBe(1);
    expect((await onDouble(`${TWO}; cuda 0`, read, { env })).gpu.device.nvmlIndex).toBe(0);
  });

  test("a device that does not exist is reported with those that do", async () => {
    const { gpuError } = await onDouble(TWO, read, { input: { device: 2 } });
    expect(gpuError).toMatch(new RegExp(`no GPU 2.*0: Test Double GPU.*1: Test Double GPU \\(${SECOND}\\)`));
  });

  test("a card that this user may not open is skipped", async () => {
    const { gpu } = await onDouble(`${TWO}; set 0 forbidden 1`, read, { drivers: "nvml-only" });
    expect(gpu.device).toMatchObject({ index: 0, nvmlIndex: 1 });
  });

  test('"all" gives each card, and the two together', async () => {
    const { metrics } = await onDouble(TWO, read, { input: { device: "all" } });
    expect(metrics).toMatchObject({
      gpu0_mem_used_max_gb: 1,
      gpu1_mem_used_max_gb: 2,
      gpu_mem_used_max_gb: 2,
      gpu_power_mean_w: expect.closeTo(200, 3),
      gpu_uuid: null,
    });
  });

  test.each(["current", "nvml-only"])("a MIG instance gives its memory but no utilization (%s)", async (drivers) => {
    const setup = `mig 0 1 ${10 * GiB}; mig 0 2 ${5 * GiB}; set 2 used ${GiB}; cuda 2`;
    const { gpu, gpuError } = await onDouble(setup, read, { drivers, env: { CUDA_VISIBLE_DEVICES: "MIG-33333333" } });
    expect(gpuError).toBeNull();
    expect(gpu.device).toMatchObject({ mig: true, totalBytes: 5 * GiB });
    expect(gpu.memoryUsedPeakBytes.value).toBe(GiB);
    expect(gpu.utilizationMeanPercent).toMatchObject({
      value: null,
      reason: expect.stringContaining("does not report"),
    });
  });
});
