// TensorFlow's allocators, in the real libraries: the CPU's under tfjs-node, and the GPU's over the driver double.
import { expect, test } from "vitest";
import { hasTfjsNode } from "../../../scripts/load-tfjs.mjs";
import { hasCudaTensorFlow } from "../../doubles/build.mjs";
import { cli, reportOf } from "../../support/cli.js";
import { inProcess, onDouble, scratchDir } from "../../support/process.js";
import { describeWith } from "../../support/tools.js";

const [MiB, GiB] = [2 ** 20, 2 ** 30];
const BFC = { TF_CPU_ALLOCATOR_USE_BFC: "true" };
const exactly = (bytes) => ({ value: bytes, quality: "measured", reason: null });
const kindsOf = async (runDir) => (await reportOf(runDir)).findings.map(({ kind }) => kind);

describeWith("tfjs-node-gpu", hasTfjsNode, "TensorFlow's allocator on the CPU", () => {
  test("gives nested sections and profilers each their own peak, from the moment tfjs loads", async () => {
    const body = ({ GpuProfiler, loadTfNode, logger, MiB }) => {
      const outer = new GpuProfiler({ logger });
      const loading = outer.section("loading");
      const tf = loadTfNode();
      const spike = (mebibytes) => tf.fill([(mebibytes * MiB) / 4], 1).dispose();
      spike(256);
      loading.end();
      const section = outer.section("outer");
      spike(64);
      const inner = new GpuProfiler({ logger });
      const held = tf.fill([MiB], 1);
      const child = outer.section("inner");
      held.reshape([2, -1]);
      spike(16);
      const ends = [
        child.end(),
        outer.section("still").end(),
        inner.stop(),
        section.end(),
        loading.end(),
        outer.stop(),
      ];
      return { peaks: ends.map((each) => each.allocatorPeakBytes), limit: ends[0].allocatorLimitBytes };
    };
    const { peaks, limit } = await inProcess(body, { env: { ...BFC, TF_CPU_BFC_MEM_LIMIT_IN_MB: "1024" } });
    // The allocator rounds the few bytes of a kernel's arguments up to 256 each.
    expect(peaks.map(({ value, quality }) => [Math.floor(value / 4096) / 256, quality])).toEqual(
      [20, 4, 20, 64, 256, 256].map((mebibytes) => [mebibytes, "measured"]),
    );
    expect(limit).toEqual(exactly(GiB));
  });

  test("counts the scratch memory of a convolution's gradient, which is no tensor", async () => {
    const body = ({ GpuProfiler, loadTfNode, logger }) => {
      const tf = loadTfNode();
      const profiler = new GpuProfiler({ logger });
      const [images, filter] = [tf.ones([16, 64, 64, 8]), tf.ones([5, 5, 8, 8])];
      const section = profiler.section("gradient");
      tf.grad((weights) => tf.conv2d(images, weights, 1, "same").sum())(filter);
      return section.end();
    };
    const { allocatorPeakBytes, tensorPeakBytes } = await inProcess(body, { env: BFC });
    // One image's patches alone are 64 × 64 positions of 5 × 5 × 8 floats.
    expect(allocatorPeakBytes.value - tensorPeakBytes.value).toBeGreaterThan(64 * 64 * 200 * 4);
  });

  test("is shared by threads, of which a later one does not inherit an earlier peak", async () => {
    const body = async ({ GpuProfiler, loadTfNode, logger, require, MiB }) => {
      const tf = loadTfNode();
      const profiler = new GpuProfiler({ logger });
      tf.fill([16 * MiB], 1).dispose();
      const source = `import("./test/support/scenario-kit.mjs").then(({ kit }) => {
        const profiler = new kit.GpuProfiler({ logger: kit.logger });
        const tf = kit.loadTfNode();
        const section = profiler.section("fill");
        tf.fill([2 ** 20], 1).dispose();
        section.end();
        process.getBuiltinModule("node:worker_threads").parentPort.postMessage(profiler.stop().allocatorPeakBytes);
      })`;
      const worker = new (require("node:worker_threads").Worker)(source, { eval: true, execArgv: [] });
      const [inWorker] = await require("node:events").once(worker, "message");
      return [inWorker.value, profiler.stop().allocatorPeakBytes.value].map((bytes) => Math.round(bytes / MiB));
    };
    expect(await inProcess(body, { env: BFC })).toEqual([4, 64]);
  });

  test.each([
    [120, ["nearOutOfMemory"]],
    [60, []],
  ])("with %i MB of its 128 in use, the findings are %j", async (mebibytes, kinds) => {
    const runDir = scratchDir();
    const body = ({ GpuProfiler, loadTfNode, logger, input }) => {
      const profiler = new GpuProfiler({ logger, runDir: input.runDir });
      profiler.measure("fill", () => loadTfNode().fill([input.mebibytes * 2 ** 18], 1));
      return profiler.sections()[0];
    };
    const env = { ...BFC, TF_CPU_BFC_MEM_LIMIT_IN_MB: "128" };
    const live = await inProcess(body, { env, input: { runDir, mebibytes } });
    expect(await kindsOf(runDir)).toEqual(kinds);
    expect((await cli(["report", runDir, "--full"])).stdout).toMatch(/ Allocator\n/);
    const { allocatorPeakBytes, allocatorLimitBytes } = live;
    expect((await reportOf(runDir)).processes[0].sections[0]).toMatchObject({
      allocatorPeakBytes,
      allocatorLimitBytes,
    });
  });

  test("sets how many steps a leak has left", async () => {
    const body = ({ GpuProfiler, loadTfNode, logger }) => {
      const tf = loadTfNode();
      const profiler = new GpuProfiler({ logger });
      for (let step = 0; step < 40; step++) profiler.measure("step", () => void tf.fill([2 ** 18], 1));
      return profiler.leaks()[0].stepsLeft.value;
    };
    const left = await inProcess(body, { env: { ...BFC, TF_CPU_BFC_MEM_LIMIT_IN_MB: "128" } });
    expect(Math.abs(left - (128 - 40))).toBeLessThanOrEqual(6); // the allocator hands out the ends of its regions whole
  });

  test.each([[{}], [{ TF_CPU_ALLOCATOR_USE_BFC: "false" }]])("under %j says what to set", async (env) => {
    const body = ({ GpuProfiler, loadTfNode, logger }) => loadTfNode() && new GpuProfiler({ logger }).stop();
    expect((await inProcess(body, { env })).allocatorPeakBytes).toMatchObject({
      value: null,
      reason: expect.stringContaining("TF_CPU_ALLOCATOR_USE_BFC=true"),
    });
  });
});

