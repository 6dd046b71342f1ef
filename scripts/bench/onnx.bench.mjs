// What the always-on part costs a model of 2 ms, in paired turns as in slowdown.bench.mjs.
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { GpuProfiler } from "tensorglass";
import { interleave, quiet, report, slowdowns } from "./harness.mjs";
import { startModel } from "./onnx-job.mjs";
import { slowdownsOfProcesses } from "./whole-processes.mjs";

const SCALE = Number(process.env.BENCH_SCALE ?? 1);
const PAIRS = 300 * SCALE;
// Linux crowds a job's threads for a tenth of a second after a new one starts.
const SETTLING_RUNS = 60;

async function byProfiler() {
  // A first profiler attaches for good, so that the session is one whose loading was seen.
  new GpuProfiler(quiet).stop();
  const model = await startModel();
  report(`a run, on an image ${model.width} wide`, await model.timeRuns(200), "ms");
  const folder = mkdtempSync(join(tmpdir(), "tensorglass-"));
  const turn = (start) => async () => {
    const profiler = start();
    await model.timeRuns(SETTLING_RUNS);
    const ms = await model.timeRuns();
    profiler?.stop();
    return ms;
  };
  const ms = await interleave(PAIRS, {
    off: turn(() => null),
    same: turn(() => null),
    on: turn(() => new GpuProfiler(quiet)),
    recording: turn(() => new GpuProfiler({ ...quiet, runDir: mkdtempSync(join(folder, "run-")) })),
  });
  report("nothing against nothing", slowdowns(ms.same, ms.off), "%", { atLeast: -0.5, atMost: 0.5 });
  report("a profiler", slowdowns(ms.on, ms.off), "%", { atMost: 1 });
  report("a profiler that records", slowdowns(ms.recording, ms.off), "%", { atMost: 1 });
  rmSync(folder, { recursive: true });
}

/** This also has the cost of the wrappers that stay once a profiler has stopped. */
async function underRun() {
  const { width } = await startModel();
  const folder = mkdtempSync(join(tmpdir(), "tensorglass-"));
  const job = [process.execPath, "scripts/bench/onnx-job.mjs", width];
  for (const flags of [["--no-stacks"], []]) {
    const watched = () => ["dist/cli.js", "run", "--out", mkdtempSync(join(folder, "run-")), ...flags, "--", ...job];
    const { early, late } = await slowdownsOfProcesses(Math.ceil(9 * SCALE), job, watched);
    const label = ["tensorglass run", ...flags].join(" ");
    report(`${label}, at first`, early, "%");
    report(`${label}, later`, late, "%", { atMost: 1 });
  }
  rmSync(folder, { recursive: true });
}

async function startOfWorker() {
  const folder = mkdtempSync(join(tmpdir(), "tensorglass-"));
  const job = "scripts/bench/brief-workers-job.mjs";
  const msOf = (...args) => Number(execFileSync(process.execPath, args, { stdio: ["ignore", "pipe", "ignore"] }));
  const watched = (...flags) =>
    msOf("dist/cli.js", "run", "--out", mkdtempSync(join(folder, "run-")), ...flags, "--", process.execPath, job);
  const ms = await interleave(Math.ceil(9 * SCALE), {
    alone: () => msOf(job),
    "tensorglass run --no-stacks": () => watched("--no-stacks"),
    "tensorglass run": () => watched(),
  });
  for (const [label, values] of Object.entries(ms)) report(label, values, "ms");
  rmSync(folder, { recursive: true });
}

export const benchmarks = {
  "starting a worker": { run: startOfWorker },
  "slowdown of an ONNX model by a profiler": { run: byProfiler },
  "slowdown of an ONNX model in whole processes": { run: underRun },
};
