// Every recorded run that has a known verdict. A new case is a new recording.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, describe, expect, test } from "vitest";
import { errorsOf } from "../../../scripts/bench/budget-errors.mjs";
import { root } from "../../../scripts/steps.mjs";
import { widthOf } from "../../../src/base/terminal.js";
import { cli, reportOf } from "../../support/cli.js";
import { projectOf, runIn } from "../../support/job.js";
import { runLlama } from "../../support/llama.js";
import { scratchDir } from "../../support/process.js";
import { replayJobs } from "../../support/recordings.js";
import { describeWithShared } from "../../support/tools.js";
import { LANGUAGE_JOBS } from "./language-jobs.js";
import { JOBS, UNJUDGED } from "./scoreboard-jobs.js";

beforeEach(replayJobs);

const textOf = ({ title, evidence, advice }) => `${title}. ${evidence} ${advice}`;
const resultOf = ({ checks }, name) => checks.find((check) => check.name === name)?.result;

function expectVerdict(report, kinds, says = [], neverSays = /(?!)/) {
  expect(report.findings.map(({ kind }) => kind)).toEqual(kinds);
  for (const kind of kinds) expect(resultOf(report, kind)).toBe("found");
  for (const said of says) expect([...report.findings.map(textOf), ...report.warnings].join(" ")).toMatch(said);
  expect(report.findings.map(textOf).join(" ")).not.toMatch(neverSays);
  expect(report.unseen).toEqual(
    report.checks.filter(({ result }) => result === "unjudged").map(({ reason }) => reason),
  );
}

const ON_AN_H100 = {
  "tfjs-large": [["idleGpu"], [/9\d% of the time in tfjs's backward pass/]],
  "tfjs-conv-kernels": [["idleGpu"], ["backward pass", /uploaded 4\.\d+ GB/]],
  "tfjs-small": [["idleGpu"], ["the fixed cost of each op"]],
  "llama-cpu": [["idleGpu"], [/keeps [67]\.\d cores busy/]],
  "llama-leak": [["outOfMemory"], ["rose steadily"], /lower the batch size/i],
  "torch-leak": [["outOfMemory"], ["rose steadily"], /lower the batch size/i],
  "tfjs-leak": [["outOfMemory", "leak"]],
  "tfjs-slow-data": [["slowCode"], ["augment (tfjs.mjs:20)", /The GPU is only \d% busy/]],
  "llama-decode-kernels": [[], [/Tracing .* about 4\d% of the GPU's idle time/]],
  "llama-decode": [[]],
  "torch-resnet": [[]],
  "tfjs-large-mended": [[]],
  "ort-32-kernels": [[]],
};

describeWithShared("h100/runs", "on a real H100,", (runs) => {
  test("each run has a verdict here", () => expect(Object.keys(ON_AN_H100).sort()).toEqual(readdirSync(runs).sort()));

  test.each(Object.entries(ON_AN_H100))("%s is judged rightly, on one screen", async (name, [kinds, ...texts]) => {
    const report = await reportOf(join(runs, name));
    expectVerdict(report, kinds, ...texts);
    if (kinds.length === 0) expect(resultOf(report, "idleGpu")).toBe("clear");
    const { stdout } = await cli(["report", join(runs, name), "--out", join(scratchDir(), "page.html")]);
    const lines = stdout.trimEnd().split("\n");
    expect(lines.length).toBeLessThanOrEqual(35);
    expect(lines.slice(0, -1).filter((line) => widthOf(line) > 100)).toEqual([]);
  });

  test("what follows from a cause is found, and folded into it", async () => {
    const { checks } = await reportOf(join(runs, "tfjs-leak"));
    expect(checks.find(({ name }) => name === "nearOutOfMemory")).toMatchObject({
      result: "found",
      reason: expect.stringContaining("It follows from outOfMemory"),
    });
  });
});

describe.each(Object.entries({ ...JOBS, ...LANGUAGE_JOBS }))(
  "%s",
  (title, { job, kind, flags, shape, says, neverSays }) => {
    const run = (code) =>
      title in JOBS ? runIn(projectOf({ "job.cjs": code }), undefined, { flags }) : runLlama(code, { shape });
    const reportOn = async (mended) => (await run(job(mended))).report;

    test(`is ${kind}`, async () => expectVerdict(await reportOn(false), [kind], says, neverSays));

    test("is gone once the advice is followed", async () => {
      const report = await reportOn(true);
      expectVerdict(report, []);
      expect(resultOf(report, kind)).toBe("clear");
    });
  },
);

test.each([
  ["whose time is the optimizer's", "slowOp", /^\d\d% of the time is the optimizer's update/, UNJUDGED.optimizer],
  ["that loads a model each time", "reloadedModel", /goes to \d+ loads of a tfjs model/, UNJUDGED.loads],
])("a loop %s gets no all-clear, and no false finding", async (_, name, reason, job) => {
  const checkOf = async (mended) => {
    const { report } = await runIn(projectOf({ "job.cjs": job(mended) }));
    expectVerdict(report, []);
    return report.checks.find((check) => check.name === name);
  };
  expect(await checkOf(false)).toMatchObject({ result: "unjudged", reason: expect.stringMatching(reason) });
  expect((await checkOf(true))?.result).not.toBe("unjudged");
});

test("predictions that were not checked for NaN get no all-clear", async () => {
  const source = JOBS["a division by zero in some predictions"].job(false);
  const { report } = await runIn(projectOf({ "job.cjs": source }));
  expect(report.checks.filter(({ result }) => result !== "clear")).toEqual([
    { name: "nonFinite", result: "unjudged", reason: expect.stringContaining("--nan") },
  ]);
});

const plantedJob = readFileSync(join(root, "scripts/bench/planted-job.mjs"), "utf8");

test.each([
  ["loop", "loop", null],
  ["quietServer", "requests", null],
  ["nativeThreads", "requests", "a wait for native threads"],
  ["pythonChild", "requests", "a wait for child process python"],
])("the budget of the planted job %s is right within 5 points, and its sum within 1%%", async (shape, of, doubt) => {
  const { job, stdout, report } = await runIn(projectOf({ "job.mjs": plantedJob }), ["job.mjs", shape]);
  const { part, sum } = errorsOf(job.timeBudget, JSON.parse(stdout));
  expect([job.timeBudgetOf, part < 5, sum < 1]).toEqual([of, true, true]);
  if (doubt) expect(report.unseen).toEqual([expect.stringContaining(doubt)]);
});
