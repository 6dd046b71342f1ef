// Usage: node --expose-gc stress.mjs FIRST_SEED COUNT FOLDER, on the doubles. Profilers and sections start and stop in
// random order, here and in workers, while the driver misbehaves. It prints each wrong figure, and exits abruptly.
import { once } from "node:events";
import { join } from "node:path";
import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import { isMainThread, Worker, workerData } from "node:worker_threads";
import { hasCuptiDouble } from "../../doubles/build.mjs";
import { kit } from "../../support/scenario-kit.mjs";

const { GpuProfiler, gpu, cupti, block, GiB } = kit;
const logger = { info() {}, warn() {}, error() {} };
const CALLS = [
  "nvmlDeviceGetMemoryInfo_v2",
  "nvmlDeviceGetTotalEnergyConsumption",
  "nvmlDeviceGetSamples",
  "cuCtxSynchronize",
];

const CUPTI_FAULTS = ["drop 9", "zero 7", "shuffle 1", "fail cuptiActivityFlushAll 999"].flatMap((fault) => [
  fault,
  fault.replace(/\d+$/, "0"),
]);

// The card is steady, so any other value is wrong.
const TRUTH = {
  utilizationMeanPercent: 70,
  utilizationMinPercent: 70,
  memoryUsedPeakBytes: GiB,
  memoryUsedMeanBytes: GiB,
  allocatedPeakBytes: GiB,
  reservedPeakBytes: GiB,
  powerPeakWatts: 250,
  powerMeanWatts: 250,
  temperaturePeakCelsius: 40,
};

let measuredFigures = 0;

function judge(seed, { gpu: figures }) {
  for (const [name, truth] of Object.entries(TRUTH)) {
    const { value, quality, reason } = figures[name];
    const tolerance = name === "powerMeanWatts" ? 0.1 : 1e-6;
    const isRight =
      quality === "measured"
        ? Math.abs(value / truth - 1) <= tolerance
        : reason && (value === null) === (quality === "unavailable");
    if (quality === "measured") measuredFigures++;
    if (!isRight) console.log(`wrong: seed ${seed}, ${name} ${JSON.stringify(figures[name])}`);
  }
}

function randomFrom(seed) {
  let state = seed * 2_654_435_761 + 1;
  return (below) => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return Math.floor((state / 2 ** 32) * below);
  };
}

/** Leaves some sections open and some profilers running, for the garbage collector. */
function runSequence(seed, folder) {
  const random = randomFrom(seed);
  const any = (list) => list[random(list.length)];
  const start = () =>
    new GpuProfiler({
      logger,
      intervalMs: 1 + random(10),
      sync: random(3) === 0,
      syncTimeoutMs: 5,
      kernels: hasCuptiDouble && random(2) === 0,
      runDir: random(8) === 0 && join(folder, `${seed}`),
    });
  const profilers = [start()];
  const sections = [];
  const moves = [
    () => profilers.length < 3 && profilers.push(start()),
    ...Array(4).fill(() => sections.push(any(profilers).section(`s${random(4)}`))),
    () => sections.length > 0 && sections.push(any(sections).section("child")),
    ...Array(4).fill(() => sections.length > 0 && judge(seed, any(sections).end())),
    () => judge(seed, any(profilers).summary()),
    () => any(profilers).resetPeaks(),
    () => random(3) === 0 && judge(seed, any(profilers).stop()),
    () => block(random(3)),
    () => hasCuptiDouble && cupti(`${any(CUPTI_FAULTS)}\nburst ${random(3000)}`),
    () => void any(profilers).kernels(),
    () => gpu(`set 0 energyOffset ${-random(2) * 1e4}`),
  ];
  for (let move = 0; move < 30; move++) any(moves)();
  // Long enough for energy and utilization to count as measured.
  if (random(100) === 0) block(1200);
  for (const profiler of profilers) {
    for (const totals of profiler.sections()) judge(seed, totals);
    if (random(10) > 0) judge(seed, profiler.stop());
  }
}

async function startWorker(seed, folder, random) {
  const ending = ["terminate", "exit", "return"][random(3)];
  const worker = new Worker(new URL(import.meta.url), { workerData: { seed, folder, ending } });
  const exited = once(worker, "exit");
  if (ending === "terminate") await Promise.race([exited, sleep(60 + random(150)).then(() => worker.terminate())]);
  await exited;
}

if (isMainThread) {
  const [first, count] = process.argv.slice(2, 4).map(Number);
  const folder = process.argv[4];
  gpu(`utilization 0 70 -9; power 0 250 -9; allocate 0 ${GiB}`);
  new GpuProfiler({ logger, required: true }).stop();
  let worker = null;
  for (let seed = first; seed < first + count; seed++) {
    const random = randomFrom(-seed);
    gpu(`chaos ${random(4) * 0.05} ${seed}`);
    if (random(100) === 0) gpu(`delay ${CALLS[random(CALLS.length)]} 1.5 ${random(5)} 1`);
    if (seed % 20 === 0) {
      await worker;
      worker = startWorker(seed + 1e6, folder, random);
    }
    runSequence(seed, folder);
    if (seed % 10 === 0) globalThis.gc();
    await setImmediate();
  }
  // With a call that never returns, a profiler that runs, and perhaps a worker.
  gpu(`chaos 0 0; delay ${CALLS[0]} 1000`);
  new GpuProfiler({ logger, runDir: folder }).section("open");
  console.log(`done: ${measuredFigures} measured figures`);
  process.exit(0);
} else {
  const { seed, folder, ending } = workerData;
  for (let round = 0; round < (ending === "terminate" ? 1000 : 2); round++) runSequence(seed + round, folder);
  new GpuProfiler({ logger }).section("open");
  if (ending === "exit") process.exit(0);
}
