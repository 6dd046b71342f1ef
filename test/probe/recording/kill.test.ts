// Nothing that has ended is lost to a kill.
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { root } from "../../../scripts/steps.mjs";
import { cli, reportOf } from "../../support/cli.js";
import { projectOf, runIn } from "../../support/job.js";
import { eventually } from "../../support/launch.js";
import { describeOnnx } from "../../support/onnx.js";
import { runNode, scratchDir, start } from "../../support/process.js";
import { library, runCode, SERVE } from "../serving/support.js";

const profilerOf = (options = "") =>
  `const profiler = new (require(${library}).GpuProfiler)({ logger: { ...console, warn() {} }, ${options} });`;
const countsOf = ({ sections }) => sections.map(({ path, count, unfinished }) => [path, count, unfinished]);
const filesIn = (folder, ending) => readdirSync(folder).filter((name) => name.endsWith(ending));

test.each(["SIGTERM", "SIGKILL"])(
  "under run, %s loses no request and no metric, also of the files alone",
  async (signal) => {
    const { out, report } = await runIn(
      projectOf({
        "job.cjs": `${profilerOf()} ${SERVE}
        serve(({ url }, response) => response.writeHead(url === "/bad" ? 503 : 200).end()).then(async ({ ask }) => {
          for (let step = 1; step <= 300; step++) {
            await ask(step < 298 ? "/good" : "/bad");
            profiler.logMetrics({ loss: step < 300 ? 1 : NaN }, { step });
          }
          process.kill(process.pid, "${signal}");
        });`,
      }),
    );
    for (const name of filesIn(out, ".state")) rmSync(join(out, name));
    for (const { processes, findings, warnings } of [report, await reportOf(out)]) {
      const routes = [
        { route: "GET /good", count: 297, failed: 0 },
        { route: "GET /bad", count: 3, failed: 3 },
      ];
      expect(processes[1]).toMatchObject({ requests: [{ count: 300, failed: 3, routes }], metrics: [{ count: 300 }] });
      expect(processes[1].sections.map(({ count }) => count)).toEqual([297, 3]);
      expect(findings.map(({ kind }) => kind)).toContain("nonFinite");
      expect(warnings).toEqual([]);
    }
    const exported = JSON.parse((await cli(["export", out, "--format", "json"])).stdout);
    for (const { records } of exported.processes.slice(1))
      expect(records.findLast(({ type }) => type === "serving").requests).toMatchObject({ count: 300, failed: 3 });
  },
);

describeOnnx("a model", () => {
  test("has its load and all its runs, though its process is killed at once", async () => {
    const { job } = await runCode(`const session = await ort.InferenceSession.create("tiny.onnx");
      for (let i = 0; i < 50; i++) await session.run(rows());
      process.kill(process.pid, "SIGKILL");`);
    expect(job.models).toMatchObject([
      { name: "tiny", loads: { count: 1 }, runs: { count: 50 }, waits: { count: 50 } },
    ]);
  });
});

const STEPS = `for (let step = 1; step <= 500; step++) profiler.measure("step", () => profiler.logMetrics({ step }));
  profiler.measure("last", () => profiler.measure("inner", () => process.kill(process.pid, "SIGKILL")));`;

async function killedWithNoLauncher() {
  const cwd = projectOf({ "job.cjs": `${profilerOf('runDir: "run"')} ${STEPS}` });
  await runNode(["job.cjs"], { cwd });
  return join(cwd, "run");
}

test("with no launcher, the report and the exports take the end of the file from the last state", async () => {
  const run = await killedWithNoLauncher();
  const { processes, warnings } = await reportOf(run);
  expect([countsOf(processes[0]), processes[0].metrics[0].count, warnings]).toEqual([
    [
      ["step", 500, 0],
      ["last", 0, 1],
      ["last/inner", 0, 1],
    ],
    500,
    [],
  ]);
  const { stdout } = await cli(["export", run, "--format", "json"]);
  expect(stdout.match(/"type":"metrics"/g)).toHaveLength(500);
});

