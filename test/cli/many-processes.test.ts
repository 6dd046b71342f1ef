import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { root } from "../../scripts/steps.mjs";
import { freePort } from "../../scripts/valkey.mjs";
import { onnxProject, SERVE, setUp } from "../probe/serving/support.js";
import { cli, reportOf } from "../support/cli.js";
import { projectOf, runIn } from "../support/job.js";
import { eventually, startLeader } from "../support/launch.js";
import { ask, SERVER_JOB, startWatched } from "../support/metrics.js";
import { describeOnnx } from "../support/onnx.js";
import { runNode, scratchDir } from "../support/process.js";
import { describeWith, describeWithShared } from "../support/tools.js";

const pm2Bin = join(root, "test/pm2/node_modules/pm2/bin");

// Without the first three, pm2 asks its makers for a newer version.
const pm2Env = (PORT) => ({
  PM2_DISCRETE_MODE: "1",
  PM2_DISABLE_VERSION_CHECK: "1",
  PM2_NO_INTERACTION: "true",
  PM2_HOME: scratchDir(),
  PORT: `${PORT}`,
});

/** Asks until both workers have answered, and at least 20 times. */
async function expectOneServer(server, port, labels) {
  const pids = [await eventually(() => ask(port, "/wait?ms=200"))];
  while (pids.length < 20 || new Set(pids).size < 2) pids.push(await ask(port, "/wait?ms=1"));
  await eventually(async () => expect((await reportOf(server.out)).requests?.count).toBe(pids.length));
  server.child.kill("SIGTERM");
  await server.done;

  const { processes, requests, findings } = await reportOf(server.out);
  const workers = processes.filter((each) => each.requests.length > 0);
  expect([workers.map(({ label }) => label).sort(), findings]).toEqual([labels, []]);
  expect(requests.routes).toMatchObject([{ route: "GET /wait", count: pids.length }]);
  expect(requests.maxSeconds).toBeGreaterThan(0.199);
  const { stdout } = await cli(["report", "--full", server.out]);
  expect(stdout).toContain(`Requests ${pids.length} in 2 processes`);
  expect(stdout).toMatch(new RegExp(`^Route +Requests.*\\n-.*\\nGET /wait +${pids.length} .*\\n(?!GET)`, "m"));
}

test("two workers under cluster are named so, and have one table of routes", async () => {
  const server = await startWatched([], [process.execPath, SERVER_JOB, "2"]);
  await expectOneServer(server, server.port, ["worker 1", "worker 2"]);
});

/** A primary whose one worker is replaced once. It ends as the expression `ending` says, at a request or after it. */
const replacing = (
  ending,
) => `const cluster = require("node:cluster"), http = require("node:http"), { once } = require("node:events");
  const kill = () => process.kill(process.pid, "SIGKILL");
  if (cluster.isWorker) http.createServer(({ url }, response) => url === "/end" ? ${ending} : response.end()).listen(0, "127.0.0.1");
  else (async () => {
    for (const paths of [["/", "/end"], ["/"]]) {
      const worker = cluster.fork(), [{ port }] = await once(worker, "listening"), ended = once(worker, "exit");
      for (const path of paths) await fetch("http://127.0.0.1:" + port + path).catch(() => {});
      if (paths[1]) await ended;
    }
    process.exit();
  })();`;

test.each([
  [
    "exits with an error",
    "process.exit(3)",
    "found",
    /1 worker of the server died.*worker 1, which ended with exit code 3/,
  ],
  ["is killed in mid-request", "kill()", "found", /was killed by a signal\. That cut off 1 request/],
  [
    "is killed between requests",
    "response.end(() => setTimeout(kill, 50))",
    "unjudged",
    /A signal ended 1 worker between requests/,
  ],
  ["retires", "response.end(() => process.exit())", "clear", /No worker died/],
])("a worker that %s, while the server goes on, is judged rightly", async (_, ending, result, says) => {
  const { report } = await runIn(projectOf({ "job.cjs": replacing(ending) }));
  const check = report.checks.find(({ name }) => name === "failedWorkers");
  expect(report.findings.map(({ kind }) => kind)).toEqual(result === "found" ? ["failedWorkers"] : []);
  expect([check.result, `${check.reason} ${report.findings[0]?.evidence}`]).toEqual([
    result,
    expect.stringMatching(says),
  ]);
});

