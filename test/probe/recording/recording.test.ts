import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { GpuProfiler } from "tensorglass";
import { expect, test, vi } from "vitest";
import { reportOf } from "../../support/cli.js";
import { recordingLogger, silent } from "../../support/logger.js";
import { onDouble, resultOf, runNode, runProgram, scenarioArgs, scratchDir, start } from "../../support/process.js";

const recordsIn = (file) =>
  readFileSync(file, "utf8")
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));

test("a stored run gives back what the profiler measured", async () => {
  const runDir = scratchDir();
  const body = ({ GpuProfiler, gpu, block, afterCall, GiB, input }) => {
    gpu(`allocate 0 ${GiB}`);
    const profiler = new GpuProfiler({ runDir: input });
    afterCall("cuMemPoolGetAttribute");
    for (let i = 0; i < 3; i++) {
      const step = profiler.section("step");
      profiler.measure("in/ner", () => gpu(`allocate 0 ${i * GiB}; allocate 0 ${-i * GiB}`));
      block(400);
      step.end();
    }
    for (const loss of [1, Number.NaN, Number.POSITIVE_INFINITY, 2]) profiler.logMetrics({ loss, unknown: null });
    return { summary: profiler.stop(), sections: profiler.sections() };
  };
  const live = await onDouble("utilization 0 70 -5; power 0 200 -5", body, { input: runDir });
  const { processes, totals, state } = await reportOf(runDir);
  expect(state).toBe("finished");
  expect(processes[0].sections).toMatchObject(
    live.sections.map(({ path, depth, count, totalSeconds, gpu }) => ({
      path,
      depth,
      count,
      totalSeconds: { value: expect.closeTo(totalSeconds.value, 7) },
      allocatedPeakBytes: { value: 3 * 2 ** 30, quality: "measured" },
      energyJoules: { value: expect.closeTo(gpu.energyJoules.value, 4), quality: gpu.energyJoules.quality },
    })),
  );
  expect(totals.utilizationMeanPercent).toEqual({ value: expect.closeTo(70, 5), quality: "measured", reason: null });
  expect(totals.allocatedPeakBytes.value).toBe(3 * 2 ** 30);
  expect(totals.energyJoules.value / live.summary.gpu.energyJoules.value).toBeCloseTo(1, 1.5);
  const logged = recordsIn(join(runDir, "rank-0.jsonl")).filter(({ type }) => type === "metrics");
  expect(logged.map(({ values }) => values)).toEqual([1, "NaN", "Infinity", 2].map((loss) => ({ loss })));
});

test("a blocked job can be read as it runs, and after kill -9 shows its open sections as unfinished", async () => {
  const runDir = scratchDir();
  const body = ({ GpuProfiler, logger, block, input }) => {
    const profiler = new GpuProfiler({ runDir: input, logger });
    profiler.section("epoch");
    profiler.section("done").end();
    profiler.section("stuck");
    block(100_000);
  };
  const { child, done } = start(process.execPath, scenarioArgs(body, runDir));
  await vi.waitFor(async () => expect((await reportOf(runDir)).durationSeconds).toBeGreaterThan(1.5), 60_000);
  expect((await reportOf(runDir)).state).toBe("running");
  const killedAt = Date.now();
  child.kill("SIGKILL");
  await done;
  const { state, processes, startedAt, durationSeconds } = await reportOf(runDir);
  expect(state).toBe("killed");
  expect(processes[0].sections.map(({ path, count, unfinished }) => [path, count, unfinished])).toEqual([
    ["epoch", 0, 1],
    ["epoch/done", 1, 0],
    ["epoch/stuck", 0, 1],
  ]);
  expect(killedAt - Date.parse(startedAt) - 1000 * durationSeconds).toBeLessThan(1000);
});

test("a job that throws without stopping its profiler leaves a whole run", async () => {
  const runDir = scratchDir();
  const body = ({ GpuProfiler, logger, input }) => {
    new GpuProfiler({ runDir: input, logger }).section("open");
    throw new Error("its own error");
  };
  expect(await runNode(scenarioArgs(body, runDir))).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("its own error"),
  });
  expect((await reportOf(runDir)).processes[0].sections).toMatchObject([{ path: "open", unfinished: 1 }]);
});

test("a profiler that nothing refers to goes on recording", async () => {
  const runDir = scratchDir();
  const body = async ({ GpuProfiler, logger, sleep, input }) => {
    new GpuProfiler({ runDir: input, logger });
    for (let i = 0; i < 10; i++) globalThis.gc(await sleep(100));
  };
  await runNode(scenarioArgs(body, runDir));
  expect((await reportOf(runDir)).durationSeconds).toBeGreaterThan(0.99);
});

test("an existing run is never overwritten", async () => {
  const runDir = scratchDir();
  new GpuProfiler({ runDir, logger: silent }).stop();
  const first = readFileSync(join(runDir, "rank-0.jsonl"));
  const logger = recordingLogger();
  using second = new GpuProfiler({ runDir, logger });
  expect(second.runDir).toBe(join(runDir, "attempt-2"));
  expect(logger.lines.warn.at(-1)).toContain("already holds a run, which is kept");
  expect(readFileSync(join(runDir, "rank-0.jsonl"))).toEqual(first);
  expect((await reportOf(runDir)).warnings).toEqual([expect.stringContaining("attempt-2")]);
});

test("a folder that cannot be written is an error that names it", () => {
  const file = join(scratchDir(), "file");
  writeFileSync(file, "");
  expect(() => new GpuProfiler({ runDir: file, logger: silent })).toThrow(
    /cannot be recorded in .*file: .*Choose a folder/,
  );
});

test("a disk that takes no more gives one warning; the job goes on, and the file stays readable", async () => {
  const runDir = scratchDir();
  const body = ({ GpuProfiler, logger, logs, block, until, input }) => {
    const profiler = new GpuProfiler({ runDir: input, logger });
    const step = () => profiler.measure("step", () => block(1));
    until(() => step() && logs.some((line) => line.includes("Stopped writing")));
    for (let i = 0; i < 500; i++) step();
    profiler.stop();
    return { warnings: logs.filter((line) => !line.includes("No GPU")), steps: profiler.sections()[0].count };
  };
  const limited = await runProgram("sh", [
    "-c",
    'ulimit -f 16 && exec "$@"',
    "sh",
    process.execPath,
    ...scenarioArgs(body, runDir),
  ]);
  const { warnings, steps } = resultOf(limited);
  expect(warnings).toEqual([expect.stringMatching(/Stopped writing .* The job goes on/)]);
  expect(steps).toBeGreaterThan(500);
  expect((await reportOf(runDir)).processes[0].sections[0].count).toBeGreaterThan(10);
});

test("ranks write files of their own, with no password from their command line", async () => {
  const runDir = scratchDir();
  const body = ({ GpuProfiler, logger, input }) => void new GpuProfiler({ runDir: input, logger }).stop();
  const args = [...scenarioArgs(body, runDir), "--", "redis://:hunter2@host", "--password", "hunter2"];
  await Promise.all([0, 1].map((RANK) => runNode(args, { env: { RANK, WORLD_SIZE: 2 } })));
  expect(readdirSync(runDir)).toEqual(["rank-0.jsonl", "rank-1.jsonl"]);
  expect(recordsIn(join(runDir, "rank-1.jsonl"))[0]).toMatchObject({
    rank: 1,
    worldSize: 2,
    command: ["node", "redis://***@host", "--password", "***"],
  });
});
