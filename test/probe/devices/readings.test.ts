import { describe, expect, test } from "vitest";
import { onDouble } from "../../support/process.js";

const [MiB, GiB] = [2 ** 20, 2 ** 30];
const STEADY = `utilization 0 70 -5; power 0 250 -5; set 0 used ${3 * GiB}; set 0 temperature 61; set 0 throttle 36; process 0 self ${2 * GiB}`;

const steadyRun = ({ GpuProfiler, toMetrics, block }) => {
  const profiler = new GpuProfiler({ required: true });
  block(300);
  const short = profiler.section("short").end();
  block(1700);
  const summary = profiler.stop();
  return { summary, short, metrics: toMetrics(summary), table: profiler.table(), timeline: profiler.timeline() };
};

describe.concurrent("a steady card", () => {
  test("gives each sensor's value in the documented keys and units", async () => {
    const { metrics, summary, short, table, timeline } = await onDouble(STEADY, steadyRun);
    expect(metrics).toMatchObject({
      gpu_index: 0,
      gpu_name: "Test Double GPU",
      gpu_uuid: "GPU-11111111-aaaa-bbbb-cccc-0123456789ab",
      gpu_util_mean: 70,
      gpu_util_min: 70,
      gpu_util_max: 70,
      gpu_mem_used_mean_gb: 3,
      gpu_mem_used_max_gb: 3,
      gpu_mem_process_peak_gb: 2,
      gpu_mem_allocated_peak_gb: null,
      gpu_mem_reserved_peak_gb: 2,
      gpu_power_max_w: 250,
      gpu_temperature_max_c: 61,
      gpu_sm_clock_mean_mhz: 1410,
      gpu_mem_clock_mean_mhz: 1215,
      gpu_throttle_reasons: "powerCap,softwareThermal",
      tensor_mem_peak_gb: null,
      gpu_profiling_error: null,
    });
    expect(metrics.gpu_energy_j / metrics.duration_s / 250).toBeCloseTo(1, 0.7);
    expect(summary.gpu.utilizationMeanPercent.quality).toBe("measured");
    expect(summary.gpu.reservedPeakBytes.quality).toBe("estimated");
    expect(summary.gpu.allocatedPeakBytes.reason).toContain("memory pool is not in use");
    expect(short.gpu.utilizationMeanPercent).toMatchObject({ value: 70, quality: "estimated" });
    expect(short.gpu.energyJoules.quality).toBe("estimated");
    expect(table).toMatch(/n\/a .* ~70% +~[\d.]+ m?J\n~ +estimated/);
    expect(timeline[2].gpus).toEqual([
      {
        utilizationPercent: 70,
        memoryUsedBytes: 3 * GiB,
        allocatedBytes: null,
        powerWatts: 250,
        temperatureCelsius: 61,
      },
    ]);
  });

  test("is read through the older calls on an older driver", async () => {
    const { metrics, summary } = await onDouble(STEADY, steadyRun, { drivers: "old" });
    expect(metrics).toMatchObject({
      gpu_mem_used_max_gb: 3.25, // the first version counts the driver's own 256 MiB
      gpu_power_max_w: 250,
      gpu_temperature_max_c: 61,
      gpu_throttle_reasons: "powerCap,softwareThermal",
      gpu_profiling_error: null,
    });
    expect(summary.gpu.allocatedPeakBytes.reason).toContain("no cuDeviceGetDefaultMemPool");
  });

  test.each([
    ["buffered", ""],
    ["polled", "fail nvmlDeviceGetSamples 3"],
  ])("with no energy counter has its %s power integrated, as an estimate", async (_, more) => {
    const { summary } = await onDouble(`${STEADY}; fail nvmlDeviceGetTotalEnergyConsumption 3; ${more}`, steadyRun);
    expect(summary.gpu.energyJoules).toMatchObject({ quality: "estimated", reason: expect.stringContaining("power") });
    expect(summary.gpu.energyJoules.value / summary.durationSeconds.value).toBeCloseTo(250, 0);
  });
});

