import { join } from "node:path";
import { expect, test } from "vitest";
import { generateRun } from "../../../scripts/generate-run.mjs";
import { generateServerRun, logNormal, seededRandom } from "../../../scripts/generate-server-run.mjs";
import { comparedRunOf } from "../../../src/reader/compare/compare.js";
import { sideBySideOf } from "../../../src/reader/compare/side-by-side.js";
import { RunModel } from "../../../src/reader/model/run-model.js";
import { cli } from "../../support/cli.js";
import { projectOf, runIn } from "../../support/job.js";
import { scratchDir } from "../../support/process.js";
import { replayJobs } from "../../support/recordings.js";
import { describeWithShared } from "../../support/tools.js";

async function gate(a, b, ...flags) {
  const { code, stdout, stderr } = await cli(["compare", a, b, "--threshold", "10", "--json", ...flags]);
  const { changes = [], regressions = [], faults = [] } = stdout ? JSON.parse(stdout) : {};
  return {
    code,
    stderr,
    changes,
    worse: regressions.map(({ section, figure }) => `${figure} of ${section}`),
    faults: [...new Set(faults.map(({ kind }) => kind))],
    isEverBetter: changes.some(({ verdict }) => verdict.endsWith("better")),
  };
}

function serverOf(seed, { slowing = () => 1, failing = 0, name = "POST /embed" } = {}) {
  const random = seededRandom(seed);
  const vary = logNormal(random, 0.3);
  const routes = {
    [name]: { rate: () => 50, seconds: () => 0.05 * vary() * slowing(random), hasFailed: () => random() < failing },
    "GET /models": { rate: () => 20, seconds: () => 0.01 * vary() },
  };
  return generateServerRun(scratchDir(), { seconds: 30, routes });
}

describeWithShared("cases/server-cases.mjs", "against a healthy server,", (file) => {
  test("one that fails every request, or dies half way, fails the gate and is nowhere better", async () => {
    const runs = {};
    for (const mode of ["ok", "fail", "crash"]) runs[mode] = (await runIn(projectOf({}), [file, mode])).out;
    expect(await gate(runs.ok, runs.fail)).toMatchObject({
      code: 1,
      faults: expect.arrayContaining(["failures", "newFinding"]),
      isEverBetter: false,
      stderr: expect.stringContaining("100 of 100 requests to GET /v1/generate failed, against 0 of 100"),
    });
    expect(await gate(runs.ok, runs.crash)).toMatchObject({ code: 1, faults: ["badEnd"], isEverBetter: false });
    expect(await gate(runs.crash, runs.crash, "--only", "generate")).toMatchObject({ code: 1 });
    expect(await gate(runs.ok, runs.ok)).toMatchObject({ code: 0 });
  });
});

/** Twenty requests to one route. The client gives each up after `patienceMs`, and in any case the last after 3 s. */
async function runHandler(handler, patienceMs) {
  const job = `const sleep = require("node:timers/promises").setTimeout; let count = 0;
    const server = require("node:http").createServer(async (_, response) => { count++; ${handler} });
    server.listen(0, "127.0.0.1", async () => {
      const ask = () => fetch("http://127.0.0.1:" + server.address().port, { redirect: "manual", signal: AbortSignal.timeout(${patienceMs ?? 1e5}) })
        .then((answer) => answer.text()).catch(() => {});
      for (let i = 0; i < 19; i++) await ask();
      await Promise.race([ask(), sleep(3000)]);
      process.exit();
    });`;
  return runIn(projectOf({ "job.cjs": job }));
}

