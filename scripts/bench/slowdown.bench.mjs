// Two processes of the same code differ by more than a profiler costs. So the watching is switched on and off inside
// one process, and each figure is the median of many paired turns.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { countFlops, defaultHooks, fitCallback, GpuProfiler, profileOps, TensorBoardHook } from "tensorglass";
import { slowdownsByCrossover } from "./crossover.mjs";
import { interleave, quiet, report, slowdowns, spread } from "./harness.mjs";
import { slowdownsOfProcesses } from "./whole-processes.mjs";
import { buildWithout, MEMORY_AND_ENDING } from "./without-parts.mjs";

const SCALE = Number(process.env.BENCH_SCALE ?? 1);
const SHORT_TURNS = { pairs: 600 * SCALE, steps: 6 };
// Long enough for each turn to hold what the hooks do only every 100 steps.
const LONG_TURNS = { pairs: 100 * SCALE, steps: 100 };
// Linux takes a new thread for a busy one at first, and for a tenth of a second crowds the job's threads onto one core.
const SETTLING_STEPS = 25;
const PROCESSES = Math.ceil(9 * SCALE);
// Long enough for the watch on host memory to take its first looks.
const CROSSOVER = { rounds: Math.ceil(11 * SCALE), steps: 2000 };

// Loading tfjs takes a second, which the benchmarks that merely list this file need not pay.
const loadJob = () => import("./training-job.mjs");

async function startJob(size) {
  const { SIZES, TrainingJob } = await loadJob();
  const job = await TrainingJob.calibrated(SIZES[size]);
  const { byKernel } = await profileOps(job.step);
  const kernels = byKernel.reduce((sum, { calls }) => sum + calls, 0);
  report(`a step of ${kernels} kernels, on a batch of ${job.batchSize}`, await job.timeSteps(100), "ms");
  return job;
}

/** `off` and `on` each run a turn, and give its milliseconds a step. Returns the median slowdown. */
async function compare(label, pairs, { off, on }, target) {
  await interleave(Math.ceil(pairs / 20), { off, on });
  const ms = await interleave(pairs, { off, on });
  const percents = slowdowns(ms.on, ms.off);
  report(label, percents, "%", target);
  // The host's speed drifts after the step has been calibrated.
  report("  of a step that took", spread(ms.off).median, "ms");
  return spread(percents).median;
}

/** A turn of a new profiler, with a section for each step. */
async function inSections(job, steps, settlingSteps = SETTLING_STEPS, options = {}) {
  const profiler = new GpuProfiler({ ...quiet, ...options });
  const step = async () => {
    const section = profiler.section("step");
    await job.step();
    section[Symbol.dispose]();
  };
  const ms = await job.timeSteps(steps, step, settlingSteps);
  profiler.stop();
  return ms;
}

async function byProfiler() {
  const job = await startJob("tiny");
  const { pairs, steps } = SHORT_TURNS;
  const off = () => job.timeSteps(steps);
  await compare(
    "nothing against nothing",
    pairs,
    { off, on: () => job.timeSteps(steps, job.step, SETTLING_STEPS) },
    { atLeast: -0.7, atMost: 0.7 },
  );
  await compare("a profiler, one section a step", pairs, { off, on: () => inSections(job, steps) }, { atMost: 1.5 });
}

async function byStacks() {
  const job = await startJob("tiny");
  const turnWith = (stacks) => () => inSections(job, 2 * SHORT_TURNS.steps, SETTLING_STEPS, { stacks });
  const turns = { off: turnWith(false), on: turnWith(true) };
  await compare("a profiler with stacks, against one without", SHORT_TURNS.pairs / 3, turns, { atMost: 2 });
}

async function byMemoryAndEnding() {
  const { batchSize } = await startJob("tiny");
  const builds = [await buildWithout("less", MEMORY_AND_ENDING), await buildWithout("whole", [])];
  const percents = await slowdownsByCrossover({ ...CROSSOVER, batchSize, builds });
  report("a recording profiler, against a build without these", percents, "%", { atMost: 0.5 });
}

/** Its turns end before the watch on host memory acts. */
async function byRecording() {
  const job = await startJob("tiny");
  const parent = mkdtempSync(join(tmpdir(), "tensorglass-"));
  const turn = (runDir) => inSections(job, LONG_TURNS.steps, SETTLING_STEPS, { runDir });
  const turns = { off: () => turn(false), on: () => turn(mkdtempSync(join(parent, "run-"))) };
  await compare("a profiler that records, against one that does not", 2 * LONG_TURNS.pairs, turns, { atMost: 0.5 });
  rmSync(parent, { recursive: true });
}

async function withLargeKernels() {
  const job = await startJob("large");
  const turns = { off: () => job.timeSteps(2), on: () => inSections(job, 2, SETTLING_STEPS / 5) };
  await compare("a profiler, one section a step", SHORT_TURNS.pairs / 3, turns);
}

