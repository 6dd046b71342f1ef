// Leaks outside tensors, in real jobs under `tensorglass run`. Each has a twin that follows the advice.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, describe, expect, test } from "vitest";
import { toolsDir } from "../../../scripts/steps.mjs";
import { leakyAddon } from "../../doubles/build.mjs";
import { cli, reportOf } from "../../support/cli.js";
import { projectOf, runIn, runJob } from "../../support/job.js";
import { inProcess, scratchDir } from "../../support/process.js";
import { replayJobs, runJobsLive } from "../../support/recordings.js";
import { describeWith, python } from "../../support/tools.js";

beforeEach(replayJobs);

const MB = 2 ** 20;

/** `each` is line 4 of the job. Line 3 keeps something small at every step, and is innocent. */
const loopOf = (each, wait = "await sleep(20)") => `const kept = [], losses = []; const wide = tf.ones([512, 512]);
  const note = (loss) => losses.push({ loss, head: xs.slice(0, 1).arraySync() });
  function work(i) { ${each} }
  (async () => { for (let i = 0; i < 300; i++) { const loss = tf.tidy(() => model.optimizer.minimize(() => model.apply(xs).mean()));
    tf.tidy(() => { note(loss); work(i); }); ${wait}; } })();`;

const NATIVE = `require(${JSON.stringify(leakyAddon)}).take(2 ** 20, `;
const LIVE = ["JS arrays", "the same, never yielding", "an addon's memory"];
const NEVER_YIELDS = "SPIN(20)";

async function leaksOf(code, options) {
  const { job, report } = await runJob(code, options);
  return { leaks: job.hostLeaks, findings: report.findings.filter(({ kind }) => /leak/i.test(kind)), report };
}

describe("a leak of 1 MB a step has its kind, its rate and its place:", () => {
  test.each([
    ["JS arrays", "heap", "kept.push(new Array(2 ** 17).fill(0.5));", undefined, / at job.cjs:4$/],
    ["JS arrays, in a loop that never yields", "heap", "kept.push(new Array(2 ** 17).fill(0.5));", NEVER_YIELDS, /:4$/],
    ["what dataSync returns", "arrayBuffers", "kept.push(wide.add(i).dataSync());", undefined, / at job.cjs:4$/],
    ["the same, never yielding", "arrayBuffers", "kept.push(wide.add(i).dataSync());", NEVER_YIELDS, /:4$/],
    ["Buffers", "arrayBuffers", "kept.push(Buffer.alloc(2 ** 20, 1));", undefined, / at job.cjs:4$/],
    ["an addon's memory", "native", `${NATIVE}true);`, undefined, /^Native memory .* in "between steps"$/],
  ])("%s", async (name, kind, each, wait, title) => {
    // One of each kind is live, since each has a source of its own.
    if (LIVE.includes(name)) runJobsLive();
    const { leaks, findings } = await leaksOf(loopOf(each, wait));
    expect(leaks).toMatchObject([{ kind, path: "step" }]);
    expect(Math.abs(leaks[0].bytesPerStep / MB - 1)).toBeLessThan(0.2);
    expect(findings).toMatchObject([{ kind: "hostLeak", title: expect.stringMatching(title) }]);
    expect(findings[0].evidence).toMatch(/with each "step".* it would reach .* within /);
  });

  const node24 = join(toolsDir, "node24/bin/node");
  describeWith("Node 24", existsSync(node24), "on Node 24,", () => {
    test("small objects, with the line inside a longer function", async () => {
      const each =
        "const rows = [];\n  for (let k = 0; k < 3e4; k++)\n    kept.push({ i, k, half: k / 2 });\n  return rows.length;";
      const { findings } = await leaksOf(loopOf(each), { node: node24 });
      expect(findings.map(({ title }) => title)).toEqual(["The JS heap keeps growing at job.cjs:6"]);
    });
  });
});

test.each([
  ["arrays that are dropped", "kept[0] = new Array(2 ** 17).fill(0.5); kept[1] = wide.add(i).dataSync();"],
  ["native memory that is freed", `${NATIVE}false);`],
  ["a bounded replay buffer of objects", "kept[i % 90] = new Array(2 ** 17).fill(0.5);"],
  ["a bounded replay buffer of typed arrays", "kept[i % 90] = wide.add(i).dataSync();"],
  ["a cache that levels off", "kept[i % 110] ??= [new Array(2 ** 17).fill(0.5), Buffer.alloc(2 ** 20, 1)];"],
])("there is no leak in %s", async (_, each) => expect((await leaksOf(loopOf(each))).findings).toEqual([]));

