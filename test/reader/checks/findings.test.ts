import { expect, test } from "vitest";
import { generateRun } from "../../../scripts/generate-run.mjs";
import { RunModel } from "../../../src/reader/model/run-model.js";
import { buildReport } from "../../../src/reader/report.js";
import { reportOf } from "../../support/cli.js";
import { onDouble, scratchDir } from "../../support/process.js";
import { describeWithShared } from "../../support/tools.js";

const GiB = 2 ** 30;

function findingsOf(...ranks) {
  const folder = scratchDir();
  for (const [rank, options] of ranks.entries()) generateRun(folder, { rank, ...options });
  return buildReport(new RunModel(folder)).findings;
}

// Between 0.85 and 1.15, with no trend.
const jitter = (index) => 1 + 0.15 * Math.sin(index * 12.9898);

test.each([
  ["even steps", [{}]],
  ["four noisy ranks", [1, 2, 3, 4].map((seed) => ({ step: (i) => ({ train: 0.3 * jitter(i * seed) }) }))],
  ["a slow start", [{ step: (i) => ({ train: i < 5 ? 3 : 0.3, metrics: { l2_norm_grad: i === 0 ? 900 : 1 } }) }]],
  ["one hiccup", [{ step: (i) => ({ train: i > 170 && i < 175 ? 1 : 0.3 }) }]],
  ["a card that TensorFlow has reserved whole", [{ sensors: () => ({ cardMemory: 23.6 * GiB, allocated: null }) }]],
  [
    "a job in any language that reserves the card at one stroke",
    [{ step: null, sensors: (t) => ({ cardMemory: (t < 3 ? 0.4 : 23.6) * GiB, allocated: null, tensors: null }) }],
  ],
  ["tensors that fill 80% of the card", [{ sensors: () => ({ tensors: 19.2 * GiB, allocated: null }) }]],
  ["an idle card's lowered clocks", [{ sensors: () => ({ throttle: 1 }) }]],
  ["loading that overlaps the GPU's work", [{ step: () => ({ data: 0.5, train: 0.5 }) }]],
  [
    "no sections, and memory that settles",
    [{ step: null, sensors: (t) => ({ tensors: null, allocated: Math.min(t, 8) * GiB, utilization: t < 8 ? 0 : 95 }) }],
  ],
])("a healthy run has no finding: %s", (_, ranks) => expect(findingsOf(...ranks)).toEqual([]));

const site = { file: "/job/train.js", line: 12, count: 3 };
const census = {
  type: "census",
  label: null,
  count: 9,
  bytes: 9,
  growth: [{ shape: [2], dtype: "float32", count: 3, bytes: 24, sites: [site] }],
};

test.each([
  [
    "dataWait",
    /GPU waits for data 40%.*"step\/data"/,
    [{ step: () => ({ data: 0.4, train: 0.6 }), sensors: () => ({ utilization: 58 }) }],
  ],
  ["dataWait", /idle 49%.*fell idle 29 times/, [{ step: null, sensors: (t) => ({ utilization: t % 2 < 1 ? 99 : 0 }) }]],
  ["leak", /train.js:12.*last two censuses/, [{ extra: [census, census] }]],
  [
    "leak",
    /keeps growing.*about [56].\d+ GB a minute/,
    [{ step: null, sensors: (t) => ({ allocated: (2 + t / 10) * GiB }) }],
  ],
  [
    "nearOutOfMemory",
    /96% full.*23.0 GB of the 24.0 GB/,
    [{ sensors: (t) => ({ allocated: (t === 30 ? 23 : 8) * GiB }) }],
  ],
  [
    "throttled",
    /by heat 50%.*900 MHz.*88 °C/,
    [{ sensors: (t) => (t < 30 ? {} : { throttle: 0x20, smClock: 9e8, temperature: 88 }) }],
  ],
  [
    "leak",
    /Tensors keep growing.* about 1\d\d MB a second/,
    [{ step: null, sensors: (t) => ({ tensors: (t / 8) * GiB }) }],
  ],
  [
    "nearOutOfMemory",
    /98% full.*the whole card/,
    [{ step: null, sensors: (t) => ({ cardMemory: Math.min(4 * t, 23.6) * GiB, allocated: null, tensors: null }) }],
  ],
  [
    "nearOutOfMemory",
    /93% full.*TensorFlow takes no more than about 22.5 GB/,
    [{ sensors: () => ({ tensors: 21 * GiB, allocated: null }) }],
  ],
  ["throttled", /by power 100%.*powerCap/, [{ sensors: () => ({ throttle: 4 }) }]],
  ["throttled", /by heat or power 100%.*hardwareSlowdown/, [{ sensors: () => ({ throttle: 8 }) }]],
  ["sharedCard", /up to 6.00 GB/, [{ sensors: () => ({ otherMemory: 6 * GiB }) }]],
  [
    "slowRank",
    /Rank 2 is 2\d% slower .* "step\/train"/,
    [0.5, 0.5, 0.6, 0.5].map((train) => ({ step: () => ({ train }) })),
  ],
  ["slowingDown", /"step\/train" gets slower/, [{ step: (i) => ({ train: 0.3 + i / 500 }) }]],
  [
    "nonFinite",
    /"loss" was first NaN at step 21.*This is rank 1/,
    [40, 20].map((first) => ({ step: (i) => ({ metrics: i < first ? {} : { loss: "NaN" } }) })),
  ],
  [
    "explodingGradients",
    /"l2_norm_grad" rose from about 1 /,
    [{ step: (i) => ({ metrics: { l2_norm_grad: 2 ** Math.max(0, i - 40) } }) }],
  ],
])("finds %s: %s", (kind, text, ranks) => {
  const findings = findingsOf(...ranks);
  expect(findings.map((finding) => finding.kind)).toEqual([kind]);
  expect(`${findings[0].title} ${findings[0].evidence}`).toMatch(text);
});

