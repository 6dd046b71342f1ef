import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import {
  GpuProfiler,
  LogMemoryByEpochHook,
  LogMetricByEpochHook,
  LogMetricByStepHook,
  LogTimingByEpochHook,
  TrainingMonitor,
} from "tensorglass";
import { describe, expect, test } from "vitest";
import { layOut } from "../../../src/api/training/hooks/progress-bar.js";
import { recordingLogger, silent } from "../../support/logger.js";
import { onDouble } from "../../support/process.js";

const EVENTS = ["Training", "Testing", "Epoch", "Step"].flatMap((name) => [`before${name}`, `after${name}`]);
const tracing = (calls, label = "", more = {}) => ({
  ...Object.fromEntries(EVENTS.map((event) => [event, () => calls.push(label + event)])),
  ...more,
});

function train(hooks, { epochs = 1, steps = 2, logger = silent, ...options } = {}) {
  using monitor = new TrainingMonitor({ hooks, logger, ...options });
  using _training = monitor.training({ epochs, stepsPerEpoch: steps });
  for (let epoch = 0; epoch < epochs; epoch++) {
    using _epoch = monitor.epoch();
    for (let i = 0; i < steps; i++) {
      using step = monitor.step({ size: 10 });
      step.log({ loss: 0.1234, acc: 0.97 });
    }
    using _testing = monitor.testing();
    using step = monitor.step({ size: 10 });
    step.log({ loss: 0.5 });
  }
}

describe("hooks", () => {
  test("run around training, epochs, steps and testing", () => {
    const calls = [];
    train([tracing(calls)], { steps: 1 });
    expect(calls.join(" ")).toBe(
      "beforeTraining beforeEpoch beforeStep afterStep beforeTesting beforeStep afterStep afterTesting afterEpoch afterTraining",
    );
  });

  test("run by priority, lower first, and in the order given where they tie", () => {
    const calls = [];
    const hook = (name, priority) => ({ priority, afterTraining: () => calls.push(name) });
    train([hook("d", 5), hook("b"), hook("a", -1), hook("c", 0), hook("e", 5)]);
    expect(calls.join("")).toBe("abcde");
  });

  test("that throw or reject are reported once, and stop nothing", async () => {
    const logger = recordingLogger();
    const calls = [];
    class Broken {
      afterStep() {
        throw new Error("no \x1b[31mluck");
      }
    }
    train([new Broken(), { afterStep: () => Promise.reject(new Error("later")) }, tracing(calls)], { logger });
    await sleep(0);
    expect(calls.filter((call) => call === "afterStep")).toHaveLength(3);
    expect(logger.lines.error).toEqual([
      expect.stringContaining("Broken threw in afterStep: no \\x1b[31mluck"),
      expect.stringContaining("A hook threw in afterStep: later"),
    ]);
  });

  test("see scopes that were left out or left open begin and end", () => {
    const calls = [];
    const monitor = new TrainingMonitor({ hooks: [tracing(calls)], logger: silent });
    const first = monitor.step();
    first.log({ loss: 1 });
    monitor.step().log({ loss: 3 });
    first.end();
    monitor.stop();
    monitor.stop();
    expect(calls.join(" ")).toBe(
      "beforeTraining beforeEpoch beforeStep afterStep beforeStep afterStep afterEpoch afterTraining",
    );
    expect(monitor.state.train.metrics.get("loss").accumulated).toBe(2);
  });

  test.each([
    [() => new TrainingMonitor({ hooks: [LogMetricByEpochHook] }), /hooks.*must be/],
    [() => new TrainingMonitor({ cluster: Promise.resolve() }), /await joinCluster/],
    [() => new LogMetricByEpochHook({ interval: 0 }), /interval.*1 or more/],
    [() => new LogTimingByEpochHook({ skip: 1 }), /no option 'skip'.*skipSteps/],
  ])("bad options are named: %s", (make, message) => expect(make).toThrow(message));
});

