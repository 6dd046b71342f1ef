import { isAscii } from "node:buffer";
import { appendFileSync, cpSync, existsSync, readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { build } from "esbuild";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { root, toolsDir } from "../../../scripts/steps.mjs";
import { StackTree } from "../../../src/format/stacks/stack-tree.js";
import { mergeStretches, StackTimes } from "../../../src/reader/stacks/stack-times.js";
import { reportOf } from "../../support/cli.js";
import { projectOf, runIn, runJob, SETUP } from "../../support/job.js";
import { inProcess, resultOf, runNode, scenarioArgs, scratchDir } from "../../support/process.js";
import { describeWith } from "../../support/tools.js";

// Each function begins on one line and runs on the next: lines 3, 6 and 9, after one line of set-up.
const planted = (types = "") => `function large(${types}) {
  SPIN(180); }

function medium(${types}) {
  SPIN(90); }

function small(${types}) {
  SPIN(30); }`;
const IN_TURN = "for (let i = 0; i < 8; i++) { large(); medium(); small(); }";

function expectPlanted({ hotspots }, file) {
  const found = ["large", "medium", "small"].map((name) => hotspots.filter((each) => each.name === name));
  const seconds = found.map((rows) => rows.reduce((sum, row) => sum + row.seconds, 0));
  const shares = seconds.map((each) => (100 * each) / (seconds[0] + seconds[1] + seconds[2]));
  expect(found.map(([row]) => `${basename(row.file)}:${row.line}`)).toEqual([3, 6, 9].map((line) => `${file}:${line}`));
  for (const [index, truth] of [60, 30, 10].entries()) expect(Math.abs(shares[index] - truth)).toBeLessThan(5);
}

describe("functions of 60%, 30% and 10% get their file, line and share", () => {
  test("in a loop that never yields", async () => {
    expectPlanted((await runJob(`${planted()}\n${IN_TURN}`)).job, "job.cjs");
  });

  test("after an await", async () => {
    const loop =
      "(async () => { for (let i = 0; i < 8; i++) for (const each of [large, medium, small]) { await sleep(20); each(); } })();";
    const { job } = await runJob(`${planted()}\n${loop}`);
    expectPlanted(job, "job.cjs");
    expect(job.sampledSeconds.idle).toBeGreaterThan(0.6 * 24 * 0.02);
  });

  test("in a worker that is then terminated", async () => {
    const folder = projectOf({
      "job.cjs": `${SETUP}\nconst worker = new (require("node:worker_threads").Worker)("./worker.cjs");
        worker.on("message", () => setTimeout(() => worker.terminate(), 2500));`,
      "worker.cjs": `\n${planted()}\n${IN_TURN} require("node:worker_threads").parentPort.on("message", () => {}).postMessage(0);`,
    });
    const { job, report } = await runIn(folder);
    expectPlanted(job, "worker.cjs");
    expect([job.hotspots[0].thread, report.state, report.processes.length]).toEqual([1, "finished", 2]);
  });

  test.each([
    ["TypeScript", { bundle: false }],
    ["a bundle with tfjs in it", { bundle: true }],
    ["a minified bundle", { bundle: true, minifyWhitespace: true, sourcemap: "inline" }],
  ])("in %s", async (_, options) => {
    const source = `${SETUP} interface Unused {}\n${planted("_unused?: Unused")}\n${IN_TURN}`;
    const folder = projectOf({ "job.ts": source });
    const [entry, outfile] = [join(folder, "job.ts"), join(folder, "built/job.cjs")];
    await build({ entryPoints: [entry], outfile, platform: "node", format: "cjs", sourcemap: true, ...options });
    const { job } = await runIn(folder, [outfile]);
    expectPlanted(job, "job.ts");
    expect(job.hotspots.filter(({ file }) => !file.endsWith("job.ts") && !file.endsWith("job.cjs"))).toEqual([]);
  });

  test("beside --inspect, --cpu-prof and the job's own console.profile, none of which it spoils", async () => {
    const folder = projectOf({
      "job.cjs": `${SETUP}\n${planted()}\nconsole.profile("own"); ${IN_TURN} console.profileEnd("own");`,
    });
    const { job, code } = await runIn(folder, ["--inspect=127.0.0.1:0", "--cpu-prof", "job.cjs"]);
    expectPlanted(job, "job.cjs");
    expect([code, readdirSync(folder).filter((name) => name.endsWith(".cpuprofile")).length]).toEqual([0, 1]);
  });

  for (const version of [22, 24, 26]) {
    const node = join(toolsDir, `node${version}/bin/node`);
    describeWith(`Node ${version}`, existsSync(node), `on Node ${version}`, () => {
      test.each([
        ["alone", [], {}],
        ["beside --cpu-prof", ["--cpu-prof"], {}],
        ["beside code coverage", [], { NODE_V8_COVERAGE: "coverage" }],
      ])("%s, with nothing more on standard error", async (_, flags, env) => {
        const folder = projectOf({ "job.cjs": `${SETUP}\n${planted()}\n${IN_TURN}` });
        const { job, stderr } = await runIn(folder, [...flags, "job.cjs"], { node, env });
        expectPlanted(job, "job.cjs");
        expect(stderr).toMatch(/^\n\S+ .*: finished\n/);
      });
    });
  }
});

test("a job that is killed in a loop that never yields has all but its last seconds", async () => {
  const { job, report } = await runJob(
    `function stuck() { SPIN(5000); process.kill(process.pid, "SIGKILL"); } stuck();`,
  );
  expect(report.exit.signal).toBe("SIGKILL");
  expect(job.hotspots[0]).toMatchObject({ name: "stuck", line: 2 });
  expect(job.hotspots[0].seconds).toBeGreaterThan(2.5);
});

test("code that is interrupted finds its last match and its order of tasks unchanged", async () => {
  const { stdout, job } = await runJob(`Promise.resolve().then(() => console.log("later"));
    function waits() { /(\\d+)-(\\w+)/.test("run 12-b"); SPIN(3000); console.log(RegExp.$1, RegExp.$2); } waits();`);
  expect([stdout, job.hotspots[0].name]).toEqual(["12 b\nlater\n", "waits"]);
});

test("a bundle with tfjs and no source map has no function named, and the report says why", async () => {
  const folder = projectOf({
    "job.cjs": `${SETUP}\n(async () => { for (const end = Date.now() + 1500; Date.now() < end; ) await model.trainOnBatch(xs, ys); })();`,
  });
  await build({
    entryPoints: [join(folder, "job.cjs")],
    outfile: join(folder, "all.cjs"),
    platform: "node",
    bundle: true,
  });
  const { report, kinds } = await runIn(folder, ["all.cjs"]);
  expect(report.warnings).toEqual([expect.stringMatching(/all.cjs has tfjs in it and no source map/)]);
  expect(kinds).toEqual([]);
});

test("names of functions and sections are stored as ASCII, and read as they were", async () => {
  const [name, path] = ['größe "語" \\ 🙂', "é\n🙂"];
  const { job, out } = await runJob(`const named = { [${JSON.stringify(name)}]() { SPIN(400); } };
    new (require(${JSON.stringify(root)}).GpuProfiler)().measure(${JSON.stringify(path)}, Object.values(named)[0]);`);
  expect(job.hotspots[0]).toMatchObject({ name, path });
  expect(isAscii(readFileSync(join(out, "rank-0.jsonl")))).toBe(true);
});

test("--no-stacks samples none", async () => {
  expect((await runJob("", { flags: ["--no-stacks"] })).job).toMatchObject({ hotspots: null, sampledSeconds: null });
});

test.each([
  ["v8", "99.1.2", /not been tested on this build of V8 \(99.1.2\)/],
  ["electron", "40.0.0", /not been tested on Electron/],
])("where process.versions.%s is %s, stacks are off, and the report says so", async (name, value, warning) => {
  const pretend = `Object.defineProperty(process.versions, "${name}", { value: "${value}" });`;
  const { stdout, code, report } = await runIn(projectOf({ "job.cjs": `${pretend} ${SETUP} console.log("done");` }));
  expect([stdout, code, report.processes[1].hotspots]).toEqual(["done\n", 0, null]);
  expect(report.warnings).toEqual([expect.stringMatching(warning)]);
});

test("a bundle that is killed before it has yielded has its source's line, until the bundle changes", async () => {
  const folder = projectOf({
    "job.ts": `${SETUP} interface Unused {}\nfunction stuck() {\n  SPIN(2500); process.kill(process.pid, "SIGKILL"); } stuck();`,
  });
  const outfile = join(folder, "built.cjs");
  await build({ entryPoints: [join(folder, "job.ts")], outfile, format: "cjs", sourcemap: true });
  const { job, out } = await runIn(folder, [outfile]);
  expect(job.hotspots[0]).toMatchObject({ name: "stuck", file: join(folder, "job.ts"), line: 3 });
  appendFileSync(outfile, "\n");
  expect((await reportOf(out)).processes[1].hotspots[0]).toMatchObject({ name: "stuck", file: outfile });
});

test("a job with another copy of the package has its time once, and in that copy's sections", async () => {
  const copy = join(scratchDir(), "node_modules/tensorglass");
  for (const part of ["dist", "package.json", "build/Release/tensorglass.node"])
    cpSync(join(root, part), join(copy, part), { recursive: true });
  const { job, stdout, sections } = await runJob(`${planted()}
    const { GpuProfiler } = require(${JSON.stringify(join(copy, "dist/index.js"))});
    const profiler = new GpuProfiler({ stacks: true, logger: { info() {}, warn() {}, error() {} } });
    for (let i = 0; i < 10; i++) profiler.measure("own", large);
    console.log(JSON.stringify(profiler.hotspots()));`);
  for (const hotspots of [job.hotspots, JSON.parse(stdout)]) {
    const rows = hotspots.filter(({ name, seconds }) => name === "large" && seconds > 0.1);
    const shares = rows.map(({ path, seconds }) => [path, seconds / sections.own.totalSeconds.value]);
    expect(shares).toEqual([["own", expect.closeTo(0.9, 0.5)]]);
  }
});

describe("profiler.hotspots()", () => {
  test("gives each function under its own section, tells native calls apart, and stays after stop", async () => {
    const { rows, later, ports } = await inProcess(({ GpuProfiler, logger, require }) => {
      const profiler = new GpuProfiler({ logger, stacks: true });
      const hashing = () => require("node:crypto").pbkdf2Sync("a", "b", 20_000, 32, "sha256");
      function first() {
        for (const end = Date.now() + 100; Date.now() < end; ) hashing();
      }
      for (let i = 0; i < 4; i++) profiler.measure("outer", () => [profiler.measure("inner", first), first()]);
      const ports = require("node:inspector").url();
      profiler.stop();
      first();
      return { rows: profiler.hotspots(), later: profiler.hotspots(), ports };
    });
    const top = rows.slice(0, 2).sort((a, b) => a.path.length - b.path.length);
    expect(top).toMatchObject([
      { name: "hashing", path: "outer" },
      { name: "hashing", path: "outer/inner" },
    ]);
    for (const { seconds, nativeSeconds, librarySeconds } of top) {
      expect(seconds).toBeGreaterThan(0.3);
      expect(nativeSeconds + librarySeconds).toBeGreaterThan(0.9 * seconds);
    }
    expect([later, ports]).toEqual([rows, undefined]);
  });

  test("gives what runs while two sections overlap to the one that holds both", async () => {
    const paths = await inProcess(async ({ GpuProfiler, logger, sleep }) => {
      const profiler = new GpuProfiler({ logger, stacks: true });
      function busy() {
        for (const end = Date.now() + 300; Date.now() < end; );
      }
      await profiler.measure("server", () =>
        Promise.all([profiler.measure("a", () => sleep(20).then(busy)), profiler.measure("b", () => sleep(400))]),
      );
      return profiler.hotspots().flatMap(({ name, path }) => (name === "busy" ? [path] : []));
    });
    expect(paths).toEqual(["server"]);
  });

  test("is empty without the option, and says so", async () => {
    const body = ({ GpuProfiler, logger, logs }) => [new GpuProfiler({ logger }).hotspots(), logs.at(-1)];
    expect(resultOf(await runNode(scenarioArgs(body)))).toEqual([[], expect.stringContaining("stacks: true")]);
  });
});

test("the example names its slow line", async () => {
  const { stdout } = await runNode(["out/examples/slow.js"], { env: { PURE_TFJS: "1" } });
  const line =
    readFileSync(join(root, "examples/slow.ts"), "utf8")
      .split("\n")
      .findIndex((text) => text.includes("@slow")) + 1;
  expect(stdout).toMatch(new RegExp(`^[\\d.]+ s in blur, at \\S+examples/slow.ts:${line}, in "data"`));
});

test("summed stacks keep all their time, in a bounded number of stretches", () => {
  const piece = fc.array(fc.tuple(fc.constantFrom(null, "a", "a/b"), fc.nat(4), fc.integer({ min: 1, max: 50 })), {
    maxLength: 5,
  });
  fc.assert(
    fc.property(fc.array(piece, { maxLength: 300, size: "max" }), (pieces) => {
      const [tree, all, truth] = [new StackTree(), new StackTimes(), new Map()];
      for (const [index, samples] of pieces.entries()) {
        const times = new Map();
        for (const [path, line, seconds] of samples) {
          const stack = tree.push(tree.root, tree.frame({ name: "f", file: "f.js", line, kind: "user" }));
          const ofPath = times.get(path) ?? times.set(path, new Map()).get(path);
          ofPath.set(stack, (ofPath.get(stack) ?? 0) + seconds);
          truth.set(`${path} ${line}`, (truth.get(`${path} ${line}`) ?? 0) + seconds);
        }
        all.add(index, index + 1, times);
      }
      const summed = [...mergeStretches(all.stretches)].flatMap(([path, stacks]) =>
        [...stacks].map(([{ frame }, seconds]) => [`${path} ${frame.line}`, seconds]),
      );
      expect(new Map(summed)).toEqual(truth);
      expect(all.stretches.length).toBeLessThanOrEqual(32);
      expect(all.stretches.map(({ start }) => start).slice(1)).toEqual(
        all.stretches.map(({ end }) => end).slice(0, -1),
      );
    }),
    { seed: 2, numRuns: 40 },
  );
});