describe.concurrent("sections on a card", () => {
  test("have utilization weighted by time, with the sensor's lag taken out", async () => {
    const { gpu, expected } = await onDouble("utilization 0 20 -5", ({ GpuProfiler, gpu, block }) => {
      const section = new GpuProfiler().section("two phases");
      const start = performance.now();
      block(1500);
      gpu("utilization 0 100");
      const change = performance.now();
      block(900);
      const end = performance.now();
      return { gpu: section.end().gpu, expected: (20 * (change - start) + 100 * (end - change)) / (end - start) };
    });
    expect(gpu.utilizationMeanPercent.value).toBeCloseTo(expected, -0.5); // polling alone is 6 points low
    expect([gpu.utilizationMinPercent.value, gpu.utilizationMaxPercent.value]).toEqual([20, 100]);
  });

  test("each get their own spike of memory, and the quiet ones between get none", async () => {
    const peaks = await onDouble("", ({ GpuProfiler, gpu, afterCall, GiB }) => {
      const profiler = new GpuProfiler();
      const spike = (bytes) => {
        const section = profiler.section("any");
        gpu(`set 0 used ${bytes}`);
        afterCall("nvmlDeviceGetMemoryInfo_v2");
        gpu("set 0 used 0");
        return section.end().gpu.memoryUsedPeakBytes.value / GiB;
      };
      return [9, 0, 5, 3, 0, 7].map((size) => spike(size * GiB));
    });
    expect(peaks).toEqual([9, 0, 5, 3, 0, 7]);
  });

  test("have energies that add up to that of the section around them", async () => {
    const { early, whole, sum } = await onDouble("", ({ GpuProfiler, gpu, block }) => {
      const profiler = new GpuProfiler();
      const outer = profiler.section("all");
      const early = Array.from({ length: 60 }, (_, i) => {
        const section = profiler.section("part");
        gpu(`power 0 ${i % 20 < 10 ? 400 : 80}`);
        block(20);
        return section.end().gpu.energyJoules;
      });
      outer.end();
      const [whole, sum] = profiler.sections().map(({ gpu }) => gpu.energyJoules.value);
      return { early, whole, sum };
    });
    for (const each of early)
      expect(each).toMatchObject({ quality: "estimated", value: expect.toSatisfy((joules) => joules > 0) });
    expect(sum).toBeLessThanOrEqual(whole);
    expect(sum).toBeGreaterThan(0.9 * whole); // the rest lies between the sections
  });

  test("keep the fast sensors going while slow ones take their time", async () => {
    const setup = "delay nvmlDeviceGetComputeRunningProcesses_v2 1000; delay nvmlDeviceGetTotalEnergyConsumption 0.05";
    const calls = await onDouble(setup, ({ GpuProfiler, gpu, until }) => {
      new GpuProfiler({ intervalMs: 2 });
      until(() => gpu("calls nvmlDeviceGetMemoryInfo_v2") > 300);
      return gpu("calls nvmlDeviceGetTotalEnergyConsumption");
    });
    expect(calls).toBeLessThan(20);
  });
});

