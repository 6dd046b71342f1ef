// Kernel tracing against kernels of known length. Each library is tried in a process of its own, which is this file.
import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { GpuProfiler } from "tensorglass";
import { root } from "../steps.mjs";
import { near, noted, same, skipped } from "./rows.mjs";

const ownFile = fileURLToPath(import.meta.url);
const quiet = { info() {}, warn() {}, error() {} };
const CUPTI_TOO_OLD = -17;

/** `libraries` are files of libcupti. The empty one stands for whichever tensorglass finds. */
export async function* kernelTracing({ workloadFile, libraries, scale, out }) {
  for (const [index, library] of libraries.entries()) {
    const env = { ...process.env, ...(library && { TENSORGLASS_CUPTI: library }) };
    if (library) yield noted("libcupti", library);
    for (const [part, [ending]] of Object.entries(PARTS)) {
      const args = [ownFile, part, workloadFile, scale, `${out}.${part}-${index + 1}`];
      const { stdout, status, signal } = spawnSync(process.execPath, args, { env, encoding: "utf8", timeout: 120_000 });
      yield* stdout.split("\n").flatMap((line) => (line.startsWith('{"check"') ? JSON.parse(line) : []));
      yield same(ending, 0, status ?? signal);
    }
  }
}

function microsALaunch(workload, count) {
  const rounds = Array.from({ length: 5 }, () => {
    const start = performance.now();
    workload.launchEmpty(count);
    const micros = (1000 * (performance.now() - start)) / count;
    workload.finish();
    return micros;
  });
  return rounds.sort((a, b) => a - b)[2];
}

function tfjsOnGpu() {
  try {
    const tf = createRequire(`${process.cwd()}/`)("@tensorflow/tfjs-node-gpu");
    return tf.backend().isUsingGpuDevice ? tf : null;
  } catch {
    return null;
  }
}

async function* checkOneLibrary(workload, scale, runDir) {
  const count = Math.ceil(20_000 * scale);
  const off = microsALaunch(workload, count);
  const profiler = new GpuProfiler({ kernels: true, runDir, logger: quiet });
  const { error } = await profiler.kernels();
  if (error?.startsWith("No libcupti")) return yield skipped("kernel tracing", "libcupti");
  yield same("CUPTI starts", null, error);
  if (error) return;

  // None of these waits, so each one's work runs while later sections are open.
  profiler.measure("spin 50", () => workload.launch(0.05));
  profiler.measure("spin 5", () => workload.launch(0.005));
  profiler.measure("threads", () => workload.launchFromThreads(1000));
  profiler.measure("copies", () => workload.copy(2 ** 20));
  const { sections, records, kernels } = await profiler.kernels();
  const of = (path) => sections.find((row) => row.path === path);
  for (const ms of [50, 5])
    yield near(`a kernel of ${ms} ms in its own section, ms`, ms, 1000 * of(`spin ${ms}`).busySeconds.value, 0.1);
  yield same("its name is demangled", true, /spinFor\(unsigned long long\)/.test(kernels[0]?.name));
  yield same("kernels that four threads launched in one section", 4000, of("threads").kernelCount.value);
  const { copies, memsets } = of("copies");
  const bytes = [copies.hostToDevice, copies.deviceToDevice, copies.deviceToHost, memsets].map(
    (each) => each.bytes.value,
  );
  yield same(
    "bytes copied up, across and down, and set",
    Array(4)
      .fill(2 ** 20)
      .join(),
    bytes.join(),
  );
  for (const [name, found] of Object.entries(records)) yield same(`records: ${name}`, 0, found);

  const on = microsALaunch(workload, count);
  const usedMiB = () => new GpuProfiler({ runDir: false }).stop().gpu.memoryUsedPeakBytes.value / 2 ** 20;
  const before = usedMiB();
  microsALaunch(workload, 10 * count);
  yield near(`the card's memory after ${50 * count} more kernels, MiB`, before, usedMiB(), 16);
  const { total } = await profiler.kernels();
  yield same("all kernels have a record", 4002 + 55 * count, total.kernelCount.value);
  profiler.stop();
  for (const [state, micros] of Object.entries({ off, on, "off again": microsALaunch(workload, count) }))
    yield noted(`µs a launch with tracing ${state}`, micros);

  const again = new GpuProfiler({ kernels: true });
  const tf = tfjsOnGpu();
  again.measure("again", () => (tf ? tf.ones([512, 512]).matMul(tf.ones([512, 512])) : workload.launch(0.001)));
  const traced = (await again.kernels()).sections[0].busySeconds;
  yield same(`tracing starts again, and sees ${tf ? "tfjs-node-gpu's kernels" : "a kernel"}`, true, traced.value > 0);
  if (!tf) yield skipped("tfjs-node-gpu's kernels", "tfjs-node-gpu in the current folder");
  execFileSync(process.execPath, ["-e", ""]);
  workload.launch(0.2);
}

