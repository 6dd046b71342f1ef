import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { findProgram } from "../../scripts/steps.mjs";
import { doubleEnv } from "../doubles/build.mjs";
import { library, onnxProject, setUp } from "../probe/serving/support.js";
import { cli, HOSTILE_NAMES, reportOf } from "../support/cli.js";
import { projectOf, SETUP } from "../support/job.js";
import { eventually } from "../support/launch.js";
import { expectNoComplaint, SERVER_JOB, scrape, startPrometheus, startWatched } from "../support/metrics.js";
import { describeOnnx } from "../support/onnx.js";
import { scratchDir } from "../support/process.js";
import { describeWith } from "../support/tools.js";

const CARD = doubleEnv("utilization 0 50 -5; power 0 200 -5");
const FOREVER = "console.log(1); Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)";

const startServer = (workers, flags = [], env = {}) =>
  startWatched(["--metrics", "0", ...flags], [process.execPath, SERVER_JOB, `${workers}`], env);
const startJob = (folder, env) => startWatched(["--metrics", "0"], [process.execPath, join(folder, "job.cjs")], env);

describeWith("prometheus", findProgram("prometheus"), "a real Prometheus that scrapes four workers", () => {
  test("has their exact counts, and a p99 within a bucket of the clients'", async () => {
    const server = await startServer(4, [], CARD);
    const started = startPrometheus(server.url);
    const [latencies, pids] = [[], new Set()];
    const client = async (first) => {
      for (let count = first; count < 400; count += 4) {
        const start = performance.now();
        pids.add(await server.ask(`/wait?ms=${count % 20 === 0 ? 300 : 2}`));
        latencies.push((performance.now() - start) / 1000);
      }
    };
    await Promise.all([0, 1, 2, 3].map(client));
    for (const path of ["/fail", "/fail", "/stream?ms=1"]) await server.ask(path);
    const query = await started;

    await eventually(async () => expect(await query("tensorglass_requests_total")).toEqual([403]));
    expect(pids.size).toBe(4);
    expect(await query('tensorglass_request_duration_seconds_count{route="GET /wait"}')).toEqual([400]);
    expect(await query('tensorglass_route_responses_total{status="500"}')).toEqual([2]);
    expect(await query("tensorglass_requests_failed_total")).toEqual([2]);
    expect(await query("tensorglass_request_first_byte_seconds_count")).toEqual([1]);
    expect(await query("tensorglass_gpu_power_watts")).toEqual([200]);
    const [p99] = await query(
      'histogram_quantile(0.99, tensorglass_request_duration_seconds_bucket{route="GET /wait"})',
    );
    const bucketOf = (seconds) => [0.1, 0.25, 0.5, 0.75, 1, 2.5, 5].filter((bound) => bound < seconds).length;
    expect(Math.abs(bucketOf(p99) - bucketOf(latencies.sort((a, b) => a - b)[395]))).toBeLessThanOrEqual(1);
    await expectNoComplaint(server.url);
  });
});

