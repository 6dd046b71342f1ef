// What tracing costs for each launch, on the double of libcupti.
import { createRequire } from "node:module";
import { GpuProfiler } from "tensorglass";
import { cudaJobFile, hasCuptiDouble } from "../../test/doubles/build.mjs";
import { kit } from "../../test/support/scenario-kit.mjs";
import { gpu, quiet, report, spread } from "./harness.mjs";

const SCALE = Number(process.env.BENCH_SCALE ?? 1);
const A_STEP = 1000;

async function launch(profiler, cupti, count) {
  for (let step = 0; step < count / A_STEP; step++) {
    profiler.measure("step", () => profiler.measure("train", () => cupti(`burst ${A_STEP}`)));
    // The double launches faster than any driver, so the tracer's thread is given time to keep up.
    if (step % 20 === 19) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2);
  }
  return profiler.kernels();
}

async function timeOfLaunches(cupti) {
  const microsOf = async (kernels) => {
    const profiler = new GpuProfiler({ ...quiet, kernels });
    const before = process.cpuUsage();
    await launch(profiler, cupti, 1e6);
    const { user, system } = process.cpuUsage(before);
    profiler.stop();
    return (user + system) / 1e6;
  };
  const [off, on] = [[], []];
  for (let round = 0; round < 7; round++) {
    off.push(await microsOf(false));
    on.push(await microsOf(true));
  }
  report("CPU for a launch, untraced", off, "µs");
  // The double's writing of records is in this too, so it is an upper bound.
  report(
    "CPU that tracing adds to a launch",
    on.map((micros, round) => micros - off[round]),
    "µs",
    { atMost: 1 },
  );
}

async function memoryOfLaunches(cupti) {
  const profiler = new GpuProfiler({ ...quiet, kernels: true });
  const residentAfter = async (count) => {
    const { records } = await launch(profiler, cupti, count * SCALE);
    globalThis.gc();
    return [process.memoryUsage.rss() / 2 ** 20, records.dropped];
  };
  const [[early], [late, dropped]] = [await residentAfter(5e6), await residentAfter(45e6)];
  report("memory after 50 million kernels, beyond that after 5", late - early, "MB", { atMost: 10 });
  report("records dropped meanwhile", dropped, "");
}

// A step launches 220 kernels. On the double each launch takes 4.1 µs, or 6.2 when traced, joining 10 ms and leaving 4.
async function sampledTracing(cupti) {
  kit.loadTf().backend().isUsingGpuDevice = true;
  gpu("set 0 context 1");
  cupti("h100");
  const profiler = new GpuProfiler({ ...quiet, kernels: "sample" });
  const calls = () => [cupti("calls cuptiSubscribe"), cupti("calls cuptiFinalize")];
  const [truths, plainMs, touched] = [{ gemm: 0, norm: 0, copy: 0 }, [], []];
  const start = performance.now();
  for (let step = 0; performance.now() - start < 150_000 * SCALE; step++) {
    // The mix drifts, and differs from step to step.
    const counts = {
      gemm: 100 + (step % 41),
      norm: 60 + ((7 * step) % 23),
      copy: 29 + Math.floor((performance.now() - start) / 30_000),
    };
    const [[joins, leaves], stepStart] = [calls(), performance.now()];
    profiler.measure("step", () =>
      cupti(
        Object.entries(counts)
          .map(([name, count]) => `burst ${count} ${name}`)
          .join("\n"),
      ),
    );
    const ms = performance.now() - stepStart;
    for (const name in truths) truths[name] += counts[name];
    if (joins > leaves || calls()[0] > joins) touched.push({ atMs: stepStart - start, ms });
    else plainMs.push(ms);
  }
  const { kernels, sampled } = await profiler.kernels();
  profiler.stop();
  const [{ median }, allMs] = [spread(plainMs), performance.now() - start];
  const percentIn = (from, to) =>
    (100 * touched.reduce((sum, { atMs, ms }) => sum + (atMs >= from && atMs < to ? ms - median : 0), 0)) / (to - from);
  report("an untraced step", median, "ms");
  report("steps that were traced", sampled.tracedSteps, `of ${sampled.steps}`);
  report("time lost in the first minute", percentIn(0, 0.4 * allMs), "%", { atMost: 1 });
  report("time lost after that", percentIn(0.4 * allMs, allMs), "%", { atMost: 1 });
  const all = Object.values(truths).reduce((a, b) => a + b);
  const errors = kernels.map(({ name, share }) => 100 * Math.abs(share - truths[name] / all));
  report("the largest error of a kernel's share", Math.max(...errors), "points", { atMost: 2 });
}

const onDouble = (measure) => ({
  run: () =>
    hasCuptiDouble
      ? measure(createRequire(import.meta.url)(cudaJobFile).command)
      : console.log("  skipped: needs cupti.h"),
  needsDouble: true,
});

export const benchmarks = {
  "kernel tracing": onDouble(timeOfLaunches),
  "sampled kernel tracing": onDouble(sampledTracing),
  "memory of kernel tracing": onDouble(memoryOfLaunches),
};
