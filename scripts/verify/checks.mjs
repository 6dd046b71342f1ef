// The hardware check, in order. Each check yields rows.
import { execFile } from "node:child_process";
import { setImmediate as yieldToLoop } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { GpuProfiler } from "tensorglass";
import { compileProbe } from "./compile.mjs";
import { kernelTracing } from "./kernel-checks.mjs";
import { languageModel } from "./language-checks.mjs";
import { near, noted, same, skipped } from "./rows.mjs";
import { threadCpuSeconds } from "./thread-cpu.mjs";

const MiB = 2 ** 20;
const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
const mean = (values) => values.reduce((a, b) => a + b) / values.length;
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
const output = (command, ...args) =>
  promisify(execFile)(command, args).then(
    ({ stdout }) => stdout,
    () => null,
  );

async function smi(device, fields) {
  const text = await output(
    "nvidia-smi",
    `--id=${device.nvmlIndex}`,
    `--query-gpu=${fields}`,
    "--format=csv,noheader,nounits",
  );
  return text?.trim().split(", ");
}

async function nvmlPy({ device, python }, counterSeconds = 0.1) {
  const script = fileURLToPath(new URL("read_nvml.py", import.meta.url));
  return JSON.parse(await output(python, script, String(device.nvmlIndex), String(counterSeconds)));
}

/** Keeps the GPU busy for `busyShare` of each 50 ms, until `promise` settles. */
async function underLoad(workload, promise, busyShare = () => 1) {
  let settled = false;
  const result = promise.finally(() => {
    settled = true;
  });
  while (!settled) {
    const share = busyShare();
    workload.launch(0.05 * share);
    workload.finish();
    block(50 * (1 - share));
    await yieldToLoop();
  }
  return result;
}

const seconds = (length) => new Promise((resolve) => setTimeout(resolve, 1000 * length));

// First, while this process has not used CUDA.
async function* harmless({ workload, device }) {
  const profiler = new GpuProfiler({ sync: true, intervalMs: 1 });
  profiler.measure("idle", () => block(1000));
  yield same("the profiler makes no CUDA context", 0, workload.hasContext());
  yield same("the profiler holds no GPU memory", null, profiler.stop().gpu.processMemoryPeakBytes.value);
  const apps = await output(
    "nvidia-smi",
    `--id=${device.nvmlIndex}`,
    "--query-compute-apps=pid",
    "--format=csv,noheader",
  );
  const check = "nvidia-smi lists this process";
  yield apps === null ? skipped(check, "nvidia-smi") : same(check, false, apps.split("\n").includes(`${process.pid}`));
}

async function* identity(context) {
  const { device } = context;
  const [fromSmi, fromPython] = [await smi(device, "name,uuid,driver_version,memory.total"), await nvmlPy(context)];
  const ours = [device.name, device.uuid, device.driverVersion];
  if (!fromSmi) yield skipped("identity against nvidia-smi", "nvidia-smi");
  else {
    yield same("name, UUID and driver against nvidia-smi", fromSmi.slice(0, 3).join(), ours.join());
    yield near("total MiB against nvidia-smi", Number(fromSmi[3]), device.totalBytes / MiB, 1);
  }
  if (!fromPython) return yield skipped("identity against nvidia-ml-py", "nvidia-ml-py");
  const { name, uuid, driverVersion, totalBytes } = fromPython;
  yield same("name, UUID and driver against nvidia-ml-py", [name, uuid, driverVersion].join(), ours.join());
  yield same("total bytes against nvidia-ml-py", totalBytes, device.totalBytes);
}

async function* poolPeaks({ workload }) {
  const profiler = new GpuProfiler();
  const spike = (mebibytes) => {
    workload.allocate(mebibytes * MiB);
    workload.freeLast();
  };
  const peak = (summary) => summary.gpu.allocatedPeakBytes.value / MiB;
  const outer = profiler.section("outer");
  spike(256);
  workload.allocate(16 * MiB);
  const inner = profiler.section("inner");
  spike(64);
  yield same("inner section's pool peak, MiB", 80, peak(inner.end()));
  yield same("a section that allocates nothing, MiB", 16, peak(profiler.section("still").end()));
  yield same("outer section's pool peak, MiB", 256, peak(outer.end()));
  profiler.resetPeaks();
  spike(32);
  yield same("the run's pool peak after a reset, MiB", 48, peak(profiler.stop()));
  workload.freeLast();
  workload.finish();
}