test.each([
  ["saved with other line endings", ".jsonl", (bytes) => String(bytes).replaceAll("\n", "\r\n")],
  ["whose state is cut short", ".state", (bytes) => bytes.subarray(0, 9000)],
  ["whose state is noise", ".state", (bytes) => bytes.map((byte, at) => (at < 8 ? byte : (at * 2654435761) >>> 13))],
])("a run %s gains no damaged line and no section twice", async (_, ending, change) => {
  const run = await killedWithNoLauncher();
  const file = join(run, filesIn(run, ending)[0]);
  writeFileSync(file, change(readFileSync(file)));
  const { processes, warnings, state } = await reportOf(run);
  expect([state, warnings]).toEqual(["killed", []]);
  expect(processes[0].sections.find(({ path }) => path === "step")?.count ?? 0).toBeLessThanOrEqual(500);
});

test.each([3, 17, 41, 88, 160, 290])(
  "a kill from outside, %i ms into a stream of sections, loses and doubles none",
  async (ms) => {
    // The job tells each number after its section has ended, and pauses so that the disk keeps up.
    const cwd = projectOf({
      "job.cjs": `${profilerOf('runDir: "run"')} const { writeSync } = require("node:fs"), cell = new Int32Array(new SharedArrayBuffer(4));
      for (let step = 1; ; step++) {
        profiler.measure("step", () => profiler.measure("inner", () => {}));
        writeSync(1, step + "\\n");
        Atomics.wait(cell, 0, 0, 0.2);
      }`,
    });
    const { child, output, done } = start(process.execPath, ["job.cjs"], { cwd });
    await eventually(() => expect(output.stdout).not.toBe(""));
    setTimeout(() => child.kill("SIGKILL"), ms);
    const told = Number((await done).stdout.trim().split("\n").at(-1));
    const { processes, warnings } = await reportOf(join(cwd, "run"));
    for (const { count } of processes[0].sections) expect(count - told).toBeOneOf([0, 1]);
    expect([processes[0].sections.length, warnings]).toEqual([2, []]);
  },
);

test("workers that are terminated leave no last state behind", async () => {
  const { out, job } = await runIn(
    projectOf({
      "job.cjs": `const worker = new (require("node:worker_threads").Worker)("./worker.cjs").on("message", () => worker.terminate());`,
      "worker.cjs": `const tf = require("@tensorflow/tfjs"); ${profilerOf()} profiler.measure("work", () => tf.ones([1]));
        require("node:worker_threads").parentPort.postMessage(0); setInterval(() => {}, 1000);`,
    }),
  );
  expect([filesIn(out, ".state"), countsOf(job)]).toEqual([[], [["work", 1, 0]]]);
});

test("the last state that version 0.1.0 left still tells where its job was", async () => {
  const run = scratchDir();
  cpSync(join(root, "test/fixtures/killed-0.1.0"), run, { recursive: true });
  const [first] = (await reportOf(run)).findings;
  expect(first.evidence).toMatch(/It was in "epoch\/step\/update", in repeat 3 .*last step that it logged was 2/);
});

test("a section that has only its time says why its other figures are missing", async () => {
  // The sampler looks at the notes only five times a second at this interval.
  const cwd = projectOf({
    "job.cjs": `${profilerOf('runDir: "run", intervalMs: 60000')} profiler.measure("first", () => {});
      for (let i = 0; i < 20; i++) profiler.measure("last " + i, () => {});
      process.kill(process.pid, "SIGKILL");`,
  });
  await runNode(["job.cjs"], { cwd });
  const { sections } = (await reportOf(join(cwd, "run"))).processes[0];
  const reasons = sections.flatMap(({ hostMemoryPeakBytes: { value, reason } }) => (value === null ? reason : []));
  expect(sections).toHaveLength(21);
  expect(new Set(reasons)).toEqual(new Set(["It ended just before its process died, so only its time was kept."]));
});
