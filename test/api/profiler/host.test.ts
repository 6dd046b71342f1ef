import { describe, expect, test } from "vitest";
import { doubleEnv } from "../../doubles/build.mjs";
import { inProcess, runNode, scenarioArgs } from "../../support/process.js";

const MiB = 2 ** 20;

describe("host figures", () => {
  test("memory includes a grandchild, while the event loop is blocked", async () => {
    const { grown, own } = await inProcess(async ({ GpuProfiler, logger, require, until, MiB }) => {
      const grandchild = `const held = Buffer.alloc(300 * 2 ** 20, 1); console.log(); process.stdin.on("end", () => held).resume()`;
      const child = require("node:child_process").spawn("sh", [
        "-c",
        `"$0" -e "$1"; true`,
        process.execPath,
        grandchild,
      ]);
      await new Promise((resolve) => child.stdout.once("data", resolve));
      const profiler = new GpuProfiler({ logger });
      const grown = () => profiler.summary().hostMemoryPeakBytes.value - process.memoryUsage.rss();
      until(() => grown() > 100 * MiB);
      child.stdin.end();
      return { grown: grown(), own: process.memoryUsage.rss() };
    });
    expect(own).toBeLessThan(200 * MiB);
    expect(grown).toBeGreaterThan(300 * MiB);
    expect(grown).toBeLessThan(400 * MiB);
  });

  test("the peak of a section that is too short for samples keeps up with growing memory", async () => {
    const { peak, resident } = await inProcess(({ GpuProfiler, logger, block, MiB }) => {
      const profiler = new GpuProfiler({ logger });
      const kept = [];
      profiler.measure("short", () => block(100));
      for (let step = 0; step < 20; step++) {
        kept.push(Buffer.alloc(10 * MiB, 1));
        block(50);
        profiler.measure("short", () => {});
      }
      return { peak: profiler.sections()[0].hostMemoryPeakBytes, resident: kept && process.memoryUsage.rss() };
    });
    expect(resident).toBeGreaterThan(200 * MiB);
    expect(peak.value / resident).toBeGreaterThan(0.85);
  });

  test("a spike that is freed just before a short section stays out of its peak", async () => {
    const peaks = await inProcess(({ GpuProfiler, logger, block, MiB }) => {
      const profiler = new GpuProfiler({ logger });
      profiler.measure("short", () => block(100));
      for (let step = 0; step < 5; step++) {
        const memory = new ArrayBuffer(0, { maxByteLength: 200 * MiB });
        profiler.measure("spike", () => {
          memory.resize(200 * MiB);
          new Uint8Array(memory).fill(1);
          block(120);
          memory.resize(0);
        });
        profiler.measure("short", () => {});
      }
      return profiler.sections().map(({ hostMemoryPeakBytes }) => hostMemoryPeakBytes.value);
    });
    expect(peaks[1] - peaks[0]).toBeGreaterThan(150 * MiB);
  });

  test("a spike between two samples is the peak of its section and of the run, as the kernel counted it", async () => {
    const { spike, after, run, kernel } = await inProcess(({ GpuProfiler, logger, block, require, MiB }) => {
      const profiler = new GpuProfiler({ logger, intervalMs: 60_000 });
      const memory = new ArrayBuffer(0, { maxByteLength: 600 * MiB });
      block(50);
      profiler.measure("spike", () => {
        memory.resize(600 * MiB);
        new Uint8Array(memory).fill(1);
        memory.resize(0);
      });
      profiler.measure("after", () => block(50));
      const [spike, after] = profiler.sections().map(({ hostMemoryPeakBytes }) => hostMemoryPeakBytes);
      const status = require("node:fs").readFileSync("/proc/self/status", "utf8");
      return {
        spike,
        after,
        run: profiler.stop().hostMemoryPeakBytes,
        kernel: 1024 * /VmHWM:\s*(\d+)/.exec(status)[1],
      };
    });
    expect(kernel).toBeGreaterThan(600 * MiB);
    expect(spike.quality).toBe("measured");
    expect(spike.value / kernel).toBeCloseTo(1, 2);
    expect(run.value / kernel).toBeCloseTo(1, 2);
    expect(after.value).toBeLessThan(200 * MiB);
  });

  test("CPU agrees with the kernel's own account", async () => {
    const { figure, expected } = await inProcess(({ GpuProfiler, logger, block }) => {
      const profiler = new GpuProfiler({ logger });
      block(200);
      const before = process.cpuUsage();
      const section = profiler.section("half busy");
      block(400);
      for (const end = performance.now() + 800; performance.now() < end; );
      block(400);
      const { cpuMeanPercent, durationSeconds } = section.end();
      const { user, system } = process.cpuUsage(before);
      return { figure: cpuMeanPercent, expected: (user + system) / 1e4 / durationSeconds.value };
    });
    expect(figure.quality).toBe("measured");
    expect(Math.abs(figure.value - expected)).toBeLessThan(3);
  });
});

describe("the process", () => {
  const run = (body, setup = "") => runNode(scenarioArgs(body), { env: doubleEnv(setup) });

  test("exits by itself with code 0 when the profiler is never stopped", async () => {
    const result = await run(({ GpuProfiler }) => {
      new GpuProfiler({ intervalMs: 1, sync: true }).section("open");
    });
    expect(result).toMatchObject({ code: 0, stderr: "" });
  });

  test("exits with code 1 and its own error when it throws", async () => {
    const result = await run(({ GpuProfiler }) => {
      new GpuProfiler().section("open");
      throw new Error("the job's own");
    });
    expect(result.code).toBe(1);
    expect(result.stderr).toContain("Error: the job's own");
  });

  test("is untouched by importing the package", async () => {
    const source = `
      import { readFileSync } from "node:fs";
      await import("node:os");
      const state = () => JSON.stringify([Reflect.ownKeys(globalThis).map(String), process.eventNames()]);
      const before = state();
      await import("tensorglass");
      console.log(before === state(), /tensorglass.node|libcuda|nvidia/.test(readFileSync("/proc/self/maps", "utf8")));`;
    const { stdout } = await runNode(["--input-type=module", "-e", source], { env: doubleEnv() });
    expect(stdout).toBe("true false\n");
  });

  test("gets its threads and tfjs back when a profiler is dropped without being stopped", async () => {
    const { hooked, after } = await inProcess(async ({ GpuProfiler, logger, loadTf, require, sleep }) => {
      const engine = loadTf().engine();
      const { trackTensor } = engine;
      const fs = require("node:fs");
      const name = (id) => fs.readFileSync(`/proc/self/task/${id}/comm`, "utf8");
      const state = () => ({
        hooks: engine.trackTensor !== trackTensor,
        threads: fs.readdirSync("/proc/self/task").some((id) => name(id).startsWith("tg-")),
      });
      (() => new GpuProfiler({ logger }).section("dropped"))();
      const hooked = state();
      for (let i = 0; i < 20; i++) {
        globalThis.gc();
        await sleep(25);
      }
      return { hooked, after: state() };
    });
    expect(hooked).toEqual({ hooks: true, threads: true });
    expect(after).toEqual({ hooks: false, threads: false });
  });
});
