// A wait for the GPU ruins a graph that another library is capturing, and that library then aborts the job.
import { expect, test } from "vitest";
import { graphJobFile, graphlessJobFile, hasCuptiDouble } from "../../doubles/build.mjs";
import { inProcess, onDouble, scratchDir } from "../../support/process.js";
import { describeWith } from "../../support/tools.js";
import { cuptiEnv } from "../kernels/support.js";

/** The other library loads once the profiler has begun, as a model does that is loaded on demand. */
async function serveBeside({ GpuProfiler, gpu, loadTf, require, logger, logs, block, input: { library, options } }) {
  loadTf().backend().isUsingGpuDevice = true;
  gpu("set 0 context 1");
  const profiler = new GpuProfiler({ logger, syncTimeoutMs: 20_000, ...options });
  const alone = profiler.section("alone").end().durationSeconds;
  const waitsAlone = gpu("calls cuCtxSynchronize");
  require(library);
  for (let request = 0; request < 20; request++) profiler.measure("request", () => block(5));
  const beside = profiler.section("beside").end().durationSeconds;
  await profiler.kernels();
  profiler.stop();
  return { alone, beside, logs, waitsAlone, waitsBeside: gpu("calls cuCtxSynchronize") - waitsAlone };
}

const ESTIMATE = { quality: "estimated", reason: expect.stringContaining("another library") };

test.each([
  ["captures graphs", graphJobFile],
  ["only uses CUDA", graphlessJobFile],
])("by default, the waiting ends once tfjs is joined by a library that %s", async (_, library) => {
  expect(await onDouble("", serveBeside, { input: { library } })).toMatchObject({
    alone: { quality: "measured" },
    waitsAlone: 2,
    beside: ESTIMATE,
    waitsBeside: 0,
    logs: [],
  });
});

test("sync gives one warning and estimates beside a library that captures graphs, and waits beside another", async () => {
  const withSync = (library) => onDouble("", serveBeside, { input: { library, options: { sync: true } } });
  expect(await withSync(graphJobFile)).toMatchObject({
    beside: ESTIMATE,
    waitsBeside: 0,
    logs: [expect.stringContaining("graph_job.node captures CUDA graphs")],
  });
  expect(await withSync(graphlessJobFile)).toMatchObject({ beside: { quality: "measured" }, logs: [] });
});

test("the double's capture is ruined by a wait that nothing holds back", async () => {
  const hidden = ({ GpuProfiler, gpu, require, block, input }) => {
    // NVIDIA's own libraries are not searched.
    const copy = `${input.folder}/libcurand.node`;
    require("node:fs").copyFileSync(input.library, copy);
    require(copy);
    gpu("set 0 context 1");
    const profiler = new GpuProfiler({ sync: true });
    for (let request = 0; request < 2000; request++) profiler.measure("request", () => block(5));
    return true;
  };
  await expect(onDouble("", hidden, { input: { library: graphJobFile, folder: scratchDir() } })).rejects.toThrow(
    "SIGABRT",
  );
});

describeWith("cupti.h", hasCuptiDouble, "traced kernels", () => {
  test("are read, and their profiler stopped, with no wait for the context", async () => {
    const input = { library: graphJobFile, options: { kernels: true } };
    expect(await inProcess(serveBeside, { env: cuptiEnv(), input })).toMatchObject({ waitsAlone: 0, waitsBeside: 0 });
  });

  test("that are still running when the patience ends make the figures no measurement", async () => {
    const traced = async ({ GpuProfiler, cupti }) => {
      const profiler = new GpuProfiler({ kernels: true });
      profiler.measure("step", () => cupti("run 60000000000"));
      return profiler.kernels();
    };
    const { error, total } = await inProcess(traced, { env: cuptiEnv() });
    expect(error).toContain("may still be at work");
    expect(total.busySeconds.value).toBeNull();
  });
});