async function* allocatorPeaks() {
  const printed = await output(process.execPath, fileURLToPath(new URL("allocator.mjs", import.meta.url)));
  if (printed === null) throw new Error("the process that reads TensorFlow's allocator failed");
  const [inner, outer] = JSON.parse(printed) ?? [];
  if (!inner) return yield skipped("TensorFlow's allocator", "tfjs-node-gpu in the current folder");
  yield same("TensorFlow's allocator can be read", null, inner.reason);
  yield near("inner section's allocator peak, MiB", 64, inner.value / MiB, 1);
  yield near("outer section's allocator peak, MiB", 256, outer.value / MiB, 1);
}

async function* cardMemory(context) {
  const { workload, device } = context;
  const used = () => new GpuProfiler().stop().gpu.memoryUsedPeakBytes.value / MiB;
  const before = used();
  workload.allocate(1024 * MiB);
  workload.finish();
  yield near("the card's memory rises by a 1 GiB allocation, MiB", 1024, used() - before, 96);
  const fromSmi = await smi(device, "memory.used");
  yield fromSmi
    ? near("used MiB against nvidia-smi", Number(fromSmi[0]), used(), 2)
    : skipped("used MiB", "nvidia-smi");
  // A double's state is its own process's, so Python would not see this allocation.
  const fromPython = fromSmi && (await nvmlPy(context));
  const check = "used MiB against nvidia-ml-py";
  yield fromPython
    ? near(check, fromPython.usedBytes / MiB, used(), 2)
    : skipped(check, "nvidia-ml-py and a real card");
  workload.freeLast();
  workload.finish();
}

async function* synchronisedTime({ workload }) {
  const profiler = new GpuProfiler({ sync: true });
  for (const length of [0.005, 0.1]) {
    const excess = Array.from({ length: 15 }, () => {
      const section = profiler.section("kernel");
      workload.launch(length);
      return section.end().durationSeconds.value - workload.finish();
    });
    yield near(`a synchronised ${1000 * length} ms section beyond CUDA's events, ms`, 0, 1000 * median(excess), 1);
  }
  profiler.stop();
}

async function* dutyCycle({ workload, scale }) {
  const profiler = new GpuProfiler();
  for (const share of [0.3, 0.8]) {
    const section = profiler.section("load");
    let busy = 0;
    const counted = { launch: workload.launch, finish: () => (busy += workload.finish()) };
    await underLoad(counted, seconds(8 * scale), () => share);
    section.end();
    profiler.sections();
    const { gpu, durationSeconds } = section.summary();
    const truth = (100 * busy) / durationSeconds.value;
    yield near(`utilization at a duty cycle near ${100 * share}%`, truth, gpu.utilizationMeanPercent.value, 5);
    const activity = gpu.smActivityMeanPercent;
    yield noted(`SM activity there, of 128 blocks, %`, activity.value ?? activity.reason);
  }
  profiler.stop();
}

// Reading a card's energy counter may slow it for every reader, so the references are taken while no profiler runs.
async function* powerAndEnergy(context) {
  const { workload, device, scale } = context;
  const length = 10 * scale;
  await underLoad(workload, seconds(length));
  const pollSmi = async () => {
    const polled = [];
    for (let i = 0; i < 10; i++) polled.push(await smi(device, "power.draw"), await seconds(0.2 * scale));
    return polled.filter(Boolean).map(Number);
  };
  const polled = await underLoad(workload, pollSmi());
  const alone = await underLoad(workload, nvmlPy(context, length));

  const profiler = new GpuProfiler();
  const section = profiler.section("steady load");
  const [beside] = await underLoad(workload, Promise.all([nvmlPy(context, length), seconds(length)]));
  profiler.stop();
  const { gpu, durationSeconds } = section.summary();

  const watts = gpu.powerMeanWatts.value;
  yield polled.length
    ? near("mean watts against nvidia-smi", mean(polled), watts, 0.07 * mean(polled))
    : skipped("watts", "nvidia-smi");
  if (!alone) return yield skipped("energy", "nvidia-ml-py");
  const joules = alone.counterWatts * durationSeconds.value;
  yield near("watts against nvidia-ml-py", alone.watts, watts, 0.07 * alone.watts);
  yield near("joules against nvidia-ml-py's undisturbed counter", joules, gpu.energyJoules.value, 0.05 * joules);
  const kept = (100 * beside.counterWatts) / alone.counterWatts;
  yield near("another reader's counter beside a profiler, %", 100, kept, 5);
}