test("loading data for longer than it is trained on is no leak", async () => {
  const { findings } = await leaksOf(`(async () => { const data = [];
    for (let i = 0; i < 200; i++) { data.push(new Array(2 ** 17).fill(0.5), Buffer.alloc(2 ** 19, 1)); await sleep(45); }
    await model.fit(xs, ys, { epochs: 10, verbose: 0 }); console.log(data.length); })();`);
  expect(findings).toEqual([]);
});

test("leaking tensors are not also a leak of array buffers", async () => {
  const { findings } = await leaksOf(loopOf("tf.keep(wide.add(i));"));
  expect(findings.map(({ kind }) => kind)).toEqual(["leak"]);
});

describeWith("Python", python, "a job in another language", () => {
  test.each([
    ["leaks", "kept.append", ["Host memory keeps growing"]],
    ["is mended", "len", []],
  ])("that %s is judged by its resident memory", async (_, use, titles) => {
    const code = `import time\nkept = []\nfor i in range(220):\n  ${use}(b"x" * 2**20)\n  time.sleep(0.05)`;
    const { report, out } = await runIn(projectOf({ "job.py": code }), ["job.py"], { node: python });
    expect(report.findings.map(({ title }) => title)).toEqual(titles);
    expect((await cli(["report", out])).stdout).not.toContain("No problems found");
    for (const { grownBytes, overSeconds } of report.processes[0].hostLeaks)
      expect(grownBytes / overSeconds / ((220 * MB) / report.durationSeconds)).toBeCloseTo(1, 0);
  });
});

test("a section's heap peak and time in collection are what V8 itself reports", async () => {
  const seen = await inProcess(async ({ GpuProfiler, require, sleep }) => {
    const { getHeapStatistics, GCProfiler } = require("node:v8");
    const profiler = new GpuProfiler();
    const v8s = new GCProfiler();
    v8s.start();
    const section = profiler.section("garbage");
    globalThis.rows = Array.from({ length: 2e6 }, (_, index) => ({ index }));
    const highest = getHeapStatistics().used_heap_size;
    globalThis.rows = null;
    globalThis.gc();
    const busy = section.end();
    const { statistics } = v8s.stop();
    const quiet = profiler.section("quiet");
    await sleep(130);
    const peak = Math.max(highest, ...statistics.map(({ beforeGC }) => beforeGC.heapStatistics.usedHeapSize));
    return { busy, quiet: quiet.end(), peak, gcSeconds: statistics.reduce((sum, { cost }) => sum + cost, 0) / 1e6 };
  });
  expect(seen.busy.heapPeakBytes.value / seen.peak).toBeCloseTo(1, 2);
  expect(Math.abs(seen.busy.gcSeconds.value / seen.gcSeconds - 1)).toBeLessThan(0.2);
  expect(seen.quiet.heapPeakBytes).toMatchObject({ quality: "measured" });
  expect(seen.quiet.heapPeakBytes.value).toBeLessThan(seen.peak / 3);
});

test("the kinds of host memory add up, and are read while the thread never yields", async () => {
  const runDir = scratchDir();
  await inProcess(
    async ({ GpuProfiler, require, input }) => {
      new GpuProfiler({ runDir: input.runDir });
      globalThis.kept = [Buffer.alloc(2 ** 27, 1), new Array(2 ** 23).fill(0.5)];
      require(input.leakyAddon).take(2 ** 28, true);
      for (const end = Date.now() + 1000; Date.now() < end; );
      require(input.leakyAddon).take(2 ** 23, true);
      for (const end = Date.now() + 1500; Date.now() < end; );
      process.kill(process.pid, "SIGKILL");
    },
    { input: { runDir, leakyAddon } },
  ).catch(() => {});
  const [{ hostMemoryByKind: kinds, hostMemoryPeakBytes }] = (await reportOf(runDir)).processes;
  expect(Object.values(kinds).reduce((a, b) => a + b)).toBe(hostMemoryPeakBytes.value);
  const isAbout = (bytes, megabytes, slack) => bytes / MB >= megabytes && bytes / MB < megabytes + slack;
  expect(kinds).toSatisfy(
    ({ arrayBufferBytes, heapBytes, nativeBytes }) =>
      isAbout(arrayBufferBytes, 128, 8) && isAbout(heapBytes, 64, 100) && isAbout(nativeBytes, 264, 100),
  );
});