test.each([
  ["turns every request away", "response.writeHead(401).end();", "got a status of 400 to 499"],
  ["redirects every request", 'response.writeHead(302, { location: "/" }).end();', "were redirected"],
  ["stalls in mid-stream", 'response.write("a");', "were left by their clients", 100],
  ["never answers one request", "if (count < 20) response.end();", "1 of 20 requests to GET / never ended"],
])("a build that %s fails it too", async (_, handler, says, patienceMs) => {
  const [healthy, broken] = [await runHandler("response.end();"), await runHandler(handler, patienceMs)];
  expect(await gate(healthy.out, broken.out)).toMatchObject({
    code: 1,
    isEverBetter: false,
    stderr: expect.stringContaining(says),
  });
  const hangs = ({ report }) => report.unseen.some((reason) => reason.includes("never ended"));
  expect([hangs(healthy), hangs(broken)]).toEqual([false, says.includes("never ended")]);
});

test("a build that holds its stream back until the end fails by its first byte", async () => {
  replayJobs();
  const streams = await runHandler('response.write("a"); await sleep(50); response.end();');
  const holds = await runHandler('await sleep(50); response.end("a");');
  expect((await gate(streams.out, holds.out)).worse).toEqual(["firstByte of GET /"]);
});

test("requests that wait longer to be read fail it, though the server's own time is the same", async () => {
  const runWith = (unreadSeconds) =>
    generateServerRun(scratchDir(), {
      seconds: 10,
      routes: { "GET /": { rate: () => 50, seconds: () => 0.005, unreadSeconds } },
    });
  expect((await gate(runWith(0.001), runWith(0.015))).worse).toEqual(["unread of GET /", "inAll of GET /"]);
  expect(await gate(runWith(0.001), runWith(0.004))).toMatchObject({ code: 0 });
});

test("a folder that was used again is not judged by its first run", async () => {
  const [a, b] = [serverOf(1), serverOf(2)];
  generateRun(join(b, "attempt-2"));
  expect(await gate(a, b)).toMatchObject({ code: 2, stderr: expect.stringContaining("attempt-2") });
});

test("of twenty seeded pairs, the same server fails at most once, and one with a route 25% slower at least 19 times", () => {
  const fails = (a, b) => {
    const all = sideBySideOf([new RunModel(a), new RunModel(b)].map(comparedRunOf), [a, b], {
      thresholdPercent: 10,
      only: [],
    });
    return all.regressions.length + all.faults.length > 0;
  };
  const pairs = Array.from({ length: 20 }, (_, seed) => {
    const baseline = serverOf(seed + 1);
    return [fails(baseline, serverOf(seed + 101)), fails(baseline, serverOf(seed + 201, { slowing: () => 1.25 }))];
  });
  expect(pairs.filter(([same]) => same).length).toBeLessThanOrEqual(1);
  expect(pairs.filter(([, slower]) => slower).length).toBeGreaterThanOrEqual(19);
});

test("a tail that got longer fails by its p99, unless --only names another route", async () => {
  const [a, b] = [serverOf(1), serverOf(2, { slowing: (random) => (random() < 0.025 ? 4 : 1) })];
  expect(await gate(a, b)).toMatchObject({ code: 1, worse: expect.arrayContaining(["p99 of POST /embed"]) });
  expect(await gate(a, b, "--only", "GET *")).toMatchObject({ code: 0 });
  expect(await gate(a, b, "--only", "GET *", "--only", "embed")).toMatchObject({ code: 1 });
});

test.each([
  [0, 0.003, 1],
  [0.02, 0.02, 0],
  [0.02, 0.045, 1],
  [0.02, 0, 0],
])("from a share of %d failures to one of %d, it exits with %i", async (before, after, code) => {
  expect(await gate(serverOf(1, { failing: before }), serverOf(2, { failing: after }))).toMatchObject({ code });
});

test("a new finding fails it, and one that the baseline has too does not", async () => {
  const [healthy, faulty] = [0.5, "NaN"].map((loss, run) =>
    generateRun(scratchDir(), { step: () => ({ train: 0.9 - 0.3 * run, metrics: { loss } }) }),
  );
  expect(await gate(healthy, faulty)).toMatchObject({ code: 1, faults: ["newFinding"], isEverBetter: false });
  expect(await gate(faulty, faulty)).toMatchObject({ code: 0 });
  expect((await cli(["compare", healthy, faulty])).stdout).toMatch(/step\/train +time .* better/);
});