// Steady load and idling each give a power, and sections that take turns must each get their own.
async function* burstEnergy({ workload, scale }) {
  const profiler = new GpuProfiler();
  const busy = (length) => [workload.launch(length), workload.finish()];
  const idle = (length) => block(1000 * length);
  for (const length of [3 * Math.max(scale, 0.4), 0.5, 0.1]) {
    for (let turn = 0; turn < (length > 1 ? 1 : 8 * scale); turn++) {
      profiler.measure(`busy ${length}`, () => busy(length));
      profiler.measure(`idle ${length}`, () => idle(length));
    }
  }
  profiler.stop();
  const [high, low, ...bursts] = profiler.sections().map(({ path, gpu }) => ({ path, ...gpu }));
  const swing = high.powerMeanWatts.value - low.powerMeanWatts.value;
  for (const { path, powerMeanWatts, powerPeakWatts } of bursts) {
    const [steady, share] = [path.startsWith("busy") ? high : low, path.endsWith("0.5") ? 0.15 : 0.35];
    yield near(`mean watts of turns: ${path} s`, steady.powerMeanWatts.value, powerMeanWatts.value, share * swing + 2);
    if (steady === low)
      yield near(`peak watts of turns: ${path} s`, low.powerMeanWatts.value, powerPeakWatts.value, 0.35 * swing + 2);
  }
}

async function* samplerCpu({ scale }) {
  for (const [intervalMs, most] of [
    [undefined, 2],
    [100, 0.8],
  ]) {
    const profiler = new GpuProfiler({ intervalMs });
    block(1100);
    const [before, length] = [threadCpuSeconds("tg-"), Math.max(2, 8 * scale)];
    block(1000 * length);
    const percent = (100 * (threadCpuSeconds("tg-") - before)) / length;
    profiler.stop();
    yield near(`the sampler's share of a core at ${intervalMs ?? "the default"} ms, %`, 0, percent, most);
  }
}

async function* captureOnAnotherThread({ workload }) {
  workload.startCapturing();
  const profiler = new GpuProfiler();
  for (let i = 0; i < 200; i++) profiler.measure("beside a capture", () => block(2));
  profiler.stop();
  yield same("captures on another thread that a profiler ruined", 0, workload.stopCapturing());
}

const probe = async ({ device }, ...args) =>
  (await output(compileProbe(), String(device.nvmlIndex), ...args)).trim().split("\n").map(JSON.parse);

async function* counterLoss(context) {
  const rows = await underLoad(context.workload, probe(context, "counter", String(5 * context.scale)));
  for (const { sensor, hertz, keptShare } of rows)
    yield noted(`energy counter with ${sensor} read at ${hertz} Hz, %`, keptShare && 100 * keptShare);
}

async function* sensors(context) {
  // A load that keeps changing, so that each refresh shows.
  const busyShare = () => 0.5 + 0.45 * Math.sin(performance.now() / 300);
  const rows = await underLoad(context.workload, probe(context, "sensors", String(3 * context.scale)), busyShare);
  for (const { sensor, costSeconds, refreshSeconds } of rows) {
    yield noted(`${sensor}: µs a call`, costSeconds && 1e6 * costSeconds);
    if (refreshSeconds) yield noted(`${sensor}: ms between changes`, 1e3 * refreshSeconds);
  }
}

async function* slowdown({ workload, scale }) {
  const loop = (intervalMs) => {
    const profiler = intervalMs && new GpuProfiler({ intervalMs });
    const start = performance.now();
    for (let i = 0; i < 2000 * scale; i++) {
      workload.launch(0.0002);
      workload.finish();
    }
    const ms = performance.now() - start;
    profiler?.stop();
    return ms;
  };
  for (const intervalMs of [20, 1]) {
    const percents = Array.from({ length: Math.ceil(15 * scale) }, () => 100 * (loop(intervalMs) / loop() - 1));
    yield noted(`slowdown of a busy GPU loop at ${intervalMs} ms, %`, median(percents));
  }
}

export const checks = {
  harmless,
  identity,
  poolPeaks,
  allocatorPeaks,
  cardMemory,
  synchronisedTime,
  kernelTracing,
  dutyCycle,
  captureOnAnotherThread,
  powerAndEnergy,
  burstEnergy,
  languageModel,
  samplerCpu,
  counterLoss,
  sensors,
  slowdown,
};