describe.concurrent("the memory pool", () => {
  test("gives nested profilers and sections each their own exact peak", async () => {
    const peaks = await onDouble("", ({ GpuProfiler, gpu, MiB }) => {
      const spike = (mebibytes) => gpu(`allocate 0 ${mebibytes * MiB}; allocate 0 ${-mebibytes * MiB}`);
      spike(500);
      const outer = new GpuProfiler();
      const section = outer.section("outer");
      spike(8);
      const inner = new GpuProfiler();
      const child = outer.section("inner");
      spike(2);
      return [inner.stop(), child.end(), section.end(), outer.stop()].map((each) => each.gpu.allocatedPeakBytes);
    });
    expect(peaks).toEqual([2, 2, 8, 8].map((size) => ({ value: size * MiB, quality: "measured", reason: null })));
  });

  test("has its peak for the run started afresh by resetPeaks, but not that of an open section", async () => {
    const { run, section } = await onDouble("", ({ GpuProfiler, gpu, MiB }) => {
      const profiler = new GpuProfiler();
      const section = profiler.section("open");
      gpu(`allocate 0 ${40 * MiB}; allocate 0 ${-37 * MiB}`);
      profiler.resetPeaks();
      return { section: section.end().gpu, run: profiler.stop().gpu };
    });
    expect([section.allocatedPeakBytes.value, run.allocatedPeakBytes.value]).toEqual([40 * MiB, 3 * MiB]);
    expect(run.reservedPeakBytes.value).toBe(64 * MiB);
  });

  test("is stood in for by live tensors, as an estimate, only when tfjs runs on the GPU", async () => {
    const [onCpu, onGpu] = await onDouble("", ({ GpuProfiler, loadTf }) => {
      const tf = loadTf();
      const profiler = new GpuProfiler();
      return [false, true].map((isUsingGpuDevice) => {
        Object.assign(tf.backend(), { isUsingGpuDevice });
        const section = profiler.section("step");
        tf.zeros([256]).dispose();
        return section.end().gpu.allocatedPeakBytes;
      });
    });
    expect(onCpu.value).toBeNull();
    expect(onGpu).toMatchObject({ value: 1024, quality: "estimated" });
  });
});

describe.concurrent("sync", () => {
  test("makes a section last until its kernels finish, and is off unless tfjs runs on the GPU", async () => {
    const result = await onDouble("", ({ GpuProfiler, gpu, loadTf }) => {
      const timed = (options) => {
        const section = new GpuProfiler({ syncTimeoutMs: 20_000, ...options }).section("launch");
        gpu("work 0 0.2");
        return section.end().durationSeconds;
      };
      timed({});
      const callsByDefault = gpu("calls cuCtxSynchronize");
      const asked = timed({ sync: true });
      loadTf().backend().isUsingGpuDevice = true;
      return { callsByDefault, asked, onGpu: timed({}), retains: gpu("get 0 retains") };
    });
    expect(result).toMatchObject({ callsByDefault: 0, retains: 0, asked: { quality: "measured" } });
    expect(result.asked.value).toBeGreaterThanOrEqual(0.2);
    expect(result.onGpu.value).toBeGreaterThanOrEqual(0.2);
  });

  test("creates no context", async () => {
    const result = await onDouble("", ({ GpuProfiler, gpu }) => {
      new GpuProfiler({ sync: true }).section("idle").end();
      return [gpu("calls cuDevicePrimaryCtxGetState"), gpu("contextsCreated")];
    });
    expect(result).toEqual([2, 0]);
  });

  test.each([
    ["hangs", "delay cuCtxSynchronize 1000"],
    ["fails during a graph capture", "fail cuCtxSynchronize 900"],
  ])("that %s makes the duration an estimate", async (_, fault) => {
    const duration = await onDouble(`set 0 context 1; ${fault}`, ({ GpuProfiler }) => {
      const profiler = new GpuProfiler({ sync: true });
      for (let i = 0; i < 500; i++) profiler.section("step").end();
      profiler.stop();
      return profiler.sections()[0].totalSeconds;
    });
    expect(duration).toMatchObject({ quality: "estimated", reason: expect.stringContaining("syncTimeoutMs") });
  });
});

test("what the driver had buffered before the profiler began is in none of its figures", async () => {
  const rows = await onDouble("utilization 0 10 -9; utilization 0 75 -2", ({ GpuProfiler, until }) => {
    const profiler = new GpuProfiler();
    until(() => profiler.timeline().length > 1);
    return profiler.timeline().map((row) => row.gpus[0].utilizationPercent);
  });
  for (const percent of rows) expect(percent).toBeCloseTo(75, 6);
});
