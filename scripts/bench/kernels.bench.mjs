// What tracing costs for each launch, on the double of libcupti.
import { createRequire } from "node:module";
import { GpuProfiler } from "tensorglass";
import { cudaJobFile, hasCuptiDouble } from "../../test/doubles/build.mjs";
import { quiet, report } from "./harness.mjs";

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

const onDouble = (measure) => ({
  run: () =>
    hasCuptiDouble
      ? measure(createRequire(import.meta.url)(cudaJobFile).command)
      : console.log("  skipped: needs cupti.h"),
  needsDouble: true,
});

export const benchmarks = {
  "kernel tracing": onDouble(timeOfLaunches),
  "memory of kernel tracing": onDouble(memoryOfLaunches),
};