test("workers that die with their primary are not taken for running, and lose no request", async () => {
  const server = await startWatched([], [process.execPath, SERVER_JOB, "2"]);
  for (let count = 0; count < 20; count++) await server.ask("/");
  await eventually(async () => expect((await reportOf(server.out)).requests?.count).toBe(20));
  process.kill(-server.child.pid, "SIGTERM");
  const { stderr } = await server.done;
  expect(stderr).toMatch(/: stopped by SIGTERM\n[\s\S]*Requests 20 /);
  expect(stderr).not.toMatch(/still running|cut short/);
});

describeOnnx("two workers that run one model", () => {
  test("have one row for it", async () => {
    const job = `${setUp()} ${SERVE} const cluster = require("node:cluster"); (async () => {
      if (cluster.isPrimary) return cluster.fork(), cluster.fork();
      const session = await ort.InferenceSession.create("tiny.onnx");
      for (let count = 0; count < 10 * cluster.worker.id; count++) await session.run(rows());
      process.exit();
    })();`;
    const { report } = await runIn(onnxProject({ "job.cjs": job }));
    const merged = { name: "tiny", loads: { count: 2 }, runs: { count: 30 }, inputs: [{ runs: 30 }] };
    expect(report.models).toMatchObject([merged]);
  });
});

describeWith("pm2", existsSync(pm2Bin), "under pm2,", () => {
  test("two workers of pm2-runtime have its numbers, and one table of routes", async () => {
    const port = await freePort();
    const command = [process.execPath, join(pm2Bin, "pm2-runtime"), "start", SERVER_JOB, "-i", "2"];
    await expectOneServer(await startWatched([], command, pm2Env(port)), port, ["worker 0", "worker 1"]);
  });

  test.each([
    ["starts a daemon", false],
    ["hands its app to a daemon that was running", true],
  ])("a command that %s says so, and names pm2-runtime", async (_, isRunning) => {
    const [env, pm2] = [pm2Env(0), join(pm2Bin, "pm2")];
    onTestFinished(() => runNode([pm2, "kill"], { env }));
    if (isRunning) await runNode([pm2, "ping"], { env });
    const { code, stderr } = await cli(
      ["run", "--out", scratchDir(), "--", process.execPath, pm2, "start", SERVER_JOB],
      { env },
    );
    expect(code).toBe(0);
    expect(stderr.replace(/\s+/g, " ")).toMatch(/: left a daemon behind .* node \(pid \d+\).*pm2-runtime/);
  });
});

test.each([
  ["sleep 30 >/dev/null 2>&1 & echo $!", [{ program: "sleep" }]],
  ["sleep 0.1 & wait; true & echo", []],
])("the command %j leaves %j", async (script, leftRunning) => {
  const out = scratchDir();
  const { stdout } = await cli(["run", "--out", out, "--", "sh", "-c", script]);
  if (Number(stdout)) process.kill(Number(stdout));
  expect(await reportOf(out)).toMatchObject({ leftRunning });
});

describeWithShared("cases/cluster-metrics.mjs", "two workers that each call serveMetrics", (file) => {
  test("both run", async () => {
    const copy = join(scratchDir(), "job.mjs");
    const source = readFileSync(file, "utf8").replace('"tensorglass"', JSON.stringify(join(root, "dist/index.js")));
    writeFileSync(copy, source.replace("4000", "100000"));
    const job = startLeader(process.execPath, [copy, `${await freePort()}`, `${await freePort()}`]);
    await job.printed(/^up\nup\n$/);
    expect(job.output.stderr).not.toContain("EADDRINUSE");
  });
});
