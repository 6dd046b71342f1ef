// The option `kernels: "sample"`. The double aborts where cuptiFinalize is called with work in flight, or on an old version.
import { expect, test } from "vitest";
import { cudaJobFile, graphlessJobFile, hasCuptiDouble } from "../../doubles/build.mjs";
import { runJob } from "../../support/job.js";
import { describeWith } from "../../support/tools.js";
import { cuptiEnv, onCupti } from "./support.js";

/** Each step has 0.6 ms of kernels and takes 4 ms, or 9 while it is traced. */
async function train({ GpuProfiler, cupti, gpu, loadTf, block, require, input }) {
  const { kernels = "sample", steps = 300, sync, isOnGpu = true, library, whenJoined } = input;
  loadTf().backend().isUsingGpuDevice = isOnGpu;
  gpu("set 0 context 1");
  if (library) require(library);
  const profiler = new GpuProfiler({ kernels, sync });
  const untracedMs = [];
  let hasActed = false;
  profiler.measure("train", () => {
    for (let step = 0; step < steps; step++) {
      const [isTraced, start] = [cupti("calls cuptiSubscribe") > cupti("calls cuptiFinalize"), performance.now()];
      profiler.measure("iteration", () => {
        profiler.measure("forward", () => cupti("run 100000 gemm\nrun 50000 relu"));
        profiler.measure("backward", () => cupti(`run 300000 gemm\nrun ${step % 2 ? 200000 : 100000} grad`));
        if (isTraced && whenJoined && !hasActed) hasActed = cupti(whenJoined) === 0;
        gpu("work 0 0.001");
        block(isTraced ? 9 : 4);
      });
      if (!isTraced && step > 10) untracedMs.push(performance.now() - start);
    }
  });
  profiler.stop();
  const [joins, leaves] = ["Subscribe", "Finalize"].map((name) => cupti(`calls cupti${name}`));
  return {
    ...(await profiler.kernels()),
    joins,
    leaves,
    stepMs: untracedMs.reduce((a, b) => a + b, 0) / untracedMs.length,
  };
}