const withStartUp = (d) =>
  generateRun(scratchDir(), {
    seconds: 60 + Math.round(10 * d),
    extra: [
      { type: "path", id: 9, parent: null, name: "start-up" },
      { type: "section", t: 0, d, path: 9, v: [2 ** 30, null], q: "mm-" },
    ],
  });

test("what happens once counts only where --only names it", async () => {
  const [a, b] = [withStartUp(0.5), withStartUp(2)];
  expect(await gate(a, b)).toMatchObject({ code: 0 });
  expect(await gate(a, b, "--only", "start-up")).toMatchObject({ code: 1, worse: ["time of start-up"] });
  expect((await gate(a, b, "--only", "(whole run)")).worse).toContain("time of (whole run)");
});

test("a large share of a time that is too brief to tell is unclear, and not the same", async () => {
  const { changes } = await gate(withStartUp(0.005), withStartUp(0.055));
  expect(changes.find(({ section }) => section === "start-up")).toMatchObject({ verdict: "unclear" });
});

test("a job in which nothing repeats is judged by its whole run, and one that has lost all its work fails", async () => {
  const [short, long] = [20, 30].map((seconds) => generateRun(scratchDir(), { seconds, step: null }));
  expect((await gate(short, long)).worse).toContain("time of (whole run)");
  expect(await gate(generateRun(scratchDir()), short)).toMatchObject({
    code: 1,
    faults: ["otherWork"],
    isEverBetter: false,
  });
});

test("fewer tokens a second fail it, and more do not", async () => {
  const runAt = (micros) => {
    const model = {
      name: "llama",
      framework: "node-llama-cpp",
      backend: "cpu",
      hasExperts: false,
      isMemoryEstimated: false,
      contexts: [],
    };
    const unknown = Object.fromEntries(
      ["layers", "gpuLayers", "site", "weights", "peaks", "reloads"].map((key) => [key, null]),
    );
    const held = { models: 1, contexts: 1, weightBytes: 0, contextBytes: 0 };
    const joulesPerToken = { quality: "unavailable", value: null, reason: "None." };
    const tokens = Array.from({ length: 40 }, (_, t) => ({
      ...{
        type: "tokens",
        t: t + 1,
        d: 1,
        model: "llama",
        section: null,
        count: 1,
        promptTokens: 100,
        prefillSeconds: 0.1,
      },
      ...{ outputTokens: 51, decodeSeconds: (50 * micros) / 1e6, betweenTokens: [micros + 100 * ((t % 3) - 1), 50] },
    }));
    const state = {
      type: "languageModels",
      models: [{ ...model, ...unknown, held, joulesPerToken }],
      leaks: [],
      refusal: null,
      gap: null,
    };
    return generateRun(scratchDir(), { step: null, extra: [...tokens, state] });
  };
  const [quick, slow] = [runAt(10_000), runAt(12_500)];
  const { worse, changes } = await gate(quick, slow);
  expect(worse).toEqual(["decode of tokens (llama)"]);
  expect(changes.find(({ figure }) => figure === "decode")).toMatchObject({
    a: { value: expect.closeTo(100, 0) },
    b: { value: expect.closeTo(80, 0) },
  });
  expect(await gate(slow, quick)).toMatchObject({ code: 0, isEverBetter: true });
});

test("--only that matches nothing, or has no gate to limit, is an error; and a route that it names must be there", async () => {
  const run = serverOf(1);
  expect(await gate(run, run, "--only", "/embedd")).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/matches no .*POST \/embed/),
  });
  expect(await cli(["compare", run, join(run, "rank-0.jsonl"), "--only", "embed"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("--threshold"),
  });
  expect(await gate(run, serverOf(2, { name: "POST /other" }), "--only", "embed")).toMatchObject({
    code: 1,
    faults: ["otherWork"],
  });
});
