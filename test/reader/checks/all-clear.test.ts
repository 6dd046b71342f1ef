// Runs that look healthy at a glance, and must not get "No problems found".

import { beforeEach, expect, test } from "vitest";
import { generateRun } from "../../../scripts/generate-run.mjs";
import { originOf } from "../../../src/base/sources/file-origins.js";
import { RunModel } from "../../../src/reader/model/run-model.js";
import { flameGraphsOf } from "../../../src/views/page/flame-data.js";
import { SERVE } from "../../probe/serving/support.js";
import { reportOf } from "../../support/cli.js";
import { projectOf, runIn, runJob } from "../../support/job.js";
import { scratchDir } from "../../support/process.js";
import { replayJobs, runJobsLive } from "../../support/recordings.js";

beforeEach(replayJobs);

test.each([
  [500, ["failedRequests"]],
  [404, []],
])("a server that answers one route with %s has the findings %j", async (status, expected) => {
  runJobsLive();
  const source = `${SERVE}
    serve((request, response) => response.writeHead(request.url === "/bad" ? ${status} : 200).end()).then(async ({ ask, close }) => {
      for (let n = 0; n < 40; n++) await ask(n % 4 ? "/good" : "/bad");
      close();
    });`;
  const { kinds, report } = await runIn(projectOf({ "job.cjs": source }));
  expect(kinds).toEqual(expected);
  for (const { title, evidence } of report.findings)
    expect(`${title}. ${evidence}`).toMatch(/^25% of the requests failed.*GET \/bad 10 of 10\.$/);
});

function runWithStacks(outerKind, path, options) {
  const frames = [
    { id: 0, name: "main", file: "/job/app.js", line: 1, kind: outerKind },
    { id: 1, name: "resample", file: "audio/index.js", line: 39, kind: "library" },
  ];
  const stacks = {
    type: "stacks",
    d: 10,
    frames,
    stacks: [1, 0, 0, 2, 1, 1],
    times: [{ path, ms: [2, 6000, 1, 4000] }],
    lines: [],
  };
  return generateRun(scratchDir(), { seconds: 10, extra: [stacks], ...options });
}

test("time in a library that no function of the user's calls is named as not judged", async () => {
  const unseenWith = async (outerKind) => (await reportOf(runWithStacks(outerKind, null, { step: null }))).unseen;
  expect(await unseenWith("node")).toEqual([
    expect.stringMatching(/^60% of the time is in audio, most of all in resample \(audio\/index\.js:39\)/),
  ]);
  expect(await unseenWith("user")).toEqual([]);
});

test("a route is one frame of a flame graph, and WebAssembly is not the user's code", () => {
  const [process] = new RunModel(runWithStacks("user", "POST /a/b/run", { names: ["POST /a/b", "data", "run"] }))
    .processes;
  const labelsOf = ({ label, children: [first] }) => [label, ...(first ? labelsOf(first) : [])];
  expect(labelsOf(flameGraphsOf(process, [], 0)[0].root).slice(0, 4)).toEqual([
    "Whole run",
    "POST /a/b",
    "run",
    "main app.js:1",
  ]);
  expect(originOf("wasm://wasm/01cb5ec6", "/own")).toBe("library");
});

test("the wrappers' frames do not push the user's line out of an error's stack", async () => {
  runJobsLive();
  const { stderr, stdout, report } = await runJob(`(async function train() {
    await Promise.all([model.save("nowhere://x"), console.log(Error.stackTraceLimit)]); })()`);
  expect([stdout, /at train .*job\.cjs:3/.test(stderr), report.findings[0].title]).toEqual([
    "10\n",
    true,
    "The job died of an uncaught error at job.cjs:3",
  ]);
});

test("a long function beside bare tensor ops, where no loop is seen, is named as not judged", async () => {
  const jobOf = (repeat) => `function prepare() { SPIN(30); }\nconst big = tf.ones([200, 200]); prepare();
    for (const end = Date.now() + 2500; Date.now() < end; ) { ${repeat}; big.matMul(big).dispose(); }`;
  const slow = await runJob(jobOf("prepare(); prepare(); prepare()"), { flags: ["--ops"] });
  expect(slow.report.unseen).toEqual([
    expect.stringMatching(/^\d+% of the time is in prepare \(job.cjs:2\)\. It was not judged/),
  ]);
  expect(slow.report.warnings).toEqual([expect.stringMatching(/Wrap other tensor ops in profileOps/)]);
  expect((await runJob(jobOf(""))).report.unseen).toEqual([]);
});

