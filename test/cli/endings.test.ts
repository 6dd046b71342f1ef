// How a job ended is its first finding, and watching changes nothing of it.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { constants } from "node:os";
import { dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { generateRun } from "../../scripts/generate-run.mjs";
import { hasTfjsNode } from "../../scripts/load-tfjs.mjs";
import { root } from "../../scripts/steps.mjs";
import { cgroupLimitBytes, countMemoryKills } from "../../src/base/cgroup.js";
import { cli, reportOf } from "../support/cli.js";
import { projectOf, runIn, runJob, SETUP } from "../support/job.js";
import { runNode, scratchDir } from "../support/process.js";
import { replayJobs } from "../support/recordings.js";
import { describeWith } from "../support/tools.js";

const OWN = `const { GpuProfiler } = require(${JSON.stringify(join(root, "dist/index.js"))}); const quiet = { logger: { info() {}, warn() {}, error() {} } };`;
const inCallback = (code) => `model.fit(xs, ys, { epochs: 5, verbose: 0, callbacks: { async onEpochEnd(epoch) {
  if (epoch === 2) { ${code} } } } });`;
const steady = (text) => text.replace(/^\[\d+:0x.*$/gm, "").replace(/\n+/g, "\n");

const shellStatusOf = ({ code, signal }) => code ?? 128 + constants.signals[signal];

async function watchedAndAlone(source, args = ["job.cjs"]) {
  const folder = projectOf({ "job.cjs": source });
  const [watched, alone] = await Promise.all([runIn(folder, args), runNode(args, { cwd: folder })]);
  expect(shellStatusOf(watched)).toBe(shellStatusOf(alone));
  return { ...watched, alone, first: watched.report.findings[0] };
}

test.each([
  [
    "a throw",
    'throw new RangeError("no room, token=hunter2")',
    /uncaught error at job.cjs:3$/,
    /^RangeError: no room, token=\*\*\*/,
  ],
  ["a rejection", 'await sleep(1); await Promise.reject(new Error("gone"))', /at job.cjs:3$/, /^Error: gone\./],
  ["an exit code", "process.exit(3)", /failed with exit code 3$/, /that code/],
  ["SIGKILL", 'process.kill(process.pid, "SIGKILL")', /killed by SIGKILL$/, /It died of SIGKILL/],
  ["SIGSEGV", 'process.kill(process.pid, "SIGSEGV"); SPIN(1000)', /crashed with SIGSEGV$/, /It died of SIGSEGV/],
])("%s is the first finding, with its section and step", async (_, code, title, evidence) => {
  const { first, stderr, alone, out } = await watchedAndAlone(`${SETUP}\n${inCallback(code)}`);
  expect(first).toMatchObject({ kind: "failed", title: expect.stringMatching(title) });
  expect(first.evidence).toMatch(evidence);
  expect(first.evidence).toMatch(/It was in "callbacks"/);
  expect(stderr.slice(0, alone.stderr.length)).toBe(alone.stderr);
  expect(stderr).toContain(`1. ${first.title}`);
  const stored = readdirSync(out).map((name) => readFileSync(join(out, name), "latin1"));
  expect(stored.join()).not.toContain("hunter2");
});

test("an error in code that is compiled under its source's name, as by tsx, has its line", async () => {
  const folder = projectOf({
    "job.cjs": `${SETUP} require.extensions[".ts"] = (module, sourcefile) => {
        const options = { loader: "ts", sourcefile, sourcemap: "inline" };
        module._compile(require("esbuild").transformSync(require("node:fs").readFileSync(sourcefile), options).code, sourcefile); };
        require("./train.ts");`,
    "train.ts": `interface A {}\ninterface B {}\nconst a = 1;\nif (a) throw new Error("bad");\n${"console.log(a);\n".repeat(5)}`,
  });
  const { report } = await runIn(folder, ["--enable-source-maps", "job.cjs"]);
  expect(report.findings[0].title).toMatch(/at train.ts:4$/);
});

test("a full heap is named with its limit, and V8 dies as it does alone", async () => {
  const job = `${SETUP}\n${inCallback("for (const kept = []; ; ) kept.push(new Array(1e4).fill(0.5));")}`;
  const { first, stderr, alone } = await watchedAndAlone(job, ["--max-old-space-size=200", "job.cjs"]);
  expect(first).toMatchObject({ kind: "outOfMemory", title: "The JS heap ran out of memory" });
  expect(first.evidence).toMatch(/limit is 200 MB.*It was in "callbacks"/);
  expect(steady(stderr)).toContain(
    steady(alone.stderr)
      .match(/FATAL ERROR.*/)[0]
      .slice(-49),
  );
});

test("an abort with room on the heap is no lack of memory", async () => {
  const { report } = await runJob("process.abort();");
  expect(report.findings[0]).toMatchObject({ kind: "failed", title: "The job crashed with SIGABRT" });
});

describeWith("tfjs-node-gpu", hasTfjsNode, "a tensor that TensorFlow cannot allocate", () => {
  const jobOf = (after) => `process.env.TF_CPP_MIN_LOG_LEVEL = "3";
    const tf = require(${JSON.stringify(join(root, "test/tfjs-node/node_modules/@tensorflow/tfjs-node-gpu"))});
    const weight = tf.variable(tf.ones([1])); const loss = () => { const parts = [1, 2, 3].map(() => tf.ones([2 ** 22, 1]));
      return parts[0].add(tf.ones([1, 2 ** 23])).mul(weight).mean(); };
    try { tf.train.sgd(0.1).minimize(loss); } ${after}`;

  test("has its size, its line, and the tensors that its scope was about to free", async () => {
    const { first, stderr, alone } = await watchedAndAlone(jobOf("finally {}"));
    expect(first).toMatchObject({ kind: "outOfMemory", title: "The host ran out of memory for a tensor at job.cjs:4" });
    expect(first.evidence).toMatch(
      /allocate 128 TB .* 3 × float32\[4194304,1\] \(48.0 MB\).* "step\/forward and backward"/,
    );
    expect(stderr.slice(0, alone.stderr.length)).toBe(alone.stderr);
  });

  test.each([
    ["gives up", "catch { process.exit(1); }", ["outOfMemory"]],
    ["gets over it", "catch {}", []],
    ["then dies of something else", 'catch {} throw new Error("typo");', ["failed"]],
  ])("in a job that catches the error and %s", async (_, after, kinds) =>
    expect((await runIn(projectOf({ "job.cjs": jobOf(after) }))).kinds).toEqual(kinds),
  );
});

test("an error that the job handles and outlives is no finding", async () => {
  const { kinds, stderr } = await runJob(
    'process.on("uncaughtException", () => {}); setTimeout(() => { throw new Error("x"); });',
  );
  expect([kinds, stderr]).toEqual([[], expect.stringContaining("No problems found.")]);
});

test("a process that never loads tfjs has its error, also behind a shell", async () => {
  const folder = projectOf({ "job.cjs": "\nnull.length;" });
  const { report } = await runIn(folder, ["-c", `"${process.execPath}" job.cjs; exit 9`], { node: "sh" });
  expect(report.findings[0].title).toBe("The job died of an uncaught error at job.cjs:2");
});

describe("with no launcher,", () => {
  async function firstOf(code) {
    const folder = projectOf({
      "job.cjs": `${OWN} const profiler = new GpuProfiler({ ...quiet, runDir: "run" });\n${code}`,
    });
    await runNode(["job.cjs"], { cwd: folder });
    const { findings } = await reportOf(join(folder, "run"));
    return {
      ...findings[0],
      files: readdirSync(join(folder, "run")),
      text: (await cli(["report", join(folder, "run")])).stdout,
    };
  }

  test.each([
    [
      "measure",
      'profiler.measure("a", () => profiler.measure("b", () => { throw new Error("x"); }));',
      'It was in "a/b".',
    ],
    ["no section", 'profiler.measure("a", () => {}); throw new Error("x");', "job.cjs:2."],
    [
      "one of two tasks",
      'profiler.measure("a", async () => { await null; throw new Error("x"); }); profiler.measure("b", () => new Promise(() => {}));',
      'It was in "a".',
    ],
    [
      "using blocks, the profiler's among them",
      'const s = profiler.section("a"); try { throw new Error("x"); } finally { s[Symbol.dispose](); profiler[Symbol.dispose](); }',
      'It was in, or had just left, "a".',
    ],
  ])("an error in %s is placed truly", async (_, code, end) => {
    const { evidence, text } = await firstOf(code);
    expect(evidence.slice(-end.length)).toBe(end);
    expect(text).toMatch(/: failed\n/);
  });

  test("a kill leaves the section that had only just begun, among thousands of names", async () => {
    const first = await firstOf(`for (let i = 0; i < 3000; i++) profiler.measure("n" + i, () => {});
      while (!require("node:fs").readFileSync("run/rank-0.jsonl", "utf8").includes('"n2999"'));
      profiler.measure("outer", () => profiler.measure("späte", () => process.kill(process.pid, "SIGKILL")));`);
    expect(first).toMatchObject({
      title: "The job was cut short",
      evidence: expect.stringContaining('in "outer/späte"'),
    });
  });

  test("a run that ends well leaves only its run file", async () =>
    expect((await firstOf('profiler.measure("a", () => {});')).files).toEqual(["rank-0.jsonl"]));
});

test.each([
  [1, "outOfMemory", "The cgroup ran out of memory"],
  [0, "failed", "The job was killed by SIGKILL"],
  [null, "failed", "The job was killed by SIGKILL"],
])("SIGKILL with %s kills by the kernel is %s", async (memoryKills, kind, title) => {
  const extra = [
    { type: "limits", heapBytes: null, cgroupBytes: 2 ** 32, machineBytes: 2 ** 36 },
    { type: "exit", code: null, signal: "SIGKILL", memoryKills },
  ];
  const { findings } = await reportOf(generateRun(scratchDir(), { step: null, header: { role: "launcher" }, extra }));
  expect(findings).toMatchObject([{ kind, title, evidence: expect.stringContaining("it held 3.10 GB") }]);
});

test.each([
  [
    "2, with the limit on a parent",
    {
      "proc/self/cgroup": "0::/job/task\n",
      "sys/fs/cgroup/job/memory.max": "4096\n",
      "sys/fs/cgroup/job/task/memory.max": "max\n",
      "sys/fs/cgroup/job/task/memory.events": "low 0\nmax 9\noom 3\noom_kill 2\noom_group_kill 0\n",
    },
    [4096, 2],
  ],
  [
    "1, in a container",
    {
      "proc/self/cgroup": "5:cpu,cpuacct:/x\n4:memory:/docker/abc\n0::/\n",
      "sys/fs/cgroup/memory/memory.limit_in_bytes": "8192\n",
      "sys/fs/cgroup/memory/memory.oom_control": "oom_kill_disable 0\nunder_oom 0\noom_kill 5\n",
    },
    [8192, 5],
  ],
  ["none", {}, [Infinity, null]],
])("cgroups of version %s", (_, files, expected) => {
  const folder = scratchDir();
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  expect([cgroupLimitBytes(folder), countMemoryKills(folder)]).toEqual(expected);
});

test("time in no section and no stack is not judged, and the flag that it names settles it", async () => {
  replayJobs();
  const job = `const big = tf.ones([200, 200]);
    for (const end = Date.now() + 4000; Date.now() < end; ) big.matMul(big).dispose();`;
  const [blind, seen] = await Promise.all([runJob(job, { flags: ["--no-stacks"] }), runJob(job)]);
  expect(blind.report.unseen).toEqual([expect.stringContaining("without --no-stacks")]);
  expect((await cli(["report", blind.out])).stdout).not.toContain("No problems found.");
  expect([seen.kinds, seen.report.unseen]).toEqual([["cpuBackend"], []]);
});