test("read as OpenMetrics, no two families have one name", async () => {
  const server = await startServer(0, [], CARD);
  await server.ask("/wait?ms=50");
  await eventually(async () => expect(await scrape(server.url)).toHaveProperty("energy_per_request_joules"));
  const answer = await fetch(server.url, { headers: { accept: "application/openmetrics-text; version=1.0.0" } });
  const text = await answer.text();
  const families = [...text.matchAll(/^# TYPE (\S+) (\S+)$/gm)].flatMap(([, name, type]) =>
    [
      "",
      ...({ counter: ["_total", "_created"], histogram: ["_bucket", "_sum", "_count", "_created"] }[type] ?? []),
    ].map((suffix) => name + suffix),
  );
  expect(families).toEqual([...new Set(families)]);
  expect(families).toEqual(expect.arrayContaining(text.match(/^\w+/gm)));
  expect(text).toMatch(/^tensorglass_request_energy_joules_total \d[\s\S]*# EOF\n$/m);
  expect(answer.headers.get("content-type")).toMatch(/^application\/openmetrics-text/);
});

test("the counts stay exact past the size limit, and when a worker is killed", async () => {
  const server = await startServer(2, ["--max-size", "0.1"]);
  const hasPassed = () =>
    readdirSync(server.out).filter(
      (name) => /^rank/.test(name) && readFileSync(join(server.out, name), "utf8").includes('"sizeLimit"'),
    );
  let count = 0;
  while (hasPassed().length < 2) for (const last = count + 100; count < last; count++) await server.ask("/");
  for (const last = count + 50; count < last; count++) await server.ask("/");
  await eventually(async () => expect((await reportOf(server.out)).requests?.count).toBe(count));
  void server.ask("/wait?ms=100000").catch(() => {});
  await eventually(async () => expect((await scrape(server.url)).requests_open).toBe(1));
  await server.ask("/die").catch(() => {});
  expect(await scrape(server.url)).toMatchObject({
    requests_total: count,
    'request_duration_seconds_count{route="GET /"}': count,
  });
});

test("a finding is 1 while it is open, and a clear check is 0", async () => {
  const server = await startServer(0);
  for (let count = 0; count < 20; count++) await server.ask("/fail");
  await eventually(async () =>
    expect(await scrape(server.url)).toMatchObject({
      'finding_open{kind="failedRequests"}': 1,
      'finding_open{kind="slowCode"}': 0,
    }),
  );
});

describeWith("promtool", findProgram("promtool"), "while the job is blocked,", () => {
  test("it answers with the sections and metrics of training and of the job's own profiler, each once", async () => {
    const job = await startJob(
      projectOf({
        "job.cjs": `${SETUP} (async () => {
          const profiler = new (require(${library}).GpuProfiler)({ logger: { ...console, warn() {} } });
          await model.fit(xs, ys, { epochs: 3, batchSize: 4, verbose: 0 });
          for (const name of ${JSON.stringify(HOSTILE_NAMES)}) profiler.measure(name, () => profiler.logMetrics({ [name]: 7 }));
          await sleep(1100); ${FOREVER} })();`,
      }),
    );
    const series = await scrape(job.url);
    const valuesOf = (pattern) => Object.entries(series).flatMap(([name, value]) => (pattern.test(name) ? value : []));
    expect(valuesOf(/^section_runs_total\{section="(.*\/)?step"/)).toEqual([6]);
    expect(series).toMatchObject({ 'section_runs_total{section="=1+1,\\"x\\""}': 1, sampling: 1 });
    expect(valuesOf(/^metric\{.*(img|1\+1|red)/)).toEqual([7, 7, 7]);
    for (const pattern of [
      /^metric\{phase="train",name="loss"/,
      /^tensor_bytes/,
      /^heap_bytes/,
      /^section_tensor_peak.*step"/,
    ])
      expect(valuesOf(pattern)).toHaveLength(1);
    await expectNoComplaint(job.url);
  });
});

describeOnnx("the runs of a model", () => {
  test("are counted once, also in a thread that has ended and beside a profiler of the job's", async () => {
    const folder = onnxProject({
      "job.cjs": `${setUp()} const threads = require("node:worker_threads"); (async () => {
        if (threads.isMainThread) return new threads.Worker(__filename).on("exit", () => { ${FOREVER} });
        new (require(${library}).GpuProfiler)({ logger: { ...console, warn() {} } });
        const session = await ort.InferenceSession.create(__dirname + "/tiny.onnx");
        for (let count = 0; count < 30; count++) await session.run(rows());
        await session.run({ x: new ort.Tensor(new Float32Array(3), [1, 3]) }).catch(() => {});
      })();`,
    });
    expect(await scrape((await startJob(folder)).url)).toMatchObject({
      'model_run_duration_seconds_count{model="tiny"}': 31,
      'model_runs_failed_total{model="tiny"}': 1,
    });
  });
});

test("a job in another language has its cards and its memory, and nothing is left behind", async () => {
  const job = await startWatched(
    ["--metrics", "localhost:0"],
    ["sh", "-c", 'echo "$TENSORGLASS_SETTINGS" >&2; echo 1; read line'],
    CARD,
  );
  await eventually(async () =>
    expect(Object.keys(await scrape(job.url)).map((name) => name.replace(/\{.*/, ""))).toEqual(
      expect.arrayContaining(["gpu_utilization_ratio", "gpu_energy_joules_total", "host_memory_bytes"]),
    ),
  );
  const { ledgerFolder } = JSON.parse(/^\{.*/m.exec(job.output.stderr)[0]);
  expect(existsSync(ledgerFolder)).toBe(true);
  job.child.stdin.end("\n");
  expect((await job.done).code).toBe(0);
  expect(existsSync(ledgerFolder)).toBe(false);
});

test("it listens on loopback, and a port that is taken or is none stops it before the job starts", async () => {
  const { url } = await startServer(0);
  expect(new URL(url).hostname).toBe("127.0.0.1");
  const out = join(scratchDir(), "run");
  const refusalOf = (address) => cli(["run", "--out", out, "--metrics", address, "--", "echo", "started"]);
  expect(await refusalOf(new URL(url).port)).toMatchObject({
    code: 2,
    stdout: "",
    stderr: expect.stringMatching(/EADDRINUSE.*another port/),
  });
  expect(await refusalOf("node")).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("Put -- between --metrics"),
  });
  expect(existsSync(out)).toBe(false);
});