// In a process that has no context yet, so that no allocation is missed.
async function* checkAllocations(workload, _, runDir) {
  const profiler = new GpuProfiler({ kernels: true, runDir, logger: quiet });
  if ((await profiler.kernels()).error) return yield skipped("traced allocations", "a libcupti that starts");
  const spike = (mebibytes) => [workload.allocatePlain(mebibytes * 2 ** 20), workload.freeLastPlain()];
  profiler.measure("outer", () => {
    spike(256);
    profiler.measure("inner", () => spike(64));
  });
  workload.startCapturing();
  await profiler.measure("capture", () => sleep(300));
  const { total } = await profiler.kernels();
  yield same("captures on another thread that tracing ruined", 0, workload.stopCapturing());
  yield same("captured launches that are called lost", null, total.kernelCount.reason);
  const [outer, inner] = profiler.sections().map(({ gpu }) => gpu.allocatedPeakBytes.value / 2 ** 20);
  yield near("inner section's traced allocations, MiB", 64, inner, 1);
  yield near("outer section's traced allocations, MiB", 256, outer, 1);
}

// It drives the addon itself, since sampling otherwise waits for a framework that it knows.
async function* checkJoiningAndLeaving(workload, scale) {
  const maps = () => readFileSync("/proc/self/maps", "utf8");
  new GpuProfiler({ runDir: false, logger: quiet }).stop();
  const addon = createRequire(import.meta.url)(/\/.*tensorglass\.node$/m.exec(maps())[0]);
  const doctor = spawnSync(process.execPath, [join(root, "dist/cli.js"), "doctor", "--json"], { encoding: "utf8" });
  const library = /(\/\S+) starts$/.exec(
    JSON.parse(doctor.stdout).checks.find(({ name }) => name === "Kernel tracing").detail,
  )?.[1];
  if (!library) return yield skipped("joining and leaving", "a libcupti that starts");
  const count = Math.ceil(20_000 * scale);
  const before = microsALaunch(workload, count);
  const [windows, prices] = [Math.ceil(100 * scale), { joining: [], leaving: [] }];
  let whole = 0;
  for (let window = 0; window < windows; window++) {
    let start = performance.now();
    const account = addon.joinCupti(library);
    if (account.code === CUPTI_TOO_OLD) return yield skipped("joining and leaving", "CUPTI 13");
    prices.joining.push(performance.now() - start);
    workload.launchEmpty(200);
    workload.finish();
    start = performance.now();
    const fault = account.leave();
    prices.leaving.push(performance.now() - start);
    const { nodes, unattributed } = account.report();
    if (!fault && nodes[0].byKind[0].count === 200 && unattributed === 0) whole++;
  }
  yield same("windows of sampled tracing that have all their kernels", windows, whole);
  for (const [act, all] of Object.entries(prices))
    yield noted(`ms for ${act} CUPTI`, all.sort((a, b) => a - b)[all.length >> 1]);
  yield noted("µs a launch before the first window", before);
  yield noted("µs a launch after the last", microsALaunch(workload, count));
}

/** Each runs in a process of its own, whose end is a check too. */
const PARTS = {
  kernels: ["exit with traced work in flight, after a child process", checkOneLibrary],
  allocations: ["exit after traced allocations and captures", checkAllocations],
  windows: ["exit after joining and leaving CUPTI", checkJoiningAndLeaving],
};

if (process.argv[1] === ownFile) {
  const [part, file, scale, runDir] = process.argv.slice(2);
  const workload = file.endsWith(".node") ? createRequire(import.meta.url)(file) : await import(file);
  for await (const row of PARTS[part][1](workload, Number(scale), runDir)) console.log(JSON.stringify(row));
}
