// The budget, and the checks that rest on it, on generated runs whose truth is known in closed form.
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { generateRun } from "../../../scripts/generate-run.mjs";
import { cgroupCores } from "../../../src/base/cgroup.js";
import { RunModel } from "../../../src/reader/model/run-model.js";
import { StoredCalls } from "../../../src/reader/model/stored-calls.js";
import { buildReport } from "../../../src/reader/report.js";
import { formatReport } from "../../../src/views/terminal/report-text.js";
import { cli, HOSTILE_NAMES } from "../../support/cli.js";
import { scratchDir } from "../../support/process.js";

const [MB, GB] = [2 ** 20, 2 ** 30];
const PLAIN = { width: 160, bold: (text) => text, alarm: (text) => text };
const reportOn = (options) => buildReport(new RunModel(generateRun(scratchDir(), options)));
const fromOutside = (options) => reportOn({ step: null, header: { role: "launcher" }, ...options });
const resultOf = ({ checks }, name) => checks.find((check) => check.name === name)?.result;

test("a server's time is that in which some request is open", () => {
  const request = fc.record({ start: fc.nat(200), length: fc.integer({ min: 1, max: 30 }) });
  fc.assert(
    fc.property(fc.array(request, { maxLength: 40 }), (requests) => {
      const calls = new StoredCalls();
      calls.add({ type: "callee", id: 0, kind: "request", name: "GET /" });
      const inOrder = requests.toSorted((a, b) => a.start + a.length - b.start - b.length);
      calls.add({ type: "calls", rows: inOrder.map(({ start, length }) => [0, start, length, null, 0]) });
      const open = new Set(requests.flatMap(({ start, length }) => Array.from({ length }, (_, at) => start + at)));
      expect(calls.servingSeconds).toBe(open.size);
    }),
    { seed: 29, numRuns: 200 },
  );
});

test("without stacks, the parts are the sections, and add up to the loop", () => {
  const lengths = fc.record({ data: fc.integer({ min: 1, max: 200 }), train: fc.integer({ min: 1, max: 200 }) });
  fc.assert(
    fc.property(lengths, ({ data, train }) => {
      const sensors = () => ({ utilization: 0 });
      const [{ timeBudget, sections }] = reportOn({
        seconds: 10,
        sensors,
        step: () => ({ data: data / 1000, train: train / 1000 }),
      }).processes;
      const total = timeBudget.reduce((sum, { seconds }) => sum + seconds, 0);
      expect(total / sections[0].totalSeconds.value).toBeCloseTo(1, 1);
      expect(timeBudget.find(({ name }) => name === "step/data").seconds / total).toBeCloseTo(data / (data + train), 1);
    }),
    { seed: 29, numRuns: 20 },
  );
});

test.each([
  ["beside a busy host", { utilization: 5, cpu: 100 }, "found"],
  ["beside a host that waits too", { utilization: 5, cpu: 4 }, "unjudged"],
  ["that is busy", { utilization: 70, cpu: 100 }, "clear"],
  ["that the job does not hold", { utilization: 0, cpu: 100, processMemory: 0 }, undefined],
])("from outside, a card %s", (_, sensors, result) =>
  expect(resultOf(fromOutside({ seconds: 20, sensors: () => sensors }), "idleGpu")).toBe(result),
);

test("a long load before the card is first busy is no idleGpu", () =>
  expect(fromOutside({ sensors: (t) => ({ utilization: t < 50 ? 1 : 90 }) }).findings).toEqual([]));

const rising = (t) => Math.min(23.9 * GB, 1.3 * GB * t);
test.each([
  ["filled up just before", rising, 20, 1, "outOfMemory"],
  ["was full long before", rising, 60, 1, "failed"],
  ["was reserved at one stroke", (t) => (t > 15 ? 23.9 * GB : 0), 20, 1, "failed"],
  ["was half full", (t) => rising(t) / 2, 20, 1, "failed"],
])("a job that dies, and whose card %s", (_, bytesAt, seconds, code, kind) => {
  const sensors = (t) => ({ cardMemory: bytesAt(t), processMemory: bytesAt(t), allocated: null, reserved: null });
  const extra = [{ type: "exit", t: seconds, code, signal: null }];
  expect(fromOutside({ seconds, sensors, extra }).findings[0].kind).toBe(kind);
});

