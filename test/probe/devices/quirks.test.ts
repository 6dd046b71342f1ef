// What real cards and drivers have been seen to do. docs/development.md has the sources.
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { doubleEnv } from "../../doubles/build.mjs";
import { cli, reportOf } from "../../support/cli.js";
import { onDouble, resultOf, scenarioArgs, scratchDir } from "../../support/process.js";

const BUSY = "power 0 400 -5";

const steadySection = ({ GpuProfiler, block, input: seconds }) => {
  const profiler = new GpuProfiler();
  block(300);
  return profiler.measure("load", (section) => {
    block(1000 * seconds);
    return section.end().gpu;
  });
};

describe("an energy counter that loses 10 ms at each read", () => {
  test("gives the card's power under run, where three profilers watch it, and is read at most once a second", async () => {
    const out = scratchDir();
    const job = ({ GpuProfiler, block, loadTf, gpu }) => {
      loadTf();
      const profiler = new GpuProfiler();
      const [start, reads] = [performance.now(), gpu("counterReads 0")];
      profiler.measure("load", () => block(8000));
      const seconds = (performance.now() - start) / 1000;
      return { ...profiler.stop().gpu, seconds, reads: gpu("counterReads 0") - reads };
    };
    const env = doubleEnv(`${BUSY}; quirks 0; share 0 ${join(scratchDir(), "wear")}`);
    const own = resultOf(await cli(["run", "--out", out, "--", process.execPath, ...scenarioArgs(job)], { env }));
    const { gpus, processes } = await reportOf(out);
    const stored = processes.flatMap(({ sections }) => sections).find(({ path }) => path === "load");
    for (const { powerMeanWatts } of [own, gpus[0], stored.gpu]) {
      expect(Math.abs(powerMeanWatts.value / 400 - 1)).toBeLessThan(0.03);
      expect(powerMeanWatts.quality).toBe("measured");
    }
    expect(own.reads).toBeGreaterThanOrEqual(2);
    expect(own.reads).toBeLessThanOrEqual(Math.ceil(own.seconds));
  });

  test("is disputed where another program's polling has slowed it, and power is believed", async () => {
    const gpu = await onDouble(`${BUSY}; set 0 counterGain 0.48`, steadySection, { input: 4 });
    expect(gpu.powerMeanWatts.value).toBeCloseTo(400, -1);
    expect(gpu.energyJoules).toMatchObject({ quality: "estimated", reason: expect.stringContaining("disagree") });
  });

  test("is not disputed where it runs 4% below power, as an undisturbed one does", async () => {
    const gpu = await onDouble(`${BUSY}; set 0 counterGain 0.96`, steadySection, { input: 6 });
    expect(gpu.energyJoules.quality).toBe("measured");
    expect(gpu.powerMeanWatts.value).toBeGreaterThan(378);
    expect(gpu.powerMeanWatts.value).toBeLessThan(402);
  });
});

describe.concurrent("a profiler's calls", () => {
  test.each(["", "set 0 dryAtIdle 1", "fail nvmlDeviceGetTotalEnergyConsumption 3"])(
    "are at most 170 a second, with none too soon and none for instant power (%s)",
    async (setup) => {
      const result = await onDouble(`set 0 strayWithin 0.05; ${setup}`, ({ GpuProfiler, gpu, block }) => {
        const profiler = new GpuProfiler();
        block(300);
        const [start, before] = [performance.now(), gpu("nvmlCalls")];
        for (let i = 0; i < 1000; i++) profiler.measure("step", () => block(2));
        const perSecond = (1000 * (gpu("nvmlCalls") - before)) / (performance.now() - start);
        return { perSecond, strays: gpu("strays 0"), instant: gpu("calls nvmlDeviceGetFieldValues") };
      });
      expect(result).toMatchObject({ strays: 0, instant: 0 });
      expect(result.perSecond).toBeGreaterThan(30);
      expect(result.perSecond).toBeLessThanOrEqual(170);
    },
  );

  test("are never too soon, with three profilers that start at any time", async () => {
    const { strays, gpu } = await onDouble(`${BUSY}; set 0 strayWithin 0.05`, ({ GpuProfiler, gpu, block }) => {
      const profilers = [0, 15, 45].map((ms) => block(ms) && new GpuProfiler());
      block(2500);
      return { gpu: profilers.map((each) => each.stop().gpu), strays: gpu("strays 0") };
    });
    expect(strays).toBe(0);
    for (const { powerMeanWatts } of gpu) expect(powerMeanWatts.value).toBeCloseTo(400, -1.3);
  });

  test("that meet stray errors and zeros, from the first on, leave power right", async () => {
    const setup = `${BUSY}; set 0 strayWithin 0.15; fail nvmlDeviceGetPowerUsage 3 0 1`;
    const { strays, gpu } = await onDouble(setup, ({ GpuProfiler, gpu, block }) => {
      const profiler = new GpuProfiler();
      block(2500);
      return { gpu: profiler.stop().gpu, strays: gpu("strays 0") };
    });
    expect(strays).toBeGreaterThan(3);
    expect(gpu.powerMeanWatts.value).toBeCloseTo(400, -1.3);
    expect(gpu.powerPeakWatts.value).toBe(400);
  });
});

