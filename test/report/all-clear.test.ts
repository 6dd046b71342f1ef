// Runs that look healthy at a glance, and must not get "No problems found".
import { expect, test } from "vitest";
import { generateRun } from "../../scripts/generate-run.mjs";
import { RunModel } from "../../src/analysis/run-model.js";
import { flameGraphsOf } from "../../src/report/flame-data.js";
import { originOf } from "../../src/stacks/origins.js";
import { SERVE } from "../serving/support.js";
import { reportOf } from "../support/cli.js";
import { projectOf, runIn, runJob } from "../support/job.js";
import { scratchDir } from "../support/process.js";

test.each([
  [500, ["failedRequests"]],
  [404, []],
])("a server that answers one route with %s has the findings %j", async (status, expected) => {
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
    expect.stringMatching(/^60% of the time is in a library's resample \(audio\/index\.js:39\)/),
  ]);
  expect(await unseenWith("user")).toEqual([]);
});

test("a route is one frame of a flame graph, and WebAssembly is not the user's code", () => {
  const [process] = new RunModel(runWithStacks("user", "POST /a/b/run", { names: ["POST /a/b", "data", "run"] }))
    .processes;
  const labelsOf = ({ label, children: [first] }) => [label, ...(first ? labelsOf(first) : [])];
  expect(labelsOf(flameGraphsOf(process, 0)[0].root).slice(0, 4)).toEqual([
    "Whole run",
    "POST /a/b",
    "run",
    "main app.js:1",
  ]);
  expect(originOf("wasm://wasm/01cb5ec6", "/own")).toBe("library");
});

test("the wrappers' frames do not push the user's line out of an error's stack", async () => {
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
  expect(slow.report.unseen).toEqual([expect.stringMatching(/^prepare \(job.cjs:2\) takes \d+% .* not judged/)]);
  expect(slow.report.warnings).toEqual([expect.stringMatching(/Wrap other tensor ops in profileOps/)]);
  expect((await runJob(jobOf(""))).report.unseen).toEqual([]);
});