// The resident MB of node-llama-cpp, five times a second: with a context left behind by each answer, and with each disposed.
const LEAKING = "0 62 62 98 117 125 131 152 170 171 188 210 210 228 246 264 265 286 307 318 329";
const WARMING =
  "0 62 62 100 118 127 137 151 169 169 171 176 176 176 177 196 201 206 206 206 223 223 223 223 223 223 224 224 240 240 240";

test.each([
  [LEAKING, "found"],
  [WARMING, "clear"],
])("a few seconds of memory at %s", (levels, result) => {
  const megabytes = levels.split(" ");
  const sensors = (t) => ({ hostMemory: MB * megabytes[Math.min(megabytes.length - 1, Math.floor(5 * t))] });
  expect(resultOf(fromOutside({ seconds: megabytes.length / 5, sensors }), "hostLeak")).toBe(result);
});

test.each([
  [12, "running", "unjudged"],
  [12, "finished", "found"],
  [60, "running", "found"],
])("a straight rise of %i s in a job that is %s is %s", (seconds, state, result) => {
  const model = new RunModel(
    generateRun(scratchDir(), { seconds, sensors: (t) => ({ hostMemory: GB + 20 * MB * t }) }),
  );
  model.processes[0].state = state;
  expect(resultOf(buildReport(model), "hostLeak")).toBe(result);
});

test.each([
  [{ "cpu.max": "150000 100000\n", "a/cpu.max": "max 100000\n" }, "0::/a", 1.5],
  [{ "cpu/a/cpu.cfs_quota_us": "200000\n", "cpu/a/cpu.cfs_period_us": "100000\n" }, "4:cpu,cpuacct:/a", 2],
  [{ "cpu/a/cpu.cfs_quota_us": "-1\n", "cpu/a/cpu.cfs_period_us": "100000\n" }, "4:cpu,cpuacct:/a", Infinity],
])("the cgroup's files %j give its cores", (files, group, cores) => {
  const root = scratchDir();
  const all = Object.entries(files).map(([name, text]) => [`sys/fs/cgroup/${name}`, text]);
  for (const [name, text] of [...all, ["proc/self/cgroup", `${group}\n`]]) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), text);
  }
  expect(cgroupCores(root)).toBe(cores);
});

test("many findings fit one screen, which names them all, and names stay text", () => {
  const report = reportOn({ names: HOSTILE_NAMES, sensors: () => ({ throttle: 0x40 }) });
  const [finding] = report.findings;
  report.findings = Array.from({ length: 9 }, (_, index) => ({ ...finding, title: `Fault ${index}` }));
  const [screen, full] = [false, true].map((isFull) => formatReport(report, PLAIN, isFull));
  expect(screen.split("\n").length).toBeLessThanOrEqual(33);
  expect([screen.match(/Fault \d/g).length, full.match(/Try:/g).length]).toEqual([9, 9]);
  expect(screen).not.toContain("\x1b");
});

test("flags that had nothing to act on say so", async () => {
  const stderrOf = async (...flags) => (await cli(["run", "--out", scratchDir(), ...flags, "--", "true"])).stderr;
  expect(await stderrOf("--ops", "--nan")).toContain("--ops and --nan had no effect");
  expect(await stderrOf()).not.toContain("no effect");
});

test("a rise of a few seconds is a leak only in a job that has no sections, whichever process sees it", () => {
  const kindsOf = (seconds, hasSections) => {
    const folder = scratchDir();
    const sensors = (t) => ({ hostMemory: (100 + 20 * t) * 2 ** 20, tensors: null });
    generateRun(folder, { seconds, rank: 1, step: null, header: { role: "launcher", rank: 0 }, sensors });
    if (hasSections) generateRun(folder, { seconds });
    return buildReport(new RunModel(folder)).findings.map(({ kind }) => kind);
  };
  expect(kindsOf(5, false)).toEqual(["hostLeak"]);
  expect(kindsOf(5, true)).toEqual([]);
  expect(kindsOf(20, true)).toEqual(["hostLeak"]);
});