describe.concurrent("a sensor", () => {
  test.each([
    ["nvmlDeviceGetMemoryInfo_v2", "memoryUsedPeakBytes"],
    ["nvmlDeviceGetPowerUsage", "powerPeakWatts"],
    ["nvmlDeviceGetTemperatureV", "temperaturePeakCelsius"],
    ["nvmlDeviceGetSamples", "utilizationMeanPercent"],
    ["nvmlDeviceGetTotalEnergyConsumption", "energyJoules"],
    ["nvmlDeviceGetComputeRunningProcesses_v2", "processMemoryPeakBytes"],
  ])("that has answered is asked again after one refusal of %s", async (call, figure) => {
    const scenario = ({ GpuProfiler, gpu, afterCall, input: call }) => {
      const profiler = new GpuProfiler();
      afterCall(call);
      gpu(`fail ${call} 3 0 1`);
      afterCall(call);
      return profiler.measure("later", (section) => {
        afterCall(call);
        return section.end().gpu;
      });
    };
    const gpu = await onDouble("process 0 self 4096; set 0 used 8192", scenario, { input: call });
    expect(gpu[figure].value).not.toBeNull();
  });

  test("whose buffer runs dry at idle reads 0%", async () => {
    const [busy, idle] = await onDouble("quirks 0; utilization 0 100 -5", ({ GpuProfiler, gpu, block }) => {
      const profiler = new GpuProfiler();
      const utilization = () => {
        const section = profiler.section("span");
        block(1200);
        return section.end().gpu.utilizationMeanPercent.value;
      };
      const busy = utilization();
      gpu("utilization 0 0");
      block(600);
      return [busy, utilization()];
    });
    expect([busy, idle]).toEqual([100, 0]);
  });
});

describe.concurrent("a driver that takes seconds to start", () => {
  test("is said to be starting, and gives its figures once it has", async () => {
    const result = await onDouble("delay nvmlInit_v2 2.5", async ({ GpuProfiler, logger, logs, sleep }) => {
      const profiler = new GpuProfiler({ logger });
      await sleep(400);
      const early = profiler.summary().gpuError;
      while (profiler.summary().gpu.temperaturePeakCelsius.value === null) await sleep(50);
      return { early, logs, late: profiler.stop().gpu };
    });
    expect(result.early).toContain("still starting");
    expect([result.early, ...result.logs].join()).not.toMatch(/Xid|not answering/);
    expect(result.late.temperaturePeakCelsius.value).toBe(40);
  });

  test("is no fault to doctor", async () => {
    const gapsOn = async (setup) => {
      const { checks } = JSON.parse((await cli(["doctor", "--json"], { env: doubleEnv(setup) })).stdout);
      return checks.map(({ name, ok }) => [name, ok]);
    };
    expect(await gapsOn("delay cuInit 1.3; delay nvmlInit_v2 1.3")).toEqual(await gapsOn(""));
  });
});

describe("an idle job uses no CPU", () => {
  const idleFor = ({ GpuProfiler, gpu, block, input: waits }) => {
    const profiler = new GpuProfiler({ sync: waits });
    block(500);
    const section = profiler.section("idle");
    const before = process.cpuUsage();
    for (let i = 0; i < 4; i++) profiler.measure("kernel", () => (waits ? gpu("work 0 0.4") : block(400)));
    const { user, system } = process.cpuUsage(before);
    return { percent: section.end().cpuMeanPercent.value, processSeconds: (user + system) / 1e6 };
  };

  test.each([
    ["while the profiler's wait for the GPU spins", "quirks 0", true],
    [
      "while each NVML call costs 2 ms",
      "burn nvmlDeviceGetMemoryInfo_v2 0.002; burn nvmlDeviceGetSamples 0.002",
      false,
    ],
  ])("%s", async (_, setup, waits) => {
    const { percent, processSeconds } = await onDouble(setup, idleFor, { input: waits });
    expect(processSeconds).toBeGreaterThan(0.06);
    expect(percent).toBeLessThan(2);
  });
});
