import { readdirSync } from "node:fs";
import { dirname } from "node:path";
import {
  GpuProfiler,
  LogMemoryByEpochHook,
  LogMetricByEpochHook,
  TensorBoardHook,
  TrainingMonitor,
  toTable,
} from "tensorglass";
import { describe, expect, test, vi } from "vitest";
import { serverProgram } from "../../../scripts/valkey.mjs";
import { findStragglers } from "../../../src/reader/checks/stragglers.js";
import { doubleEnv } from "../../doubles/build.mjs";
import { describeWithServer, join, range, resultsOf, server, startRanks } from "../../support/cluster.js";
import { recordingLogger, silent } from "../../support/logger.js";
import { runNode, scratchDir } from "../../support/process.js";

describeWithServer("four processes", () => {
  test("with unequal shards get the evaluation and health of one process over all the data", async () => {
    const samples = range(40).map((i) => ({
      loss: 1 + Math.sin(i) ** 2,
      source: i === 39 ? "rare" : `s${i % 3}`,
      weight: 1 + (i % 7),
    }));
    const shards = [samples.slice(0, 3), [], samples.slice(3, 29), samples.slice(29)];
    const body = async ({ joinCluster, computeMetrics, healthStats, input }) => {
      const cluster = await joinCluster();
      const shard = input[cluster.rank];
      const values = [Float64Array.from(shard, ({ loss }) => loss - 1.7)];
      const evaluate = ({ loss, source, weight }) => ({ loss, sources: [source], weights: [weight] });
      const metrics = await computeMetrics({
        batches: shard,
        evaluate,
        cluster,
        model: values,
        collectHealthStats: true,
      });
      return { metrics, norm: (await cluster.reduceHealth(healthStats({ grads: values }))).grads.l2Norm };
    };
    const results = await resultsOf(startRanks((await server()).url, 4, body, { input: shards }));
    expect(results).toEqual(Array(4).fill(results[0]));
    const sum = (values) => values.reduce((a, b) => a + b);
    const mean = (some) =>
      expect.closeTo(sum(some.map((each) => each.loss * each.weight)) / sum(some.map((each) => each.weight)), 12);
    const values = samples.map(({ loss }) => loss - 1.7);
    expect(results[0].norm).toBeCloseTo(Math.hypot(...values), 12);
    expect(results[0].metrics).toMatchObject({
      eval_total_loss: mean(samples),
      eval_s1_loss: mean(samples.filter(({ source }) => source === "s1")),
      eval_rare_loss: mean(samples.slice(39)),
      eval_avg_param: expect.closeTo(sum(values) / 40, 12),
      eval_avg_abs_param: expect.closeTo(sum(values.map(Math.abs)) / 40, 12),
      eval_max_abs_param: Math.max(...values.map(Math.abs)),
      eval_missing_ranks: 0,
    });
  });

  test.each([
    ["rank 2", 2],
    ["rank 0", 0],
    ["the server", null],
  ])("finish after kill -9 of %s, and say what is missing", async (_, victim) => {
    const body = async ({ joinCluster, computeMetrics, logger, logs, sleep }) => {
      const cluster = await joinCluster({ logger });
      await cluster.barrier();
      console.log("running");
      while ((await cluster.barrier({ timeoutMs: 3000 })).missing.length === 0) await sleep(5);
      const metrics = await computeMetrics({
        batches: [[cluster.rank]],
        evaluate: (loss) => ({ loss }),
        cluster,
        logger,
        timeoutMs: 3000,
      });
      return { metrics, logs };
    };
    const running = await server();
    const ranks = startRanks(running.url, 4, body);
    await vi.waitFor(() => expect(ranks.every(({ output }) => output.stdout.includes("running"))).toBe(true), 60_000);
    (ranks[victim] ?? running).child.kill("SIGKILL");
    for (const { metrics, logs } of await resultsOf(ranks.filter((_, rank) => rank !== victim))) {
      expect(metrics.eval_missing_ranks).toBe(victim === null ? 3 : 1);
      expect(logs).toHaveLength(victim === null ? 2 : 1);
      expect(logs.at(-1)).toContain(victim === null ? "lacks ranks" : `lacks rank ${victim}.`);
      if (victim !== null) expect(metrics.eval_total_loss).toBe((6 - victim) / 3);
    }
  });

  test.each([2, null])("name the rank that is slowed by a fifth: %s", async (slow) => {
    const body = async ({ joinCluster, GpuProfiler, logger, block, input }) => {
      const cluster = await joinCluster();
      const profiler = new GpuProfiler({ logger });
      for (let i = 0; i < 40; i++) {
        const step = profiler.section("step");
        profiler.measure("data", () => block(5));
        profiler.measure("train", () => block(cluster.rank === input ? 48 : 40));
        await profiler.measure("sync", () => cluster.barrier());
        step.end();
      }
      return cluster.findStragglers(profiler);
    };
    const envOf = (rank) => doubleEnv(`set 0 throttle ${rank === slow ? 0x21 : 1}`);
    const [result] = await resultsOf(startRanks((await server()).url, 4, body, { input: slow, envOf }));
    const named = { rank: 2, path: "step/train", slowdown: expect.closeTo(0.2, 1), throttled: ["softwareThermal"] };
    expect(result).toMatchObject({ stragglers: slow ? [named] : [], missing: [] });
    expect(toTable(result)).toMatch(
      slow ? /^Rank 2 is \d\d% slower .* "step\/train".* throttled \(softwareThermal\)/ : /^No rank/,
    );
  });

  test("have rank 0 print the table, with extremes and missing ranks, though no event loop runs", async () => {
    const body = async ({
      joinCluster,
      GpuProfiler,
      TrainingMonitor,
      GpuStatsHook,
      gpu,
      GiB,
      logger,
      logs,
      until,
      afterCall,
      block,
    }) => {
      const cluster = await joinCluster({ timeoutMs: 4000 });
      gpu(`set 0 context 1; allocate 0 ${[2, 6, 1, 9][cluster.rank] * GiB}`);
      const profiler = new GpuProfiler({ logger });
      afterCall("cuMemPoolGetAttribute");
      await cluster.barrier({ timeoutMs: 60_000 });
      if (cluster.rank === 3) return logs;
      const monitor = new TrainingMonitor({ profiler, cluster, hooks: [new GpuStatsHook({ everyN: 1 })] });
      monitor.step().end();
      monitor.testing();
      if (cluster.rank === 0) until(() => monitor.step().end() ?? logs.length > 0);
      else block(4500);
      return logs;
    };
    const [[table], ...others] = await resultsOf(
      startRanks((await server()).url, 4, body, { envOf: () => doubleEnv("") }),
    );
    expect(others).toEqual([[], [], []]);
    expect(table).toContain("[Step 1]: GPU stats over 3 of 4 ranks; missing: rank 3");
    expect(table).toMatch(/^peak_gpu_mem_gb +3.000 +6.000 \(rank 1\) +1.000 \(rank 2\)$/m);
  });

  test("have rank 0 print its last table though a rank is gone, and nobody calls close()", async () => {
    const body = async ({ joinCluster, TrainingMonitor, GpuStatsHook, logger }) => {
      const cluster = await joinCluster({ timeoutMs: 100_000 });
      await cluster.barrier();
      if (cluster.rank === 1) process.kill(process.pid, "SIGKILL");
      new TrainingMonitor({ cluster, logger, hooks: [new GpuStatsHook({ everyN: 1, logger: console })] }).step().end();
    };
    const [root] = startRanks((await server()).url, 2, body);
    expect(await root.done).toMatchObject({ code: 0, stdout: expect.stringContaining("missing: rank 1") });
  });

  test("run the example, which names its slowed rank", async () => {
    const { stdout, code } = await runNode(["out/examples/ranks.js"], { env: { PATH: dirname(serverProgram) } });
    expect(code).toBe(0);
    expect(stdout).toContain("GPU stats over 4 ranks");
    expect(stdout).toMatch(/^Rank 2 is \d+% slower than the others in "epoch\/data wait"/m);
  });
});

