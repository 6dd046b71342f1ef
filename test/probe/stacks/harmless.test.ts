// Watching changes nothing that the job can see.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { root } from "../../../scripts/steps.mjs";
import { leakyAddon } from "../../doubles/build.mjs";
import { cli } from "../../support/cli.js";
import { projectOf, runIn, runJob, SETUP } from "../../support/job.js";
import { runProgram, scratchDir } from "../../support/process.js";
import { onEachNode } from "../../support/tools.js";

const MIX_SECONDS = Number(process.env.MIX_SECONDS ?? 4);
const PROFILER = `new (require(${JSON.stringify(root)}).GpuProfiler)();`;

const recordsIn = (folder) =>
  readdirSync(folder)
    .filter((name) => name.endsWith(".jsonl"))
    .flatMap((name) => readFileSync(join(folder, name), "utf8").trim().split("\n"))
    .map((line) => JSON.parse(line));

onEachNode((node) => {
  test(
    "a seeded mix of hazards, sampled every millisecond, gives the output and exit code that it gives alone",
    async () => {
      let sampledMs = 0;
      for (let seed = 1, end = Date.now() + 1000 * MIX_SECONDS; Date.now() < end; seed++) {
        const [out, job] = [
          scratchDir(),
          [join(root, "test/probe/stacks/mixed-job.cjs"), String(seed), root, leakyAddon],
        ];
        const [watched, alone] = await Promise.all([
          cli(["run", "--out", out, "--", node, ...job], { env: { TENSORGLASS_STACK_INTERVAL_MS: "1" } }),
          runProgram(node, job),
        ]);
        expect(alone.stdout).toMatch(/^159 /m);
        expect([seed, watched.code, watched.signal, watched.stdout]).toEqual([seed, alone.code, null, alone.stdout]);
        for (const { type, d } of recordsIn(out)) sampledMs += type === "sampled" ? 1000 * d : 0;
      }
      expect(sampledMs).toBeGreaterThan(500 * MIX_SECONDS);
    },
    1000 * (MIX_SECONDS + 100),
  );

  test("an abort after a heap snapshot is no lack of memory, and one of a full heap is", async () => {
    const snapshot = `${PROFILER} require("node:v8").writeHeapSnapshot(); process.abort();`;
    expect((await runIn(projectOf({ "job.cjs": snapshot }), undefined, { node })).kinds).toEqual(["failed"]);
    // It takes two seconds, so that the heap has several collections.
    const folder = projectOf({
      "job.cjs": `${PROFILER}\nfunction fill(kept) {\n  kept.push(new Array(1e4).fill(0.5));\n}\nfor (const kept = []; ; ) { for (let i = 0; i < 25; i++) fill(kept); SPIN(10); }`,
    });
    const { report } = await runIn(
      folder,
      ["--max-old-space-size=400", "--no-turbo-inlining", "--no-maglev", "job.cjs"],
      { node },
    );
    expect(report.findings[0]).toMatchObject({
      kind: "outOfMemory",
      evidence: expect.stringMatching(/made by fill, .*job.cjs:2; its source points to line 3/),
    });
  });
});

test("a profiler in code that only records does not harm a running regex either", async () => {
  const job = `new (require(${JSON.stringify(root)}).GpuProfiler)({ runDir: "run" });
    const rows = "id=12345;name=abc;".repeat(1e5), right = "12345name=abc;".repeat(1e5);
    for (const end = Date.now() + 3000; Date.now() < end; ) if (rows.replace(/id=(\\d+);/g, "$1") !== right) process.exit(3);`;
  const { code } = await runProgram(process.execPath, ["job.cjs"], { cwd: projectOf({ "job.cjs": job }) });
  expect(code).toBe(0);
});

test("objects that the job has logged are freed", async () => {
  const job = `${PROFILER} const refs = [];
    for (let i = 0; i < 20; i++) (() => { const logged = {}; refs.push(new WeakRef(logged)); console.error(logged); })();
    setTimeout(() => { gc(); console.log(refs.filter((ref) => ref.deref()).length); }, 300);`;
  expect((await runIn(projectOf({ "job.cjs": job }), ["--expose-gc", "job.cjs"])).stdout).toBe("0\n");
});

test("an addon's wait is not cut short, also while V8's own profiler looks for the callers of built-ins", async () => {
  const { stdout, job } = await runJob(`const { poll } = require(${JSON.stringify(leakyAddon)});
    const text = JSON.stringify(Array.from({ length: 1e5 }, (_, i) => ({ i }))); let cut = 0;
    function parse() { return JSON.parse(text); }
    for (const end = Date.now() + 3000; Date.now() < end; ) { parse(); parse(); cut += !poll(10); parse(); }
    console.log(cut);`);
  expect([stdout, job.hotspots[0].name]).toEqual(["0\n", "parse"]);
});

test.each([
  [[], false],
  [["--leak-sites", "full"], true],
])("with the flags %j, a collection is forced on a growing heap: %s", async (flags, isForced) => {
  const job = `${SETUP} const kept = [];
    (async () => { for (let i = 0; i < 150; i++) { kept.push(new Array(2 ** 17).fill(0.5)); await sleep(15); } })();`;
  const { stdout } = await runIn(projectOf({ "job.cjs": job }), ["--trace-gc", "job.cjs"], { flags });
  expect(stdout).toContain("Mark-Compact");
  expect(/sampling profiler|low memory|heap profiler|testing/.test(stdout)).toBe(isForced);
});

test("a heap profile that the job starts while ours is running is the job's own", async () => {
  const { stdout, out } = await runJob(`const kept = [], { Session } = require("node:inspector/promises");
    async function before() { for (let i = 0; i < 300; i++) { kept.push(new Array(2 ** 17).fill(0.5)); await sleep(2); } }
    async function after() { for (let i = 0; i < 300; i++) { kept.push(new Array(2 ** 17).fill(0.5)); await sleep(2); } }
    const namesIn = ({ callFrame, children }) => [callFrame.functionName, ...children.flatMap(namesIn)];
    (async () => { await before(); const session = new Session(); session.connect();
      await session.post("HeapProfiler.startSampling"); await after();
      const names = namesIn((await session.post("HeapProfiler.stopSampling")).profile.head);
      console.log(names.includes("before"), names.includes("after")); })();`);
  expect(recordsIn(out).some(({ type }) => type === "survivors")).toBe(true);
  expect(stdout).toBe("false true\n");
});

test.each([
  ["was only the start-up's", "grow(); gc(); await churn(5500, false);", false],
  ["has ended", "await churn(2100, false); grow(); gc(); await churn(5500, false);", false],
  ["goes on", "await churn(2100, false); grow(); gc(); await churn(5500, true);", true],
])(
  "V8's heap sampler, which slows the job, does not wait for a full collection to stop where growth %s",
  async (_, course, isSampling) => {
    // A collection has a `survivors` record only while the sampler runs.
    const job = `${PROFILER} const kept = [], grow = (count = 30) => { while (count--) kept.push(new Array(2 ** 17).fill(0.5)); };
    const churn = async (ms, grows) => { for (const end = Date.now() + ms; Date.now() < end; ) {
      grow(2 * grows); gc({ type: "minor" }); await new Promise((done) => setTimeout(done, 200)); } };
    (async () => { ${course} gc(); await churn(400, false); })();`;
    const { out } = await runIn(projectOf({ "job.cjs": job }), [
      "--expose-gc",
      "--initial-old-space-size=400",
      "job.cjs",
    ]);
    expect(recordsIn(out).some(({ type }) => type === "survivors")).toBe(isSampling);
  },
);
