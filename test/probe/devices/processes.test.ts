// Which card a rank watches, and whose memory on it is the job's.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { doubleEnv } from "../../doubles/build.mjs";
import { cli, reportOf } from "../../support/cli.js";
import { onDouble, resultOf, scenarioArgs, scratchDir, start } from "../../support/process.js";
import { describeWith, python } from "../../support/tools.js";

const [MiB, GiB] = [2 ** 20, 2 ** 30];

describe.concurrent("a rank that sees two cards, with LOCAL_RANK=1,", () => {
  const launch = ({ GpuProfiler, gpu, loadTf, logger, logs, input: when }) => {
    const useGpu = () => Object.assign(loadTf().backend(), { isUsingGpuDevice: true });
    if (when === "before") useGpu();
    const profiler = new GpuProfiler({ logger });
    if (when === "after") useGpu();
    const section = profiler.section("step");
    gpu("work 0 0.3");
    return { ...section.end(), logs };
  };
  const run = (when) => onDouble("cards 2", launch, { env: { LOCAL_RANK: "1" }, input: when });

  test.each(["before", "after"])("watches the first, where tfjs takes it %s the profiler starts", async (when) => {
    const { gpu, durationSeconds, logs } = await run(when);
    expect(gpu.device.index).toBe(0);
    expect(durationSeconds.value).toBeGreaterThanOrEqual(0.29);
    expect(logs).toEqual([expect.stringContaining("CUDA_VISIBLE_DEVICES")]);
  });

  test("watches its own, with no advice, where tfjs uses no GPU", async () => {
    expect(await run("never")).toMatchObject({ gpu: { device: { index: 1 } }, logs: [] });
  });
});

test("a child's memory on the card is the profiler's process's, and a stranger's is not", async () => {
  const gpu = await onDouble(`process 0 1 ${2 * GiB}`, ({ GpuProfiler, gpu, require, until, GiB }) => {
    const child = require("node:child_process").spawn("sleep", ["60"]);
    gpu(`process 0 ${child.pid} ${8 * GiB}`);
    const profiler = new GpuProfiler();
    until(() => profiler.summary().gpu.processMemoryPeakBytes.value);
    child.kill();
    return profiler.stop().gpu;
  });
  expect(gpu.processMemoryPeakBytes.value).toBe(8 * GiB);
});

describe("two ranks with no launcher, each with memory on both cards,", () => {
  const rank = async ({ GpuProfiler, gpu, require, sleep, GiB, input: { runDir, meeting, stranger } }) => {
    const fs = require("node:fs");
    fs.writeFileSync(`${meeting}/${process.pid}`, "");
    while (fs.readdirSync(meeting).length < 2) await sleep(10);
    for (const pid of [...fs.readdirSync(meeting), ...stranger])
      gpu(`process 0 ${pid} ${GiB}; process 1 ${pid} ${GiB}`);
    const profiler = new GpuProfiler({ runDir });
    await sleep(3000);
    return profiler.stop().gpu.device.index;
  };
  const sharedCards = async (stranger) => {
    const input = { runDir: scratchDir(), meeting: scratchDir(), stranger };
    const envOf = (index) => ({ ...doubleEnv("cards 2"), RANK: `${index}`, LOCAL_RANK: `${index}`, WORLD_SIZE: "2" });
    const ranks = [0, 1].map((index) => start(process.execPath, scenarioArgs(rank, input), { env: envOf(index) }).done);
    expect((await Promise.all(ranks)).map(resultOf)).toEqual([0, 1]);
    const { findings, processes } = await reportOf(input.runDir);
    expect(processes).toHaveLength(2);
    return findings.filter(({ kind }) => kind === "sharedCard");
  };

  test("share no card with anyone", async () => expect(await sharedCards([])).toEqual([]));

  test("are told of a third process, and of its memory alone", async () => {
    const evidence = expect.stringContaining("up to 1.00 GB");
    expect(await sharedCards([1])).toMatchObject([{ evidence }, { evidence }]);
  });
});

describeWith("Python", python, "a job whose forked workers share its memory", () => {
  const JOB = `import os, time
data = b"x" * (200 * 2**20)
workers = []
for _ in range(6):
    pid = os.fork()
    if pid == 0:
        time.sleep(3)
        os._exit(0)
    workers.append(pid)
for pid in workers:
    os.waitpid(pid, 0)
`;
  const writeJob = () => {
    const file = join(scratchDir(), "job.py");
    writeFileSync(file, JOB);
    return file;
  };

  test("has each page once in its report", async () => {
    const out = scratchDir();
    await cli(["run", "--out", out, "--", python, writeJob()]);
    const { value, quality } = (await reportOf(out)).totals.hostMemoryPeakBytes;
    expect(value).toBeGreaterThan(200 * MiB);
    expect(value).toBeLessThan(240 * MiB);
    expect(quality).toBe("estimated");
  });

  test("keeps the sum in cpu_mem_gb, which is an estimate only while there are children", async () => {
    const scenario = ({ GpuProfiler, toMetrics, require, block, input }) => {
      const profiler = new GpuProfiler();
      const peakOf = (work) => {
        const section = profiler.section("span");
        work();
        return section.end();
      };
      const alone = peakOf(() => block(300));
      const forked = peakOf(() => require("node:child_process").execFileSync(...input));
      return { alone, forked, metrics: toMetrics(forked) };
    };
    const { alone, forked, metrics } = await onDouble("", scenario, { input: [python, [writeJob()]] });
    expect(alone.hostMemoryPeakBytes.quality).toBe("measured");
    expect(forked.hostMemoryPeakBytes).toMatchObject({
      quality: "estimated",
      reason: expect.stringContaining("share"),
    });
    expect(metrics.cpu_mem_gb).toBeGreaterThan((7 * 200) / 1024);
  });
});
