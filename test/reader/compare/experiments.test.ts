import { execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { GpuProfiler } from "tensorglass";
import { expect, test } from "vitest";
import { generateRun } from "../../../scripts/generate-run.mjs";
import { findProgram } from "../../../scripts/steps.mjs";
import { gitCommitOf } from "../../../src/base/git-commit.js";
import { cursorOf, describeInBrowser, goTo, valuesOf } from "../../support/browser.js";
import { cli, HOSTILE_NAMES, reportOf } from "../../support/cli.js";
import { projectOf, runIn, runJob } from "../../support/job.js";
import { silent } from "../../support/logger.js";
import { scratchDir } from "../../support/process.js";
import { describeWith, describeWithShared } from "../../support/tools.js";

const compare = async (...args) => JSON.parse((await cli(["compare", "--json", ...args])).stdout);

describeWithShared("cases/sweep.cjs", "a sweep", (file) => {
  test("differs in its learning rates and its losses", async () => {
    const folder = projectOf({ "job.cjs": readFileSync(file, "utf8") });
    const runs = [];
    for (const LR of ["0.1", "0"]) runs.push((await runIn(folder, undefined, { env: { LR } })).out);
    const { settings, metrics } = await compare(...runs);
    expect(settings).toEqual([{ name: "learningRate", values: [0.1, 0] }]);
    // From zero weights, one step at 0.1 lands on the answer: 2 × 0.1 × 5 weights is 1.
    expect(metrics).toMatchObject([{ name: "loss", values: [{ last: expect.closeTo(0, 9) }, { last: 1, best: 1 }] }]);
    expect((await cli(["compare", ...runs])).stdout).toMatch(
      /learningRate +0\.1 +0\n[\s\S]*loss \(train\), last +\S+ +1\n/,
    );
  });
});

test.each([
  [
    "fit",
    "model.fit(xs, ys, { batchSize: 4, verbose: 0 })",
    { model: "sequential_1", parameters: 5, optimizer: "SGD", learningRate: 0.01, batchSize: 4 },
  ],
  [
    "trainOnBatch",
    "model.trainOnBatch(xs, ys)",
    { model: "sequential_1", parameters: 5, optimizer: "SGD", learningRate: 0.01 },
  ],
  [
    "minimize",
    "tf.train.adam(0.003).minimize(() => model.apply(xs).sum())",
    { optimizer: "Adam", learningRate: 0.003 },
  ],
  [
    "two models",
    "model.fit(xs, ys).then(() => modelOf(0.5).fit(xs, ys))",
    { learningRate: 0.01, "learningRate (sequential_2)": 0.5 },
  ],
])("a job that trains by %s records its settings by itself", async (_, code, expected) => {
  const { report } = await runJob(code);
  const versionOf = (folder) => JSON.parse(readFileSync(join(folder, "package.json"), "utf8")).version;
  const versions = {
    node: process.version,
    tensorglass: versionOf("."),
    "@tensorflow/tfjs-core": versionOf("node_modules/@tensorflow/tfjs-core"),
  };
  expect(report.config).toMatchObject({ ...expected, ...versions });
});

test("the option config goes before what is found, keeps its types, and has its secrets masked", async () => {
  const runDir = join(scratchDir(), "run");
  const kept = {
    gitCommit: "mine",
    rate: 1e-3,
    useAuth: true,
    maxTokens: 5,
    [HOSTILE_NAMES[0]]: HOSTILE_NAMES[2],
    ["__proto__"]: 1,
  };
  const secret = {
    apiKey: "hunter2",
    password: 424_242,
    db: "postgres://me:hunter2@db/x",
    args: "--fast --token hunter2",
  };
  new GpuProfiler({ runDir, logger: silent, config: { ...kept, ...secret, unset: undefined } }).stop();
  const { config } = await reportOf(runDir);
  expect(Object.entries(config)).toEqual(
    expect.arrayContaining(Object.entries({ ...kept, apiKey: "***", db: "postgres://***@db/x" })),
  );
  expect(config).not.toHaveProperty("unset");
  for (const name of readdirSync(runDir))
    expect(readFileSync(join(runDir, name), "utf8")).not.toMatch(/hunter2|:424242\b/);
  expect(() => new GpuProfiler({ config: { layers: [1, 2] } })).toThrow(
    /option config .* a number, a string or a boolean.*layers/,
  );
});

describeWith("git", findProgram("git"), "the commit", () => {
  test("is git's own, from a subfolder, packed, detached and in a worktree; and null before the first", () => {
    const folder = scratchDir();
    const identity = ["-c", "user.name=t", "-c", "user.email=t@example.test"];
    const git = (cwd, ...args) =>
      execFileSync("git", [...identity, ...args], { cwd, encoding: "utf8", stdio: "pipe" }).trim();
    const [main, inner, tree] = [join(folder, "main"), join(folder, "main/a/b"), join(folder, "tree")];
    mkdirSync(inner, { recursive: true });
    git(main, "init");
    expect(gitCommitOf(inner)).toBeNull();
    const commit = ["commit", "--allow-empty", "-m", "x"];
    for (const [cwd, args] of [
      [inner, commit],
      [inner, ["pack-refs", "--all"]],
      [main, ["worktree", "add", tree]],
      [tree, commit],
      [main, ["checkout", "--detach"]],
    ]) {
      git(cwd, ...args);
      expect(gitCommitOf(cwd)).toBe(git(cwd, "rev-parse", "HEAD"));
    }
  });
});

const runAt = (rate, train = 1, seconds = 60) =>
  generateRun(scratchDir(), {
    seconds,
    step: (index) => ({
      train,
      metrics: { loss: Math.abs(index - 9) + rate, acc: -Math.abs(index - 19), other: index },
    }),
    extra: [
      { type: "config", found: false, values: { rate, same: 1, [HOSTILE_NAMES[0]]: `${HOSTILE_NAMES[2]}${rate}` } },
    ],
  });

test("compare holds each further run against the first, and knows the best value where a name tells", async () => {
  const runs = [runAt(1), runAt(2), runAt(3, 1.5)];
  const { code, stdout, stderr } = await cli(["compare", "--json", "--threshold", "10", ...runs]);
  const { settings, metrics, changes, further, regressions } = JSON.parse(stdout);
  expect(settings.map(({ name }) => name)).toEqual(["rate", HOSTILE_NAMES[0]]);
  expect(metrics.map(({ name, better, values }) => [name, better, values[2]])).toEqual([
    ["loss", "lower", { last: 32, best: 3, bestStep: 10 }],
    ["acc", "higher", { last: -19, best: 0, bestStep: 20 }],
    ["other", null, { last: 38, best: null, bestStep: null }],
  ]);
  expect(changes.filter(({ verdict }) => verdict !== "same")).toEqual([]);
  expect([code, further.map(({ run }) => run), new Set(regressions.map(({ run }) => run))]).toEqual([
    1,
    ["C"],
    new Set("C"),
  ]);
  expect(stderr).toContain("time of step in C");
  expect((await cli(["compare", ...runs])).stdout).not.toMatch(/(?!\n)\p{Cc}/u);
  expect((await cli(["compare", ...runs, "--out", join(runs[2], "rank-0.jsonl")])).stderr).toContain(
    "a file of the run itself",
  );
});

test("a run that was cut short is not called better for having taken less time", async () => {
  const exit = { type: "exit", code: null, signal: "SIGKILL" };
  const [long, short, killed] = [{}, { seconds: 20 }, { seconds: 20, extra: [exit] }].map((options) =>
    generateRun(scratchDir(), options),
  );
  const verdictOf = async (run) =>
    (await compare(long, run)).changes.find(({ section, figure }) => section === "(whole run)" && figure === "time")
      ?.verdict;
  expect([await verdictOf(short), await verdictOf(killed)]).toEqual(["maybe better", "unclear"]);
  expect((await cli(["compare", long, killed])).stdout.split("\n")[2]).toBe(
    "Note: B did not end well: The job was killed by SIGKILL.",
  );
});

describeInBrowser("the page of compare", (open) => {
  test("hides a run by its name, also in the URL", async () => {
    const out = join(scratchDir(), "page.html");
    await cli(["compare", runAt(1), runAt(1e30), "--out", out]);
    const page = await open(out);
    await goTo(page, "#at=20");
    expect(await valuesOf(page, "loss (train)")).toEqual(["11", "1.000e+30"]);
    await page.getByRole("button", { name: /^B: / }).first().press("Enter");
    expect(await valuesOf(await open(page.url()), "loss (train)")).toEqual(["11", ""]);
    await page.keyboard.press("Enter");
    expect(await valuesOf(page, "loss (train)")).toEqual(["11", "1.000e+30"]);
  });

  test("lays the curves over one another by step and by time, each only as far as it goes", async () => {
    const out = join(scratchDir(), "page.html");
    await cli(["compare", runAt(1), runAt(2, 2.021), runAt(3, 1, 10), "--out", out]);
    const page = await open(out);
    await goTo(page, "#at=20");
    expect([await cursorOf(page), await valuesOf(page, "loss (train)")]).toEqual(["step 20", ["11", "12", ""]]);
    await goTo(page, "#view=by+time&at=20.42");
    expect(await valuesOf(page, "loss (train)")).toEqual(["11", "2", ""]);
    expect(
      await page.locator("tbody", { hasText: "Settings that differ" }).locator("button").allTextContents(),
    ).toEqual(["rate", HOSTILE_NAMES[0]]);
    expect(await page.locator("img").count()).toBe(0);
  });
});
