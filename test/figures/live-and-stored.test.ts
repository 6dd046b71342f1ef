import fc from "fast-check";
import { expect, test } from "vitest";
import { RunModel } from "../../src/reader/model/run-model.js";
import { buildReport } from "../../src/reader/report.js";
import { onDouble, scratchDir } from "../support/process.js";

const GiB = 2 ** 30;

const MACHINES = {
  "one card": { setup: "" },
  "two cards": { setup: "cards 2; power 1 120 -5", device: "all" },
  MIG: { setup: `mig 0 3 ${10 * GiB}; cuda 1`, device: 0, pool: 1 },
  "an old driver": { setup: "", drivers: "old" },
  "no CUDA": { setup: "", drivers: "nvml-only" },
  "no card": { setup: "cards 0", hasNoCard: true },
  "a slow start": { setup: "delay cuInit 1" },
};

const CALLS = [
  "nvmlDeviceGetMemoryInfo_v2",
  "nvmlDeviceGetSamples",
  "nvmlDeviceGetUtilizationRates",
  "nvmlDeviceGetPowerUsage",
  "nvmlDeviceGetTotalEnergyConsumption",
  "nvmlDeviceGetComputeRunningProcesses_v2",
  "cuMemPoolGetAttribute",
  "cuCtxSynchronize",
];

const step = (weight, ...parts) => ({
  weight,
  arbitrary: fc.tuple(...parts.map((part) => (typeof part === "string" ? fc.constant(part) : part))),
});

const steps = fc.array(
  fc.oneof(
    step(12, "begin", fc.constantFrom("a", "b", "c")),
    step(10, "end", fc.nat(3)),
    step(8, "block", fc.constantFrom(1, 3, 20, 60, 130)),
    step(3, "allocate", fc.integer({ min: 1, max: 2 ** 28 })),
    step(3, "load", fc.nat(100), fc.integer({ min: 50, max: 400 })),
    step(2, "fail", fc.constantFrom(...CALLS), fc.constantFrom(3, 4, 999, 999, 15), fc.constantFrom(1, 5, 1e6)),
    step(2, "tensor", fc.integer({ min: 1, max: 5000 })),
    step(1, "useGpu"),
  ),
  { minLength: 30, maxLength: 60 },
);

function play({ GpuProfiler, gpu, block, loadTf, logger, input: { machine, steps, runDir } }) {
  const profiler = new GpuProfiler({ runDir, device: machine.device, logger });
  const steer = (script) => machine.hasNoCard || gpu(script);
  const open = [];
  const actions = {
    begin: (name) => open.push(profiler.section(name)),
    end: (fromTop) => open.splice(Math.max(0, open.length - 1 - fromTop), 1)[0]?.end(),
    block,
    allocate: (bytes) => steer(`allocate ${machine.pool ?? 0} ${bytes}; process ${machine.pool ?? 0} self ${bytes}`),
    load: (percent, watts) =>
      steer(
        `utilization 0 ${percent}; memoryUtilization 0 ${100 - percent}; power 0 ${watts}; set 0 throttle ${percent % 8}`,
      ),
    fail: (call, code, times) => gpu(`fail ${call} ${code} 0 ${times}`),
    tensor: (size) => loadTf().zeros([size]),
    useGpu: () => Object.assign(loadTf().backend(), { isUsingGpuDevice: true }),
  };
  for (const [action, ...args] of steps) actions[action](...args);
  profiler.stop();
  return profiler.sections();
}

/** Without reasons, which a stored run may word in its own way, and without what only one side has. */
function comparable({ kind, unfinished, ...section }, like = section) {
  const strip = (key, value) => (key === "reason" ? undefined : key === "device" ? (value?.uuid ?? null) : value);
  const shared = Object.keys(like).filter((key) => key !== "kind" && key !== "gpuError");
  return JSON.parse(JSON.stringify(Object.fromEntries(shared.map((key) => [key, section[key]])), strip));
}

async function expectSameFigures(machine, steps) {
  const runDir = scratchDir();
  const live = await onDouble(machine.setup, play, { drivers: machine.drivers, input: { machine, steps, runDir } });
  const stored = buildReport(new RunModel(runDir)).processes[0].sections.filter(({ count }) => count > 0);
  const byPath = (sections) => Object.fromEntries(sections.map((each) => [each.path, comparable(each, live[0])]));
  expect(byPath(stored)).toEqual(byPath(live));
  return Object.fromEntries(stored.map((section) => [section.path, section]));
}

test.each(Object.keys(MACHINES))(
  "with %s, every figure of sections() is the stored run's, in value and quality",
  async (name) => {
    const property = fc.asyncProperty(steps, async (each) => void (await expectSameFigures(MACHINES[name], each)));
    const [seed, numRuns] = [name.length + Number(process.env.FUZZ_SEED ?? 0), Number(process.env.FUZZ_RUNS ?? 3)];
    await fc.assert(property, { seed, numRuns, endOnFailure: true });
  },
  900_000,
);

test("with no pool, stored allocated memory is the tensors', as an estimate", async () => {
  const { a } = await expectSameFigures(MACHINES["one card"], [["useGpu"], ["begin", "a"], ["tensor", 256]]);
  expect(a.gpu.allocatedPeakBytes).toMatchObject({ value: 1024, quality: "estimated" });
  expect(a.allocatedPeakBytes).toEqual(a.gpu.allocatedPeakBytes);
});

test("stored energy of a MIG instance is an estimate, since it is its card's", async () => {
  const { a } = await expectSameFigures(MACHINES.MIG, [
    ["begin", "a"],
    ["block", 2300],
  ]);
  expect(a.energyJoules).toMatchObject({ quality: "estimated", reason: expect.stringContaining("whole card") });
});

test("a section that began before tfjs loaded has its tensors' peak", async () => {
  const { a } = await expectSameFigures(MACHINES["one card"], [
    ["begin", "a"],
    ["tensor", 256],
  ]);
  expect(a.tensorPeakBytes.value).toBe(1024);
});
