import { existsSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { inProcess, onDouble } from "../../support/process.js";

const GiB = 2 ** 30;

const withoutGpu = ({ GpuProfiler, ProfilingUnavailable, toMetrics, loadTf, logger, logs }) => {
  const profiler = new GpuProfiler({ logger });
  loadTf().zeros([2 ** 18]);
  const metrics = toMetrics(profiler.stop());
  try {
    new GpuProfiler({ required: true });
  } catch (error) {
    return { metrics, logs, thrown: error instanceof ProfilingUnavailable && error.message };
  }
};

function expectNoGpu({ metrics, logs, thrown }, cause) {
  const { gpu_profiling_error: error, ...rest } = metrics;
  expect(error).toMatch(cause);
  expect(thrown).toBe(error);
  expect(logs).toEqual([expect.stringContaining(error)]);
  expect(Object.entries(rest).filter(([key, value]) => key.startsWith("gpu_") && value !== null)).toEqual([]);
  expect(rest.tensor_mem_peak_gb).toBe(1 / 1024);
  for (const key of ["duration_s", "cpu_mem_gb", "sample_count"]) expect(rest[key]).toBeGreaterThan(0);
}

describe.concurrent("with no GPU, its keys are null, the rest work, and `required` throws", () => {
  test.skipIf(existsSync("/proc/driver/nvidia"))("no driver", async () => {
    expectNoGpu(await inProcess(withoutGpu), /No NVIDIA driver.*Install one/);
  });

  test.each([
    ["cards 0", /No NVIDIA GPU was found/],
    ["fail nvmlInit_v2 9", /not loaded.*nvidia-smi/],
    ["fail nvmlInit_v2 17", /container.*--gpus/],
    ["fail nvmlInit_v2 18", /mismatched versions.*Reboot/],
  ])("%s", async (setup, cause) => expectNoGpu(await onDouble(setup, withoutGpu), cause));
});

const briefRun = ({ GpuProfiler, gpu, afterCall, input }) => {
  const profiler = new GpuProfiler();
  afterCall("nvmlDeviceGetClockInfo");
  afterCall("nvmlDeviceGetClockInfo");
  return { ...profiler.stop(), calls: input && gpu(`calls ${input}`) };
};

// The double's card is older than Hopper, and so never has figures of activity.
const missing = (gpu) =>
  Object.keys(gpu).filter((key) => gpu[key]?.quality === "unavailable" && !key.includes("Activity"));
const BUSY = `process 0 self ${GiB}; allocate 0 ${3 * GiB}`;

describe.concurrent("one sensor's fault", () => {
  test.each([
    [
      "nvmlDeviceGetUtilizationRates",
      3,
      ["utilizationMeanPercent", "utilizationMinPercent", "utilizationMaxPercent", "memoryUtilizationMeanPercent"],
    ],
    ["nvmlDeviceGetTemperatureV", 3, ["temperaturePeakCelsius"]],
    ["nvmlDeviceGetComputeRunningProcesses_v2", 4, ["processMemoryPeakBytes"]],
  ])("in %s nulls only its own figures, and it is not asked again", async (call, code, figures) => {
    const setup = `${BUSY}; fail nvmlDeviceGetSamples 3; fail ${call} ${code}`;
    const { gpu, gpuError, calls } = await onDouble(setup, briefRun, { input: call });
    expect(missing(gpu)).toEqual(figures);
    expect(gpu[figures[0]].reason).toContain(`${call} returned ${code}`);
    expect([gpuError, calls]).toEqual([null, 1]);
  });

  test("that withholds the process's memory, as on WSL, leaves the card's", async () => {
    const { gpu } = await onDouble(`process 0 self 18446744073709551615; set 0 used ${3 * GiB}`, briefRun);
    expect(gpu.processMemoryPeakBytes).toMatchObject({ value: null, reason: expect.stringContaining("WSL") });
    expect(gpu.memoryUsedPeakBytes.value).toBe(3 * GiB);
  });

  test("that lists only other processes, as in a container, gives null and not 0", async () => {
    const { gpu } = await onDouble(`process 0 4000000 ${GiB}`, briefRun);
    expect(gpu.processMemoryPeakBytes).toMatchObject({ value: null, reason: expect.stringContaining("container") });
  });

  test("that wants a longer process list gets one", async () => {
    const crowd = Array.from({ length: 80 }, (_, i) => `process 0 ${4_000_000 + i} 1`).join(";");
    expect((await onDouble(`${crowd}; ${BUSY}`, briefRun)).gpu.processMemoryPeakBytes.value).toBe(GiB);
  });

  test("that gives an impossible value has it dropped", async () => {
    const { gpu } = await onDouble("set 0 temperature 65535; utilization 0 250 -5", briefRun);
    expect(gpu.temperaturePeakCelsius).toMatchObject({ value: null, reason: expect.stringContaining("no card could") });
    expect(gpu.utilizationMaxPercent.value).toBeNull();
  });

  test("that passes is forgotten", async () => {
    const { gpu, gpuError } = await onDouble(`${BUSY}; fail nvmlDeviceGetMemoryInfo_v2 999 3 3`, briefRun);
    expect([missing(gpu), gpuError]).toEqual([[], null]);
  });
});

describe.concurrent("a lost GPU", () => {
  test("at sample 4 keeps 3 samples, warns once, and reads null afterwards", async () => {
    // One more call than samples is made for the card's size, when the driver opens.
    const setup = `set 0 used ${GiB}; fail nvmlDeviceGetMemoryInfo_v2 15 4`;
    const { run, later, logs } = await onDouble(setup, ({ GpuProfiler, toMetrics, logger, logs, until }) => {
      const profiler = new GpuProfiler({ logger, intervalMs: 50 });
      until(() => profiler.summary().gpuError);
      return { later: profiler.section("later").end(), run: toMetrics(profiler.stop()), logs };
    });
    expect(run).toMatchObject({ sample_count: 3, gpu_mem_used_max_gb: 1 });
    expect(run.gpu_profiling_error).toMatch(/was lost.*fallen off the bus/);
    expect(logs).toEqual([expect.stringMatching(/^warn: .*was lost/)]);
    expect(missing(later.gpu)).toHaveLength(16);
    expect(later.hostMemoryPeakBytes.value).toBeGreaterThan(0);
  });
});

describe.concurrent("a call that never returns", () => {
  const hungRun = ({ GpuProfiler, logger, until }) => {
    const profiler = new GpuProfiler({ logger });
    until(() => profiler.section("step").end().gpuError);
    const section = profiler.section("later");
    until(() => section.summary().hostMemoryPeakBytes.quality === "measured");
    return { section: section.end(), run: profiler.stop() };
  };

  test.each([
    ["nvmlInit_v2", 0],
    ["cuInit", 0],
    ["nvmlDeviceGetMemoryInfo_v2", 5],
    ["nvmlDeviceGetComputeRunningProcesses_v2", 0],
    ["cuMemPoolGetAttribute", 0],
    ["cuMemPoolSetAttribute", 0],
  ])("(%s) is named, and holds up neither sections, host sampling, stop nor exit", async (call, after) => {
    const { run } = await onDouble(`delay ${call} 1000 ${after}`, hungRun);
    expect(run.gpuError).toContain(`${call} has not returned`);
  });

  test("leaves a gap, and not a stale value labelled measured", async () => {
    const { section, run } = await onDouble("delay nvmlDeviceGetMemoryInfo_v2 1000 5", hungRun);
    expect(section.gpu.memoryUsedPeakBytes.value).toBeNull();
    expect(run.gpu.memoryUsedMeanBytes).toMatchObject({
      quality: "estimated",
      reason: expect.stringContaining("part"),
    });
  });
});

test("a driver that opens late joins the run that has begun", async () => {
  const { early, run } = await onDouble(`delay nvmlInit_v2 2; set 0 used ${GiB}`, ({ GpuProfiler, logger, until }) => {
    const profiler = new GpuProfiler({ logger });
    const early = profiler.section("early").end();
    until(() => profiler.section("step").end().gpu.memoryUsedPeakBytes.value);
    return { early, run: profiler.stop() };
  });
  expect(early.gpuError).toContain("nvmlInit_v2");
  expect(run.gpuError).toBeNull();
  expect(run.gpu.memoryUsedPeakBytes).toMatchObject({ value: GiB, quality: "estimated" });
});