describe("metrics and timers", () => {
  test("the accumulated value is the mean over samples", () => {
    const batch = fc.array(fc.double({ min: -1e3, max: 1e3, noNaN: true }), { maxLength: 6 });
    const mean = (values) => values.reduce((a, b) => a + b, 0) / values.length;
    using profiler = new GpuProfiler({ logger: silent });
    const property = fc.property(fc.array(batch), (batches) => {
      fc.pre(batches.flat().length > 0);
      using monitor = new TrainingMonitor({ profiler, hooks: [] });
      for (const losses of batches) {
        using step = monitor.step({ size: losses.length });
        step.log({ ["__proto__"]: mean(losses) });
      }
      const metric = monitor.state.train.metrics.get("__proto__");
      expect(metric.accumulated).toBeCloseTo(mean(batches.flat()), 8);
      expect(metric.last).toBe(mean(batches.at(-1)));
    });
    fc.assert(property, { seed: 5 });
  });

  test("the wait for data is timed apart from the step, and both make the throughput", async () => {
    using profiler = new GpuProfiler({ logger: silent });
    const monitor = new TrainingMonitor({ profiler, hooks: [] });
    monitor.epoch();
    for (let i = 0; i < 3; i++) {
      await sleep(31);
      using _step = monitor.step({ size: 8, tokens: 80 });
      using _timer = monitor.timer("forward");
      await sleep(6);
    }
    monitor.stop();
    const { timers, samplesPerSecond, tokensPerSecond } = monitor.state.train;
    const [data, step] = [timers.get("data"), timers.get("step")];
    expect(profiler.sections().map(({ path, count }) => `${path} ${count}`)).toEqual([
      "epoch 1",
      "epoch/data wait 3",
      "epoch/step 3",
      "epoch/step/forward 3",
    ]);
    expect(data.meanSeconds).toBeGreaterThan(0.03);
    expect(timers.get("forward").meanSeconds).toBeGreaterThan(0.005);
    expect(data.totalSeconds + step.totalSeconds).toBeLessThan(profiler.sections()[0].totalSeconds.value);
    expect(samplesPerSecond).toBeCloseTo(24 / (data.totalSeconds + step.totalSeconds), 6);
    expect(tokensPerSecond).toBeCloseTo(10 * samplesPerSecond, 6);
  });

  test("throughput is null where no step tells its size, and a metric must be a number", () => {
    using monitor = new TrainingMonitor({ hooks: [], logger: silent });
    const step = monitor.step();
    expect(() => step.log({ loss: "1" })).toThrow(/the metric "loss" must be a number/);
    step.end();
    expect(monitor.state.train.samplesPerSecond).toBeNull();
  });
});

describe("the epoch lines", () => {
  test("give the metrics of training, then of testing, every `interval` epochs", () => {
    const logger = recordingLogger();
    train([new LogMetricByEpochHook({ interval: 3, logger })], { epochs: 4 });
    expect(logger.lines.info).toEqual([
      "[Epoch 3 / Train]: loss = 0.1234 | acc = 0.97",
      "[Epoch 3 / Test]: loss = 0.5",
    ]);
  });

  test("leave the first steps out of the mean time, and the test line out, on request", async () => {
    const [all, skipping] = [recordingLogger(), recordingLogger()];
    const hooks = [
      new LogTimingByEpochHook({ logger: all }),
      new LogTimingByEpochHook({ logger: skipping, skipSteps: 1, logTest: false }),
    ];
    const monitor = new TrainingMonitor({ hooks, logger: silent });
    for (const ms of [110, 2]) {
      using _step = monitor.step();
      await sleep(ms);
    }
    monitor.testing();
    monitor.step();
    monitor.stop();
    const form =
      /^\[Epoch 1 \/ Train\]: Train-step: last = ([\d.]+) s, mean = ([\d.]+) s \| Train-data: .* \| #steps\/epoch = 2$/;
    const [, last, mean] = skipping.lines.info.join("\n").match(form);
    expect(mean).toBe(last);
    expect(Number(all.lines.info[0].match(form)[2])).toBeGreaterThan(0.05);
    expect(all.lines.info[1]).toMatch(/^\[Epoch 1 \/ Test\]: Test-step/);
  });

  test("give memory before training, after each epoch and after testing, with n/a for what is unknown", () => {
    const logger = recordingLogger();
    train([new LogMemoryByEpochHook({ logger })]);
    expect(logger.lines.info.map((line) => line.split(":")[0])).toEqual([
      "[Before training]",
      "[Epoch 1 / Train]",
      "[Epoch 1 / Test]",
    ]);
    expect(logger.lines.info[1]).toMatch(/tensors = n\/a \| host = [\d.]+ MB$/);
  });

  test("are logged by rank 0 only", () => {
    const logger = recordingLogger();
    using profiler = new GpuProfiler({ rank: 1, worldSize: 2, logger: silent });
    train(undefined, { profiler, logger, logEvery: 1 });
    expect(logger.lines.info).toEqual([]);
  });
});

