// Whatever befalls the run's folder, and however little room a thread has, the job goes on as it would alone.
import { spawnSync } from "node:child_process";
import { readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { root } from "../../../scripts/steps.mjs";
import { cli, reportOf } from "../../support/cli.js";
import { projectOf, runIn } from "../../support/job.js";
import { inShell } from "../../support/launch.js";
import { runNode, scratchDir } from "../../support/process.js";

const START = `const fs = require("node:fs"), { setTimeout: sleep } = require("node:timers/promises");
  const { GpuProfiler } = require(${JSON.stringify(join(root, "dist/index.cjs"))});
  const logger = { info() {}, warn: (text) => /GPU/.test(text) || console.error(text), error() {} };`;
const STEPS = `(async () => { for (let step = 0; step < 100; step++) await profiler.measure("step", () => sleep(30));
  console.log("trained"); })();`;

const run = (job) => {
  const cwd = projectOf({ "job.cjs": `${START} ${job}` });
  return cli(["run", "--full", "--out", "runs/a", "--", process.execPath, "job.cjs"], { cwd }).then((ran) => ({
    ...ran,
    cwd,
  }));
};

test("a job whose run's files are emptied goes on, and is told so", async () => {
  const { code, stdout, stderr } = await run(`const profiler = new GpuProfiler({ logger });
    for (const name of fs.readdirSync("runs/a")) fs.truncateSync("runs/a/" + name, 0); ${STEPS}`);
  expect({ code, stdout }).toEqual({ code: 0, stdout: "trained\n" });
  for (const file of ["rank", "launcher"])
    expect(stderr).toMatch(new RegExp(`Stopped writing \\S+/${file}-0.jsonl: another program has emptied it`));
});

test("a SIGBUS that is not ours still ends the job", async () => {
  const job = `${START} new GpuProfiler({ logger, runDir: "run" }); process.kill(process.pid, "SIGBUS"); sleep(9000);`;
  expect(await runNode(["job.cjs"], { cwd: projectOf({ "job.cjs": job }) })).toMatchObject({ signal: "SIGBUS" });
});

test.each([
  ["the launcher's folder", ""],
  ["a folder of its own", 'runDir: "runs/own"'],
])("a job that clears runs/ while it records in %s finds it gone, and keeps its whole record", async (_, option) => {
  const { stdout, stderr, cwd } = await run(`const profiler = new GpuProfiler({ logger, ${option} });
    fs.rmSync("runs", { recursive: true }); process.on("beforeExit", () => fs.mkdirSync("runs")); ${STEPS}`);
  expect(stdout).toBe("trained\n");
  expect(stderr).toMatch(/launcher-0.jsonl was deleted. Recording goes on/);
  const { exit, processes, warnings } = await reportOf(join(cwd, "runs/a"));
  expect(warnings).toContainEqual(expect.stringContaining("folder was deleted"));
  expect(exit.code).toBe(0);
  expect(processes[1].sections).toMatchObject([{ path: "step", count: 100 }]);
});

test("a run whose folder is moved is reported from where it is", async () => {
  const { stderr, cwd } = await run(`const profiler = new GpuProfiler({ logger });
    fs.renameSync("runs", "old"); profiler.measure("step", () => {});`);
  expect(stderr).toMatch(/^step +1 /m);
  expect(stderr).toContain(join(cwd, "old/a/report.html"));
});

test("where runs/ cannot be made, the run goes to a temporary folder, and failing that the job runs unrecorded", async () => {
  const [cwd, TMPDIR] = [scratchDir(), scratchDir()];
  writeFileSync(join(cwd, "runs"), "");
  const moved = await cli(["run", "--", "echo", "ran"], { cwd, env: { TMPDIR } });
  const folder = join(TMPDIR, readdirSync(TMPDIR)[0]);
  expect(moved).toMatchObject({ code: 0, stdout: "ran\n", stderr: expect.stringContaining(`recorded in ${folder}.`) });
  expect((await reportOf(folder)).exit.code).toBe(0);
  const unrecorded = await cli(["run", "--", "echo", "ran"], { cwd, env: { TMPDIR: join(cwd, "runs") } });
  expect(unrecorded).toMatchObject({ code: 0, stdout: "ran\n", stderr: expect.stringContaining("runs unrecorded") });
});

// It takes a privilege that a machine may not give, and no install can add.
const canMount = spawnSync("unshare", ["-rm", "mount", "-t", "tmpfs", "none", root]).status === 0;

test.skipIf(!canMount)("a read-only folder is called that", async () => {
  const script = `unshare -rm sh -c 'mount -t tmpfs -o ro none "$PWD" && cd "$PWD" &&
    "$TG" run -- echo ran; "$TG" run --out a/b -- echo never; echo $?'`;
  const { stdout, stderr } = await inShell(script, { TMPDIR: scratchDir() });
  expect(stdout).toBe("ran\n2\n");
  expect(stderr.match(/read-only file system/g)).toHaveLength(2);
});

test("a worker and a child with tiny heaps are left alone, and a worker with room is profiled", async () => {
  const job = `${START} new GpuProfiler({ logger }); const { Worker } = require("node:worker_threads");
    const work = "const kept = Array.from({ length: 1e4 }, (_, i) => ({ i })); console.log(Object.keys(require.cache).some((file) => file.endsWith('probe.cjs')))";
    (async () => {
      for (const maxOldGenerationSizeMb of [6, 64]) {
        const worker = new Worker(work, { eval: true, resourceLimits: { maxOldGenerationSizeMb, maxYoungGenerationSizeMb: 2 } });
        await require("node:events").once(worker, "exit");
      }
      require("node:child_process").execFileSync(process.execPath, ["--max-old-space-size=8", "-e", work], { stdio: "inherit" });
    })();`;
  expect(await runIn(projectOf({ "job.cjs": job }))).toMatchObject({ code: 0, stdout: "false\ntrue\nfalse\n" });
});