describeWith("cupti.h", hasCuptiDouble, "sampled tracing", () => {
  test("gives the shares of full tracing, and holds the GPU's time against untraced steps", async () => {
    const [sampled, full] = await Promise.all(
      ["sample", true].map((kernels) => onCupti(train, { input: { kernels } })),
    );
    expect(sampled).toMatchObject({ error: null, sampled: { paths: ["train/iteration"], steps: 300, leftOut: [] } });
    expect([sampled.leaves, full.leaves]).toEqual([sampled.joins, 0]);
    expect(sampled.kernels.map(({ name, calls, share }) => ({ name, calls, share }))).toEqual(
      full.kernels.map(({ name, calls, share }) => ({ name, calls, share: expect.closeTo(share, 1.4) })),
    );
    const { busySeconds, idleSeconds } = sampled.sections.find(({ path }) => path === "train/iteration");
    expect(busySeconds.value / full.total.busySeconds.value).toBeCloseTo(1, 1);
    expect(busySeconds.reason).toMatch(/^It rests on \d+ of the 300 repeats of "train\/iteration".$/);
    for (const seconds of [
      busySeconds.value + idleSeconds.value,
      sampled.total.busySeconds.value + sampled.total.idleSeconds.value,
    ])
      expect(Math.abs(seconds / (0.3 * sampled.stepMs) - 1)).toBeLessThan(0.2);
  });

  test("scales each section by its own repeats, and names those that it left out", async () => {
    const { sections, sampled, total, predictions } = await onCupti(
      async ({ GpuProfiler, cupti, gpu, loadTf, block }) => {
        loadTf().backend().isUsingGpuDevice = true;
        gpu("set 0 context 1");
        const profiler = new GpuProfiler({ kernels: "sample" });
        const work = (name, ms) =>
          profiler.measure(name, () => [cupti(`run ${0.25e6 * ms} ${name}`), gpu(`work 0 ${0.001 * ms}`)]);
        let hasSaved = false;
        for (let step = 1; step <= 200; step++) {
          work("step", 2);
          if (step % 25 === 0) work("test", 8);
          // The one long kernel falls into the first window.
          const saves = !hasSaved && cupti("calls cuptiSubscribe") > 0;
          hasSaved ||= saves;
          profiler.measure("log", () => saves && [cupti("run 50000000 save"), gpu("work 0 0.052")]);
        }
        // The slower the first window was, the later the next is due.
        let predictions = 0;
        while (!(await profiler.kernels()).sampled.paths.includes("predict"))
          for (let count = 0; count < 100; count++, predictions++) work("predict", 2);
        profiler.measure("export", () => block(Math.max(300, predictions)));
        return { ...(await profiler.kernels()), predictions };
      },
    );
    const busy = Object.fromEntries(sections.map(({ path, busySeconds }) => [path, busySeconds.value]));
    expect(busy).toMatchObject({ step: expect.closeTo(0.1, 6), predict: expect.closeTo(0.0005 * predictions, 6) });
    // The pause that a known step would wait holds over 3,000 of them.
    expect(predictions).toBeLessThan(2500);
    // A busy machine may end the first window before any test.
    expect(busy.test ?? 0.016).toBeCloseTo(0.016, 6);
    expect(busy.log).toBeLessThan(0.5);
    expect(sampled.leftOut).toContain("export");
    expect(total.busySeconds.reason).toMatch(/It leaves out .*"export"/);
  });

  test.each([
    ["a second CUDA thread", { whenJoined: "launch 1000 cuLaunchKernel other" }, "", 1, /A second thread uses CUDA/],
    ["a fatal error", { whenJoined: "fatal 999" }, "", 1, /fatal error \(999\)/],
    ["an old CUPTI", {}, "version 26", 0, /needs CUPTI 13/],
    ["another library that uses CUDA", { library: graphlessJobFile }, "", 0, /graphless_job.node uses CUDA beside/],
    ["sync: false", { sync: false }, "", 0, /could not be waited for/],
    ["no framework on the GPU", { isOnGpu: false }, "", 0, /neither used CUDA/],
    ["too few steps", { steps: 15 }, "", 0, /repeats 30 times/],
  ])("with %s never finalizes, makes up no idle time, and says why", async (_, input, setup, joins, reason) => {
    const result = await onCupti(train, { setup, input: { steps: 100, ...input } });
    expect(result).toMatchObject({ joins, leaves: 0, error: expect.stringMatching(reason), sampled: null });
    expect(result.total.idleSeconds).toMatchObject({ value: null, reason: result.error });
  });

  test("under `run --sample-kernels` comes back for further steps, though ids start again", async () => {
    const { job, stderr, stdout } = await runJob(
      `const cupti = require(${JSON.stringify(cudaJobFile)}).command; tf.backend().isUsingGpuDevice = true;
      const optimizer = tf.train.sgd(0.1), weight = tf.variable(tf.scalar(1));
      while (cupti("calls cuptiFinalize") < 2) optimizer.minimize(() => (cupti("run 2000 _Z4relu4Tile"), weight.square()));
      console.log(cupti("calls cuptiSubscribe"));`,
      { flags: ["--sample-kernels"], env: { ...cuptiEnv(), GPU_DOUBLE: "set 0 context 1" } },
    );
    const { sampled, kernels, records } = job.kernels;
    expect([stdout, sampled.paths.join(), sampled.tracedSteps > 1, records.unattributed + records.misordered]).toEqual([
      "2\n",
      "step",
      true,
      0,
    ]);
    expect(kernels).toMatchObject([{ calls: sampled.steps, sections: [{ path: "step/forward and backward" }] }]);
    expect(stderr).toContain(`It rests on ${sampled.tracedSteps} of the`);
  });
});