async function byHooks() {
  const job = await startJob("tiny");
  const { pairs, steps } = LONG_TURNS;
  const parent = mkdtempSync(join(tmpdir(), "tensorglass-"));
  const on = async () => {
    const folder = mkdtempSync(join(parent, "turn-"));
    const profiler = new GpuProfiler({ ...quiet, runDir: join(folder, "run") });
    const hooks = [...defaultHooks(), new TensorBoardHook({ logDir: folder })];
    const ms = await job.timeFit(steps, [fitCallback(job.model, { ...quiet, profiler, hooks })], SETTLING_STEPS);
    profiler.stop();
    return ms;
  };
  const turns = { off: () => job.timeFit(steps), on };
  await compare("default hooks, TensorBoard, leak sites and recording", pairs, turns, { atMost: 3 });
  rmSync(parent, { recursive: true });
}

async function byOps() {
  const [job, { tf }] = [await startJob("tiny"), await loadJob()];
  const { pairs, steps } = SHORT_TURNS;
  const off = () => job.timeSteps(steps);
  const under = (watch) => async () => {
    let ms;
    await watch(async () => {
      ms = await off();
    });
    return ms;
  };
  await compare("countFlops", pairs / 2, { off, on: under(countFlops) }, { atMost: 3 });
  const ours = await compare("profileOps", pairs / 2, { off, on: under(profileOps) });
  const theirs = await compare("tf.profile", pairs / 2, { off, on: under(tf.profile) });
  report("profileOps' slowdown beside tf.profile's", ours / theirs, "×", { atMost: 0.5 });
}

/** With `flags`, under `tensorglass run`. `nodeFlags` are for the watched job alone, and `commonFlags` for both. */
async function inWholeProcesses(label, watching, { flags, nodeFlags = [], commonFlags = [], target } = {}) {
  const { batchSize } = await startJob("tiny");
  const folder = mkdtempSync(join(tmpdir(), "tensorglass-"));
  const jobOf = (when, ...own) => [
    process.execPath,
    ...commonFlags,
    ...own,
    "scripts/bench/training-process.mjs",
    when,
    batchSize,
  ];
  const launcher = () =>
    flags ? ["dist/cli.js", "run", "--out", mkdtempSync(join(folder, "run-")), ...flags, "--"] : [];
  const watched = () => [...launcher(), ...jobOf(watching, ...nodeFlags)];
  const { early, late } = await slowdownsOfProcesses(PROCESSES, jobOf("never"), watched);
  report(`${label}, at first`, early, "%");
  report(`${label}, later`, late, "%", target);
  rmSync(folder, { recursive: true });
}

async function heapOfLiveTensors() {
  const { tf } = await loadJob();
  const count = 1e6;
  const heap = () => globalThis.gc() ?? process.memoryUsage().heapUsed;
  const tensors = new Array(count).fill(null);
  const bytesEach = () => {
    const before = heap();
    for (let i = 0; i < count; i++) tensors[i] = tf.scalar(1);
    const after = heap();
    for (const tensor of tensors) tensor.dispose();
    tensors.fill(null);
    return (after - before) / count;
  };
  bytesEach(); // tfjs's own tables grow once
  const alone = bytesEach();
  const profiler = new GpuProfiler(quiet);
  report("tfjs's own heap for each of a million tensors", alone, "bytes");
  report("what a profiler adds", bytesEach() - alone, "bytes", { atMost: 100 });
  profiler.stop();
}

export const benchmarks = {
  "slowdown by the profiler": { run: byProfiler },
  "slowdown of a step of large kernels": { run: withLargeKernels },
  "slowdown by stacks": { run: byStacks },
  "slowdown by recording": { run: byRecording },
  "slowdown by hooks": { run: byHooks },
  "slowdown by FLOP counting and the op table": { run: byOps },
  "slowdown by accounting for host memory and the ending": { run: byMemoryAndEnding },
  "slowdown in whole processes, under run": {
    run: () => inWholeProcesses("tensorglass run", "never", { flags: [], target: { atMost: 3 } }),
  },
  // This leaves out what a large young generation costs, and so is no measure of a job's defaults.
  "slowdown in whole processes, with pretenuring off on both sides": {
    run: () =>
      inWholeProcesses("tensorglass run", "never", { flags: [], commonFlags: ["--no-allocation-site-pretenuring"] }),
  },
  "slowdown in whole processes, without stacks": {
    run: () => inWholeProcesses("tensorglass run --no-stacks", "never", { flags: ["--no-stacks"] }),
  },
  "slowdown in whole processes, by V8's profiler alone": {
    run: () =>
      inWholeProcesses("no tensorglass", "never", { nodeFlags: ["-r", "./scripts/bench/bare-v8-profiler.cjs"] }),
  },
  // A package that is loaded before tfjs can have V8 enlarge it sooner, and V8 then makes some of tfjs's short-lived objects old.
  "slowdown in whole processes, by a large young generation alone": {
    run: () => inWholeProcesses("no profiler", "never", { nodeFlags: ["--min-semi-space-size=16"] }),
  },
  "slowdown in whole processes, by a profiler": { run: () => inWholeProcesses("one section a step", "always") },
  "slowdown in whole processes, once a profiler has stopped": {
    run: () => inWholeProcesses("a stopped profiler", "earlier"),
  },
  "heap of live tensors": { run: heapOfLiveTensors },
};
