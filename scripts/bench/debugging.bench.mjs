import { GpuProfiler, healthStats } from "tensorglass";
import { run } from "../steps.mjs";
import { interleave, quiet, ratios, report, timeMs } from "./harness.mjs";
import { compareSteps, createJob } from "./training.mjs";

function inJs(values) {
  let sum = 0;
  let sumAbs = 0;
  let sumSquares = 0;
  let maxAbs = 0;
  let zeros = 0;
  for (let i = 0; i < values.length; i++) {
    const value = values[i];
    const size = Math.abs(value);
    sum += value;
    sumAbs += size;
    sumSquares += value * value;
    if (size > maxAbs) maxAbs = size;
    if (size === 0) zeros++;
  }
  return [sum, sumAbs, sumSquares, maxAbs, zeros];
}

async function health() {
  run("c++", ["-O3", "-march=native", "scripts/bench/plain_read.cc", "-o", "out/plain_read"]);
  const values = new Float32Array(25e6).map((_, i) => Math.sin(i));
  for (let i = 0; i < 10_000; i++) inJs(values.subarray(0, 100)); // so that V8 compiles all of it
  const { read, js, native } = await interleave(25, {
    read: () => Number(run("out/plain_read", [], { quiet: true })),
    js: () => timeMs(() => inJs(values)),
    native: () => timeMs(() => healthStats({ params: [values] })),
  });
  report("a plain native read of 25 million floats", read, "ms");
  report("a JS loop", js, "ms");
  report("healthStats", native, "ms");
  report("speed beside JS", ratios(js, native), "×", { atLeast: 4 });
  report("time beside the plain read", ratios(native, read), "×", { atMost: 1.7 });
}

async function census() {
  const job = await createJob();
  const withCensus = (tracing) => async () => {
    const profiler = new GpuProfiler({ ...quiet, sync: false });
    profiler.census();
    // Scalars are the worst group to trace: each step makes several.
    const grown = tracing ? job.tf.scalar(1) : [];
    profiler.census();
    const ms = await job.steps(100, async (step) => {
      await profiler.measure("step", job.step);
      if (step === 99) profiler.census();
    });
    profiler.stop();
    job.tf.dispose(grown);
    return ms;
  };
  const cases = { "census every 100 steps": withCensus(false), "the same, while tracing a leak": withCensus(true) };
  await compareSteps(
    50,
    () => job.steps(100),
    cases,
    Object.fromEntries(Object.keys(cases).map((name) => [name, { atMost: 3 }])),
  );
}

export const benchmarks = { "health statistics": { run: health }, "census slowdown": { run: census } };