test("findings are ranked by cost", () => {
  const kindsWith = (data) =>
    findingsOf({
      step: () => ({ data, train: 1 - data }),
      sensors: (t) => ({ utilization: 50, ...(t > 5 && { throttle: 4, smClock: 7e8 }) }),
    }).map(({ kind }) => kind);
  expect(kindsWith(0.8)).toEqual(["dataWait", "throttled"]);
  expect(kindsWith(0.25)).toEqual(["throttled", "dataWait"]);
});

test("the waits of one loop count together", () => {
  const step = () => ({ data: 0.4, train: 0.3 });
  const titleOf = (names) => findingsOf({ names, step, sensors: () => ({ utilization: 20 }) })[0].title;
  expect(titleOf(["step", "data", "train"])).toContain("57%");
  expect(titleOf(["step", "data", "load"])).toContain("100%");
});

test.each([
  ["", []],
  ["utilization 0 40 -5", ["dataWait"]],
  ["set 0 throttle 64", ["throttled"]],
  ["process 0 4000000 3000000000", ["sharedCard"]],
  [`allocate 0 ${22 * GiB}`, ["nearOutOfMemory"]],
])("a real recording of a card with '%s' has %j", async (fault, kinds) => {
  const runDir = scratchDir();
  const body = ({ GpuProfiler, block, input }) => {
    const profiler = new GpuProfiler({ runDir: input });
    for (let i = 0; i < 20; i++) for (const name of ["data", "train"]) profiler.measure(name, () => block(25));
    return profiler.stop();
  };
  await onDouble(`utilization 0 97 -5; allocate 0 ${GiB}; process 0 self ${GiB}; ${fault}`, body, { input: runDir });
  expect((await reportOf(runDir)).findings.map(({ kind }) => kind)).toEqual(kinds);
});

test.each([
  [{ name: "tfjs", backend: "tensorflow", onGpu: true }, true],
  [{ name: "onnxruntime", backend: "cuda", onGpu: true }, false],
  [null, false],
])("a nearly full card under %j is told of tfjs's census: %s", (framework, isTold) => {
  const fields = { header: { framework }, status: { framework } };
  const findings = findingsOf({ fields, sensors: (t) => ({ allocated: (t === 30 ? 23 : 8) * GiB }) });
  expect(findings.map(({ kind }) => kind)).toEqual(["nearOutOfMemory"]);
  expect(findings[0].advice.includes("peakCensus")).toBe(isTold);
});

describeWithShared("h100/runs/llama-decode", "a run whose samples began before its counter was read", (folder) => {
  test("gives that as the reason for its estimate of energy", () => {
    expect(buildReport(new RunModel(folder)).totals.energyJoules.reason).toMatch(/over 7.14 s, .* cover 7.29 s/);
  });
});
