import { AsyncLocalStorage } from "node:async_hooks";
import { existsSync, readdirSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { GpuProfiler } from "tensorglass";
import { doubleEnv, hasCudaTensorFlow } from "../../test/doubles/build.mjs";
import { root, run, toolsDir } from "../steps.mjs";
import { block, gpu, interleave, quiet, ratios, report, threadCpuSeconds, timeMs } from "./harness.mjs";

const MB = 2 ** 20;

function enterAndExit(profiler, count) {
  for (let i = 0; i < count; i++) profiler.section("step")[Symbol.dispose]();
}

const compileBareTimer = () => run("c++", ["-O2", "scripts/bench/bare_timer.cc", "-o", "out/bare_timer"]);
const printed = (command, ...args) => run(command, args, { quiet: true }).split(" ").map(Number);

function residentMb() {
  globalThis.gc();
  return process.memoryUsage.rss() / MB;
}

async function sectionEdges() {
  const count = 1000; // the marks are cleared outside the timing, before their buffers grow
  const profiler = new GpuProfiler({ ...quiet, sync: false });
  const { now } = createRequire(import.meta.url)(join(root, "build/Release/tensorglass.node"));
  const context = new AsyncLocalStorage();
  const repeat = (body) => () =>
    timeMs(() => {
      for (let i = 0; i < count; i++) body();
    });
  const nothing = () => {};
  const { section, measure, end, least, mark } = await interleave(1000, {
    section: () => timeMs(() => enterAndExit(profiler, count)),
    measure: repeat(() => profiler.measure("measured", nothing)),
    end: repeat(() => profiler.section("ended").end().gpu.energyJoules.value),
    // What a section needs before any figure: a call of the addon that reads the clock at each edge, and a context.
    least: () =>
      timeMs(() => {
        for (let i = 0; i < count; i++) {
          context.enterWith({ outer: context.getStore() && null, start: now() });
          now();
        }
      }),
    mark() {
      performance.clearMarks();
      performance.clearMeasures();
      return timeMs(() => {
        for (let i = 0; i < count; i++) {
          performance.mark("start");
          performance.measure("step", "start");
        }
      });
    },
  });
  report("performance.mark and measure", mark, "µs");
  report("two calls of the addon and an async context", least, "µs");
  for (const [label, micros] of Object.entries({ using: section, measure })) {
    report(label, micros, "µs");
    report("  beside performance.mark and measure", ratios(micros, mark), "×", { atMost: 2 });
  }
  report("section().end() and one figure", end, "µs", { atMost: 5 });
}

async function samplerCpu() {
  const python = join(toolsDir, "consumers/bin/python");
  compileBareTimer();
  const results = await interleave(9, {
    bare: () => printed("out/bare_timer", "20")[0],
    ...(existsSync(python) && { python: () => printed(python, "scripts/bench/poll_nvml.py")[0] }),
    sampler() {
      const profiler = new GpuProfiler(quiet);
      block(50);
      const before = threadCpuSeconds("tg-");
      block(2000);
      const seconds = threadCpuSeconds("tg-") - before;
      profiler.stop();
      return (seconds / 100) * 1e6;
    },
  });
  report("a thread that only wakes, per tick", results.bare, "µs");
  report("all of the sampler's threads, per tick", results.sampler, "µs");
  report("ratio to the thread that only wakes", ratios(results.sampler, results.bare), "×", { atMost: 1.5 });
  report(
    "share of a core",
    results.sampler.map((micros) => micros / 200),
    "%",
    { atMost: 0.5 },
  );
  if (!results.python) return console.log("  nvidia-ml-py is not installed: no Python baseline");
  report("a Python thread on nvidia-ml-py, per tick", results.python, "µs");
  report("ratio to Python", ratios(results.sampler, results.python), "×", { atMost: 0.5 });
}

async function samplerOnH100() {
  const percentOf = (options, isUnderTfjs) => () =>
    Number(
      run(process.execPath, ["scripts/bench/h100-sampler-job.mjs", JSON.stringify({ options, isUnderTfjs })], {
        quiet: true,
        env: { ...process.env, ...doubleEnv("h100 0") },
      }),
    );
  compileBareTimer();
  const { bare, byDefault, seldom, tfjs } = await interleave(3, {
    bare: () => printed("out/bare_timer", "20")[0] / 200,
    byDefault: percentOf({}),
    seldom: percentOf({ intervalMs: 100 }),
    ...(hasCudaTensorFlow && { tfjs: percentOf({}, true) }),
  });
  report("a thread that only wakes every 20 ms", bare, "% of a core");
  report("the sampler, by default", byDefault, "% of a core", { atMost: 2 });
  report("with intervalMs: 100", seldom, "% of a core", { atMost: 0.8 });
  if (tfjs) report("beside TensorFlow's allocator", tfjs, "% of a core", { atMost: 0.8 });
}

async function driverCalls() {
  const profiler = new GpuProfiler(quiet);
  const { rate } = await interleave(5, {
    rate() {
      const [start, before] = [performance.now(), gpu("nvmlCalls")];
      for (let i = 0; i < 400; i++) profiler.measure("step", () => block(5));
      return (1000 * (gpu("nvmlCalls") - before)) / (performance.now() - start);
    },
  });
  report("NVML calls for one card", rate, "a second", { atMost: 170 });
}

// Half are requests, and half lie inside those. All are open at once, and end in another order than they began.
const OPEN_SECTIONS = `
  import { setTimeout as sleep } from "node:timers/promises";
  import { GpuProfiler } from "tensorglass";
  const [count, isOn] = JSON.parse(process.argv[1]);
  const profiler = new GpuProfiler({ logger: { info() {}, warn() { process.exit(1); }, error() {} } });
  const measure = isOn ? (name, body) => profiler.measure(name, body) : (_, body) => body();
  let waiting = count / 2, openAll;
  const allOpen = new Promise((resolve) => (openAll = resolve));
  const inner = async (index) => {
    if (--waiting === 0) openAll();
    await allOpen;
    await sleep(index % 100);
  };
  const request = (_, index) => measure("request", () => sleep(index % 100).then(() => measure("in", () => inner(index))));
  const before = process.cpuUsage();
  await Promise.all(Array.from({ length: count / 2 }, request));
  const { user, system } = process.cpuUsage(before);
  console.log((user + system) / 1000);`;

async function openSections() {
  const cpuMs = (count, isOn) => () =>
    printed(process.execPath, "--input-type=module", "-e", OPEN_SECTIONS, JSON.stringify([count, isOn]))[0];
  const cases = { few: cpuMs(8000, true), many: cpuMs(32_000, true), bare: cpuMs(32_000, false) };
  const { few, many, bare } = await interleave(9, cases);
  report("8,000 open sections, CPU", few, "ms");
  report("32,000 open sections, CPU", many, "ms");
  report("the same tasks with no sections", bare, "ms");
  report("ratio of 32,000 to 8,000", ratios(many, few), "×", { atMost: 5 });
}

async function blockedSampling() {
  compileBareTimer();
  const { bare, share } = await interleave(9, {
    bare: () => printed("out/bare_timer", "1")[1],
    share() {
      const profiler = new GpuProfiler({ ...quiet, intervalMs: 1 });
      const section = profiler.section("blocked");
      for (const end = performance.now() + 2000; performance.now() < end; );
      const { gpu, durationSeconds } = section.end();
      profiler.stop();
      return gpu.sampleCount / durationSeconds.value / 10;
    },
  });
  report("ticks of a thread that only wakes", bare, "%");
  report("samples taken of those due", share, "%", { atLeast: 95 });
}

function spikes() {
  gpu("h100 0");
  const profiler = new GpuProfiler(quiet);
  const peakOf = (bytes) => {
    const section = profiler.section("any");
    gpu(`set 0 used ${bytes}`);
    block(30);
    gpu("set 0 used 0");
    return section.end().gpu.memoryUsedPeakBytes.value;
  };
  const sizes = Array.from({ length: 30 }, (_, i) => (((i * 7) % 30) + 1) * 100 * MB);
  const right = sizes.filter((bytes) => peakOf(bytes) === bytes && peakOf(0) === 0);
  report("spikes of 30 ms in their own section only", right.length, "of 30", { atLeast: 30 });
}

async function startAndStop() {
  const cycle = () => new GpuProfiler(quiet).stop();
  report("start and stop", (await interleave(200, { ms: () => timeMs(cycle) })).ms, "ms", { atMost: 5 });
  const after = async (count) => {
    for (let i = 0; i < count; i++) cycle();
    for (let i = 0; i < 5; i++) await new Promise((resolve) => setTimeout(resolve, 100, globalThis.gc()));
    return [readdirSync("/proc/self/task").length, readdirSync("/proc/self/fd").length, residentMb()];
  };
  const [before, later] = [await after(10_000), await after(10_000)];
  report("threads left by 10,000 more", later[0] - before[0], "", { atMost: 0 });
  report("descriptors left by 10,000 more", later[1] - before[1], "", { atMost: 0 });
  report("resident memory left by 10,000 more", later[2] - before[2], "MB", { atMost: 5 });
}

function energy() {
  const profiler = new GpuProfiler(quiet);
  // The counter is only up to date at the moment it steps.
  const atStep = () => {
    const stale = gpu("counter 0");
    while (gpu("counter 0") === stale);
    return gpu("counter 0");
  };
  const errors = Array.from({ length: 5 }, (_, round) => {
    block(500);
    const first = atStep();
    const name = `round ${round}`;
    for (let i = 0; i < 150; i++) {
      const section = profiler.section(name);
      gpu(`power 0 ${80 + ((i * 97 + round * 31) % 320)}`);
      block(5 + ((i * 13) % 90));
      section.end();
    }
    const last = profiler.measure(name, atStep);
    return Math.abs(100 * (profiler.sections().at(-1).gpu.energyJoules.value / (last - first) - 1));
  });
  report("150 sections at changing power, off the counter by", errors, "%", { atMost: 1 });
}

function memoryGrowth() {
  const profiler = new GpuProfiler({ ...quiet, sync: false });
  enterAndExit(profiler, 1e6);
  const before = residentMb();
  enterAndExit(profiler, 9e6);
  report("resident after 1 million sections", before, "MB");
  report("growth by 10 million", residentMb() - before, "MB", { atMost: 5 });
}

export const benchmarks = {
  "section edges": { run: sectionEdges },
  "section edges, with CUDA's pool in use": {
    run() {
      gpu("allocate 0 1e9");
      return sectionEdges();
    },
    needsDouble: true,
  },
  "sampler CPU": { run: samplerCpu },
  "sampler on an H100's costs": { run: samplerOnH100 },
  "driver calls": { run: driverCalls, needsDouble: true },
  "many open sections": { run: openSections },
  "sampling while JS is blocked": { run: blockedSampling },
  "memory spikes": { run: spikes, needsDouble: true },
  "start and stop": { run: startAndStop },
  energy: { run: energy, needsDouble: true },
  "memory growth": { run: memoryGrowth },
};