test("the example says how to get a server where there is none", async () => {
  const { stderr, code } = await runNode(["out/examples/ranks.js"], { env: { PATH: scratchDir() } });
  expect([code, stderr]).toEqual([1, expect.stringContaining("apt install redis-server")]);
});

describeWithServer("a topology of 2 × 2 × 2", () => {
  const placed = async () => {
    const { url } = await server();
    const axis = (rank, bit) => ({ rank: (rank >> bit) & 1, size: 2 });
    return Promise.all(
      range(8).map((rank) =>
        join(url, rank, 8, { topology: { tensor: axis(rank, 0), data: axis(rank, 1), pipeline: axis(rank, 2) } }),
      ),
    );
  };
  const runOne = (cluster, hook) => {
    const logger = recordingLogger();
    using profiler = new GpuProfiler({ logger: silent });
    const monitor = new TrainingMonitor({ cluster, profiler, logger, hooks: [hook] });
    monitor.step().log({ loss: 1 });
    monitor.stop();
    return logger.lines.info.length > 0;
  };

  test("decides who logs", async () => {
    const ranks = await placed();
    const logging = (Hook) => ranks.filter((cluster) => runOne(cluster, new Hook())).map(({ rank }) => rank);
    expect(logging(LogMetricByEpochHook)).toEqual([4]);
    expect(logging(LogMemoryByEpochHook)).toEqual([0, 4]);
  });

  test("decides who writes for TensorBoard", async () => {
    const ranks = await placed();
    const folders = (options) => {
      const logDir = scratchDir();
      for (const cluster of ranks) runOne(cluster, new TensorBoardHook({ logDir, ...options }));
      return readdirSync(logDir);
    };
    expect(folders({})).toEqual(["rank-4"]);
    expect(folders({ group: "data", ranks: [0, 1] })).toEqual(["rank-4", "rank-6"]);
    expect(folders({ group: "tensor", ranks: [1] })).toEqual(["rank-5"]);
    expect(() => folders({ group: "pipeline", ranks: [0] })).toThrow(
      /rank 0, which is on pipeline stage 0. Only the last stage, 1/,
    );
    expect(() => folders({ ranks: [1] })).toThrow(/rank 1, which is on pipeline stage 0/);
    expect(() => folders({ ranks: [8] })).toThrow(/from 0 to 7/);
  });
});

describe("stragglers", () => {
  const rankWith = (p50Seconds, more = {}) => ({
    stage: 0,
    throttled: null,
    sections: [{ path: "step", count: 100, p50Seconds, p95Seconds: p50Seconds, ...more }],
  });
  const named = (...ranks) => findStragglers(ranks.map((each, rank) => ({ rank, ...each }))).map(({ rank }) => rank);

  test("are found among two ranks, and where several are slow", () => {
    expect(named(rankWith(1), rankWith(1.2))).toEqual([1]);
    expect(named(rankWith(1.2), rankWith(1), rankWith(1), rankWith(1), rankWith(1.5))).toEqual([4, 0]);
  });

  test("are not named on noise, on a few repeats, or against another pipeline stage", () => {
    expect(named(rankWith(1), rankWith(1.2, { p95Seconds: 3 }))).toEqual([]);
    expect(named(rankWith(1), rankWith(2, { count: 2 }))).toEqual([]);
    expect(named(rankWith(1), { ...rankWith(2), stage: 1 })).toEqual([]);
  });
});