test("a wait between one fit and the next is named as not judged", async () => {
  const jobOf = (between) => `(async () => { for (const end = Date.now() + 3000; Date.now() < end; ) {
    ${between}; await model.fit(xs, ys, { verbose: 0 }); } })();`;
  expect((await runJob(jobOf("await sleep(60)"))).report.unseen).toEqual([
    expect.stringMatching(/^For (8\d|9\d|100)% of the training, the thread was idle outside any section/),
  ]);
  expect((await runJob(jobOf(""))).report.unseen.join()).not.toContain("idle");
});

test("tensors that rise to the end of a brief job with no sections get no all-clear", async () => {
  const jobOf = (last) =>
    `(async () => { for (let i = 0; i < 45; i++) { tf.ones([5000])${last}; await sleep(20); } })();`;
  const { report } = await runJob(jobOf(""));
  expect([...report.unseen, ...report.findings.map(({ title }) => title)]).toEqual([
    expect.stringMatching(/^Live tensors were still rising|^Tensors keep growing/),
  ]);
  expect((await runJob(jobOf(".dispose()"))).report).toMatchObject({ unseen: [], findings: [] });
});

test("a tensor that keeps growing is found, and growing data that is disposed is no leak", async () => {
  runJobsLive();
  const loopOf = (body) => `let all = tf.zeros([1, 4]); (async () => { for (let i = 1; i <= 40; i++) { ${body} } })();`;
  const grows = "const old = all; all = old.concat(xs); old.dispose(); await model.trainOnBatch(xs, ys);";
  expect((await runJob(loopOf(grows))).report.findings).toMatchObject([
    { title: "Tensors keep growing", evidence: expect.stringContaining("tensors grow by 128 B, but not in number") },
  ]);
  for (const call of ["trainOnBatch(...data)", "fit(...data, { batchSize: 64, verbose: 0 })"]) {
    const body = `const data = [tf.ones([8 * i, 4]), tf.ones([8 * i, 1])]; await model.${call}; tf.dispose(data);`;
    expect((await runJob(loopOf(body))).kinds).not.toContain("leak");
  }
});

test.each([
  ["data.slice(i, 1)", true],
  ["data.slice(i, 1).sum().dataSync()", false],
])("the leak of %s is said to take no memory: %s", async (leak, isViews) => {
  runJobsLive();
  const { report } = await runJob(`const data = tf.ones([100, 16]);
    (async () => { for (let i = 0; i < 40; i++) { await model.trainOnBatch(xs, ys); ${leak}; } })();`);
  expect(report.findings.find(({ kind }) => kind === "leak").evidence.includes("They are views")).toBe(isViews);
});

// 70 steps of tfjs-node with activations of 16 MB, which keep nothing. In 300 steps its memory levelled off below 1 GB.
test("malloc's warm-up under large tensors is no leak, and is named as not judged", async () => {
  const { findings, unseen } = await reportOf("test/fixtures/malloc-warm-up");
  expect([findings, unseen]).toEqual([[], expect.arrayContaining([expect.stringContaining("may yet level off")])]);
});

test.each([
  [0.2, [expect.stringMatching(/^\d+% of the time is in main \(app\.js:1\), but (19|20)\d ms is too little to judge/)]],
  [0.05, []],
])("a loop of 0.4 s in which a function takes %f s has the doubts %j", async (seconds, expected) => {
  const frames = [
    { id: 0, name: "main", file: "/job/app.js", line: 1, kind: "user" },
    { id: 1, name: "matMul_", file: "@tensorflow/tfjs-core/index.js", line: 9, kind: "framework" },
  ];
  const times = [{ path: "step/train", ms: [1, 1000 * seconds, 2, 400 - 1000 * seconds] }];
  const stacks = { type: "stacks", d: 0.4, frames, stacks: [1, 0, 0, 2, 1, 1], times, lines: [] };
  const run = generateRun(scratchDir(), { seconds: 0.4, step: () => ({ data: 0, train: 0.0098 }), extra: [stacks] });
  expect((await reportOf(run)).unseen).toEqual(expected);
});
