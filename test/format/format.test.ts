import { appendFileSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { root } from "../../scripts/steps.mjs";
import { judgeRecord, RECORD_TYPES } from "../../src/format/records.js";
import { RunModel } from "../../src/reader/model/run-model.js";
import { buildReport } from "../../src/reader/report.js";
import { toJson } from "../../src/views/export/json.js";
import { doubleEnv } from "../doubles/build.mjs";
import { cli, reportOf } from "../support/cli.js";
import { runNode, scenarioArgs, scratchDir } from "../support/process.js";

const manual = readFileSync(join(root, "docs/run-format.md"), "utf8");
const examples = [...manual.matchAll(/^```jsonl\n(.*)\n```/gm)].map(([, line]) => JSON.parse(line));
const exampleOf = (type) => examples.find((record) => record.type === type);

function runOf(records) {
  const folder = scratchDir();
  writeFileSync(join(folder, "rank-0.jsonl"), records.map((record) => `${JSON.stringify(record)}\n`).join(""));
  return folder;
}

test("the manual has an example of each record, and together they are a run with no damaged line", () => {
  expect(examples.map(({ type }) => type).sort()).toEqual(["header", ...RECORD_TYPES].sort());
  expect(buildReport(new RunModel(runOf(examples))).warnings).toEqual([
    exampleOf("note").message,
    expect.stringMatching(/neared its limit of 512 MB after 400 ms/),
    expect.stringMatching(/^1,200 sections came too fast/),
  ]);
});

test("fields from a later version reach the JSON export, at any depth", () => {
  const ops = exampleOf("ops");
  const [header, later] = [
    { ...exampleOf("header"), later: 1 },
    { ...ops, later: 2, rows: [{ ...ops.rows[0], later: 3 }] },
  ];
  const { processes } = JSON.parse(
    [...toJson(new RunModel(runOf([header, later, { type: "later", t: 1 }])).run)].join(""),
  );
  expect(processes).toMatchObject([{ header, records: [{ type: "ops", later: 2, rows: [{ later: 3 }] }] }]);
});

test.each([
  ["metrics", '{"values":{"constructor":1,"__proto__":"NaN"}}', "valid"],
  ["metrics", '{"values":{"constructor":"high"}}', "damaged"],
  ["metrics", '{"values":{"__proto__":{}}}', "damaged"],
  ["metrics", '{"values":[1]}', "damaged"],
  ["metrics", '{"step":null}', "damaged"],
  ["open", '{"sections":[[0,1,"later"]]}', "valid"],
  ["open", '{"sections":[[0]]}', "damaged"],
  ["sample", '{"v":[1,null,3]}', "valid"],
  ["sample", '{"v":[1,2,3,4]}', "damaged"],
  ["sample", '{"v":[1,2,1e999]}', "damaged"],
  ["section", '{"q":"mmm"}', "damaged"],
  ["end", '{"t":1e10}', "damaged"],
])("%s with %s is %s", (type, fields, verdict) => {
  expect(judgeRecord({ ...exampleOf(type), ...JSON.parse(fields) })).toBe(verdict);
});

test("a job that records never loads the schema library, which only reading needs", async () => {
  const hooks = `export const resolve = (name, context, next) => name === "valibot" ? Promise.reject(new Error("valibot was loaded")) : next(name, context)`;
  const asModule = (source) => `data:text/javascript,${encodeURIComponent(source)}`;
  const refusing = [
    "--import",
    asModule(`import { register } from "node:module"; register(${JSON.stringify(asModule(hooks))})`),
  ];
  const runDir = scratchDir();
  const body = ({ GpuProfiler, logger, require, input }) => {
    const profiler = new GpuProfiler({ runDir: input, logger });
    profiler.measure("step", () => profiler.logMetrics({ loss: 1 }));
    profiler.stop();
    if (require.cache[require.resolve("valibot")]) throw new Error("valibot was required");
  };
  const preloaded = [...refusing, "--require", join(root, "dist/preload.cjs")];
  expect(await runNode([...preloaded, ...scenarioArgs(body, runDir)])).toMatchObject({ code: 0, stderr: "" });
  expect((await reportOf(runDir)).processes[0].metrics).toMatchObject([{ name: "loss" }]);
  expect((await runNode([...refusing, join(root, "dist/cli.js"), "report", runDir])).stderr).toContain(
    "valibot was loaded",
  );
});

// These need several ranks, very many sections, a GPU, a leak on the host, a flag, time or a death. The manual's examples stand in.
const OF_OTHER_JOBS =
  "usage guarded stage dropped opsPending kernelName kernels operations stacks collected scavenged survivors retained failure allocationFailure serving tokens languageModels callee calls callSums leftRunning recovered totals sizeLimit workerErrors".split(
    " ",
  );

test("a job writes every other type of record, and its run reads whole with those beside them", async () => {
  const runDir = join(scratchDir(), "run");
  const job = async ({ GpuProfiler, checkFinite, profileOps, loadTf, logger, until, require }) => {
    const tf = loadTf();
    const profiler = new GpuProfiler({ logger });
    const kept = [];
    profiler.census("before");
    for (let step = 1; step <= 20; step++) {
      profiler.measure("step", () => kept.push(tf.ones([100])));
      profiler.logMetrics({ loss: step < 20 ? 1 / step : Number.NaN }, { step });
    }
    profiler.census("after");
    await profileOps(() => tf.add(kept[0], kept[1]));
    checkFinite(tf.scalar(Number.NaN), "weights", { logger, throws: false });
    profiler.section("unfinished");
    const { readdirSync, readFileSync } = require("node:fs");
    const read = (name) => readFileSync(`${profiler.runDir}/${name}`, "utf8");
    until(() => readdirSync(profiler.runDir).some((name) => read(name).includes('"type":"open"')));
  };
  const env = doubleEnv("utilization 0 70 -5; power 0 200 -5");
  expect(
    await cli(["run", "--out", runDir, "--ops", "--", process.execPath, ...scenarioArgs(job)], { env }),
  ).toMatchObject({
    code: 0,
  });
  const types = readdirSync(runDir)
    .filter((name) => name.endsWith(".jsonl"))
    .flatMap((name) => readFileSync(join(runDir, name), "utf8").trim().split("\n"))
    .map((line) => JSON.parse(line).type);
  const lacking = RECORD_TYPES.filter((type) => !types.includes(type));
  expect(OF_OTHER_JOBS).toEqual(expect.arrayContaining(lacking));
  appendFileSync(
    join(runDir, "rank-0.jsonl"),
    lacking
      .filter((type) => type !== "dropped")
      .map((type) => `${JSON.stringify(exampleOf(type))}\n`)
      .join(""),
  );

  const { warnings, state, exit, gpus, processes } = await reportOf(runDir);
  expect(warnings.filter((warning) => /damaged|skipped/.test(warning))).toEqual([]);
  expect({ state, exit }).toMatchObject({ state: "finished", exit: { code: 0, signal: null } });
  expect(gpus).toMatchObject([{ name: "Test Double GPU" }]);
  expect(processes).toMatchObject([{ rank: null }, { rank: 0, leaks: [{ path: "step", bytesPerStep: 400 }] }]);
  expect(processes[1].sections).toContainEqual(expect.objectContaining({ path: "step", count: 20 }));
});