describeWith("TensorFlow's CUDA build", hasCudaTensorFlow, "TensorFlow's allocator on a GPU", () => {
  test("makes allocated memory measured in sections, snapshots and GpuStatsHook, on its own card only", async () => {
    const result = await onDouble("cards 2", (kit) => {
      const { GpuProfiler, GpuStatsHook, TrainingMonitor, MiB, GiB, logger } = kit;
      const [profiler, both] = [new GpuProfiler({ logger }), new GpuProfiler({ logger, device: "all" })];
      const job = kit.startCudaTensorFlow(8 * GiB);
      const spike = (mebibytes) => job.allocate(mebibytes * MiB) ?? job.freeLast();
      const outer = profiler.section("outer");
      spike(1024);
      job.allocate(256 * MiB);
      const inner = profiler.section("inner");
      spike(256);
      const peaks = [inner.end(), outer.end()].map(({ gpu }) => gpu.allocatedPeakBytes);
      const { allocatedBytes } = profiler.vramSnapshot("now", { log: false });
      const monitor = new TrainingMonitor({ profiler, logger, hooks: [new GpuStatsHook({ everyN: 1 })] });
      monitor.step()[Symbol.dispose]();
      const { gpus, allocatorLimitBytes } = both.stop();
      const cards = gpus.map(({ allocatedPeakBytes }) => allocatedPeakBytes.value);
      return { peaks, allocatedBytes, cards, allocatorLimitBytes, log: kit.logs.join("\n") };
    });
    expect(result).toMatchObject({
      peaks: [exactly(512 * MiB), exactly(GiB)],
      allocatedBytes: exactly(256 * MiB),
      cards: [GiB, null],
      allocatorLimitBytes: exactly(8 * GiB),
    });
    expect(result.log).toMatch(/[^~]0\.25/);
    expect(result.log).not.toMatch(/~0\.25/);
  });

  test.each([
    ["may use 83% of a 12 GB card, and uses all of that", 0.83, 0.83 * 12 * GiB - MiB, ["nearOutOfMemory"]],
    ["reserves the card and uses 4 MB", 0.98, 4 * MiB, []],
  ])("a job that %s", async (_, share, bytes, kinds) => {
    const runDir = scratchDir();
    const body = ({ GpuProfiler, startCudaTensorFlow, block, input }) => {
      const profiler = new GpuProfiler({ runDir: input.runDir });
      startCudaTensorFlow(input.limit).allocate(input.bytes);
      block(500);
      return profiler.stop().gpu.memoryUsedPeakBytes.value;
    };
    const limit = Math.floor((share * 12 * GiB) / 256) * 256;
    const reserved = await onDouble(`set 0 total ${12 * GiB}`, body, { input: { runDir, bytes, limit } });
    expect(reserved).toBe(limit);
    expect(await kindsOf(runDir)).toEqual(kinds);
  });

  test.each([
    ["an unknown version", { TEST_TF_VERSION: "2.13.1" }, GiB, /only in libtensorflow 2.8 and 2.9/],
    ["another allocator", { TF_GPU_ALLOCATOR: "memory_guard" }, GiB, /not its default one/],
    ["no device, which it does not make", {}, 0, /On the CPU/],
  ])("gives way to live tensors, with the reason, for %s", async (_, env, limit, reason) => {
    const body = ({ GpuProfiler, startCudaTensorFlow, loadTf, gpu, input }) => {
      startCudaTensorFlow(input);
      const contexts = gpu("contextsCreated");
      const profiler = new GpuProfiler({ sync: false });
      loadTf().zeros([256]);
      return [profiler.stop().gpu.allocatedPeakBytes, gpu("contextsCreated") - contexts];
    };
    expect(await onDouble("", body, { env, input: limit })).toEqual([
      { value: 1024, quality: "estimated", reason: expect.stringMatching(reason) },
      0,
    ]);
  });
});