test("GpuStatsHook resets the peaks when training begins, and reports at the monitor's interval", async () => {
  const { logs, peak } = await onDouble("set 0 context 1; utilization 0 80 -5", (kit) => {
    const { GpuProfiler, TrainingMonitor, GpuStatsHook, LogMemoryByEpochHook, gpu, GiB, logger, logs, afterCall } = kit;
    gpu(`allocate 0 ${GiB}`);
    const profiler = new GpuProfiler({ logger });
    afterCall("cuMemPoolGetAttribute");
    gpu(`allocate 0 ${5 * GiB}; allocate 0 ${-5 * GiB}; trim 0`);
    const monitor = new TrainingMonitor({
      profiler,
      hooks: [new GpuStatsHook(), new LogMemoryByEpochHook({ priority: 1 })],
      logEvery: 2,
    });
    for (let i = 0; i < 5; i++) {
      const step = monitor.step();
      if (i === 0) gpu(`allocate 0 ${GiB}; allocate 0 ${-GiB}`);
      step.end();
    }
    monitor.stop();
    return { logs, peak: profiler.stop().gpu.allocatedPeakBytes.value / GiB };
  });
  expect(peak).toBe(2);
  const tables = logs.filter((line) => line.includes("GPU stats"));
  expect(tables.map((table) => table.match(/Step \d+/)[0])).toEqual(["Step 2", "Step 4"]);
  expect(tables[1]).toMatch(/^Metric +Avg +Max +Min$/m);
  expect(tables[1]).toMatch(/^peak_gpu_mem_gb +2.000 +2.000 +2.000$/m);
  expect(tables[1]).toMatch(/^util +~80.0 +~80.0 +~80.0$/m);
  expect(logs.at(-1)).toContain("GPU allocated = 1.00 GB | peak = 2.00 GB");
});

describe("LogMetricByStepHook", () => {
  test("publishes each step's values but not epoch-only ones, and writes plain lines in a pipe", () => {
    const logger = recordingLogger();
    const published = [];
    const publish = (values, { phase }) => published.push([phase, { ...values }]);
    using monitor = new TrainingMonitor({
      hooks: [new LogMetricByStepHook({ publish, everyN: 2, stream: { write() {} } })],
      logger,
    });
    for (const values of [{ loss: 1, rare: 7 }, { loss: 2 }]) {
      using step = monitor.step();
      step.log(values);
      step.log({ auc: 0.5 }, { epochOnly: true });
    }
    monitor.testing();
    monitor.step().log({ loss: 3 });
    monitor.stop();
    expect(published).toEqual([
      ["train", { loss: 1, rare: 7 }],
      ["train", { loss: 2 }],
      ["test", { loss: 3 }],
    ]);
    expect(logger.lines.info).toEqual([expect.stringMatching(/^\[Epoch 1 \/ Train\]: step 2 \| loss = 2 \| [ -~]+$/)]);
  });

  test("on a terminal draws a bar that makes way for other output, and leaves nothing behind", () => {
    let screen = "";
    const write = (text) => {
      screen += text;
    };
    const stream = { isTTY: true, columns: 80, write };
    const { TERM } = process.env;
    process.env.TERM = "xterm";
    const speaks = { priority: 1, afterStep: () => stream.write("hello\n") };
    train([new LogMetricByStepHook({ stream }), speaks], { steps: 4 });
    process.env.TERM = TERM;
    expect(screen).toMatch(/Epoch 1\/1 1\/4 █+░+ loss 0.1234 \| [\d.]+\w?\/s \| 0 s left \| [\d.]+ MB/);
    expect(screen.split("\n").map((line) => line.split("\r\x1b[2K").at(-1))).toEqual([...Array(5).fill("hello"), ""]);
    expect(stream.write).toBe(write);
  });

  test("the bar never wraps", () => {
    const details = fc.array(fc.string({ unit: "binary-ascii" }));
    const property = fc.property(
      details,
      fc.integer({ min: 2, max: 200 }),
      fc.double({ min: 0, max: 1, noNaN: true }),
      (parts, columns, share) => {
        const line = layOut("Epoch 10/20 150/469", share, parts, columns);
        expect(line.length).toBeLessThan(columns);
        expect(line).not.toMatch(/\p{Cc}/u);
      },
    );
    fc.assert(property, { seed: 5 });
  });
});
