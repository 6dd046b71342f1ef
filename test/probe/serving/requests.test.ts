import { existsSync, mkdtempSync } from "node:fs";
import { Agent, request } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { findProgram, root, toolsDir } from "../../../scripts/steps.mjs";
import { doubleEnv } from "../../doubles/build.mjs";
import { cliFile, reportOf } from "../../support/cli.js";
import { projectOf, runIn, runJob } from "../../support/job.js";
import { eventually, startLeader } from "../../support/launch.js";
import { describeOnnx, hasOnnx } from "../../support/onnx.js";
import { runNode, runProgram } from "../../support/process.js";
import { replayJobs } from "../../support/recordings.js";
import { describeWith } from "../../support/tools.js";
import { BURSTS, countsOf, library, onnxProject, SERVE, setUp, tinyModel } from "./support.js";

const projectWith = (code) => projectOf({ "job.cjs": `${SERVE} (async () => {\n${code}\n})();` });
const runServer = (code, options = {}) => runIn(projectWith(code), undefined, options);

const ROUTES = ["a", "b", "c", "d", "e", "f", "g", "h"];

/** Each route has a model of its own name, and its own way of getting to it. So a run under another's request shows. */
async function expectRunsUnderTheirRequests(node, total) {
  const folder = onnxProject({
    ...Object.fromEntries(ROUTES.map((name) => [`${name}.onnx`, tinyModel])),
    "job.cjs": `${setUp()} ${SERVE} (async () => {
      const sessions = {};
      for (const name of ${JSON.stringify(ROUTES)}) sessions[name] = await ort.InferenceSession.create(__dirname + "/" + name + ".onnx");
      const ways = [
        (_, run) => run(),
        (request, run) => request.on("data", () => {}).on("end", run),
        async (request, run) => { for await (const _ of request); run(); },
        (_, run) => setTimeout(run, 1),
        (_, run) => require("node:fs").stat(__filename, run),
      ];
      let count = 0;
      const { port } = await serve((request, response) => ways[count++ % ways.length](request, async () => {
        response.end(String((await sessions[request.url[1]].run(rows())).y.size));
      }));
      console.log(port);
    })();`,
  });
  const out = mkdtempSync(join(folder, "run-"));
  const server = startLeader(process.execPath, [
    cliFile,
    "run",
    "--full",
    "--out",
    out,
    "--",
    node,
    join(folder, "job.cjs"),
  ]);
  const [port] = await server.printed(/\d+(?=\n)/);
  const agent = new Agent({ keepAlive: true });
  const ask = (path) =>
    new Promise((resolve, reject) => {
      const asking = request({ host: "127.0.0.1", port, path, agent, method: "POST" }, (answer) =>
        resolve(text(answer)),
      );
      asking.on("error", reject).write("the body comes");
      setImmediate(() => asking.end("in two parts"));
    });
  let sent = 0;
  const client = async () => {
    while (sent < total) expect(await ask(`/${ROUTES[sent % 8]}/${sent++}?user=me`)).toBe("4");
  };
  await Promise.all(Array.from({ length: 32 }, client));
  agent.destroy();
  // A signal loses what is not stored yet, and totals and sections are stored on different schedules.
  await eventually(async () => {
    const { requests, sections } = (await reportOf(out)).processes[1];
    expect(requests[0].count).toBe(total);
    expect(Object.values(countsOf(sections)).reduce((sum, count) => sum + count)).toBe(ROUTES.length + 2 * total);
  });
  process.kill(-server.child.pid, "SIGINT");
  await server.done;

  const { processes, findings } = await reportOf(out);
  const expected = ROUTES.flatMap((name) => [
    [`load (${name})`, 1],
    [`POST /${name}/:id`, total / 8],
    [`POST /${name}/:id/run (${name})`, total / 8],
  ]);
  expect(countsOf(processes[1].sections)).toEqual(Object.fromEntries(expected));
  expect(findings.filter(({ kind }) => kind !== "failed")).toEqual([]);
}

describeOnnx("eight routes and 32 clients", () => {
  test("have every run of 10,000 requests under its own request", () =>
    expectRunsUnderTheirRequests(process.execPath, 10_000));

  test("the example serves its models under load", async () => {
    const { job, stdout, code } = await runIn(projectOf({}), [join(root, "out/examples/serve.js"), "50"]);
    expect({ stdout, code }).toEqual({ stdout: "8 clients got 50 answers.\n", code: 0 });
    expect(countsOf(job.sections)).toMatchObject({
      "POST /orientation/run (ch_ppocr_mobile_v2.0_cls_infer)": 45,
      "POST /text-boxes/run (ch_PP-OCRv4_det_infer)": 5,
    });
  });
});

for (const version of [22, 24, 26]) {
  const node = join(toolsDir, `node${version}/bin/node`);
  describeWith(`onnxruntime-node and Node ${version}`, hasOnnx && existsSync(node), `on Node ${version}`, () => {
    test("every run is under its own request", () => expectRunsUnderTheirRequests(node, 800));
  });
}

const STEADY_CARD = doubleEnv("utilization 0 50 -5; power 0 200 -5");

/** Four clients at once, on two routes, with a pause in which the card's energy is no request's. It prints its own times. */
const OVERLAPPING = `const server = await serve((_, response) => setTimeout(() => response.end(), 100));
  await server.ask("/a");
  let [busy, latencies] = [0.1, []];
  const timed = async (body) => { const start = performance.now(); await body(); return (performance.now() - start) / 1000; };
  const whole = await timed(async () => { for (const _ of [1, 2]) {
    await sleep(500);
    busy += await timed(() => Promise.all(["/a", "/a", "/a", "/b"].map(async (path) => {
      for (let i = 0; i < 6; i++) latencies.push(await timed(() => server.ask(path))); })));
  } });
  server.close();
  console.log(JSON.stringify({ busy, whole, slowest: Math.max(...latencies) }));`;

test("a server with no framework gets its rate, its latency, and an energy that counts overlapping requests once", async () => {
  const { job, stdout, stderr } = await runServer(OVERLAPPING, { env: STEADY_CARD });
  const { busy, whole, slowest } = JSON.parse(stdout);
  const [all] = job.requests;
  expect(all).toMatchObject({
    count: 49,
    failed: 0,
    routes: [
      { route: "GET /a", count: 37 },
      { route: "GET /b", count: 12 },
    ],
  });
  expect(all.p50Seconds).toBeGreaterThan(0.098);
  expect(all.p95Seconds).toBeLessThan(1.004 * slowest);
  expect(all.perSecond / (49 / (whole + 0.1))).toBeCloseTo(1, 0.7);
  expect(all.joulesEach.value / ((200 * busy) / 49)).toBeCloseTo(1, 0.4);
  expect(stderr).toMatch(
    /Route +Requests +A second +p50 +p95 +p99 +Unread p50 +Unread p99 +Energy each\n.*\n\(all\) +49 .* J\n/,
  );
});

test.each([
  ["is blocked", "Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 200)", 0.2],
  ["is free", "await sleep(200)", 0],
])("a request that comes while the thread %s has its wait in the kernel apart", async (_, pause, seconds) => {
  const { job } = await runServer(`const server = await serve((_, response) => response.end());
    const socket = require("node:net").connect(server.port, "127.0.0.1").setNoDelay();
    await new Promise((done) => socket.on("connect", done));
    for (let i = 0; i < 5; i++) {
      const answered = new Promise((done) => socket.once("data", done));
      socket.write("GET /health HTTP/1.1\\r\\nHost: a\\r\\n\\r\\n");
      ${pause}; await answered;
    }
    server.close();`);
  const [{ p50Seconds, waits }] = job.requests[0].routes;
  expect(waits.count).toBe(5);
  expect(waits.p50Seconds).toBeCloseTo(seconds, 1);
  expect(p50Seconds).toBeLessThan(0.05);
});

test("a request over a Unix socket has a wait in the kernel that is unknown, and not 0", async () => {
  const { job, stderr } = await runServer(`const server = http.createServer((_, response) => response.end());
    await new Promise((done) => server.listen("socket", done));
    http.get({ socketPath: "socket", agent: false }, (answer) => answer.resume().on("end", () => server.close()));`);
  expect(job.requests).toMatchObject([{ count: 1, waits: null }]);
  expect(stderr).toMatch(/n\/a unavailable \(Unread p50, Unread p99\)/);
});

describeWith("promtool", findProgram("promtool"), "/metrics", () => {
  test("has the same figures of requests as the report", async () => {
    const cwd = projectWith(`const { GpuProfiler, serveMetrics } = require(${library});
      const { url } = await serveMetrics(new GpuProfiler({ runDir: "run" }), { port: 0 });
      ${OVERLAPPING}
      await new Promise((done) => setTimeout(done, 3200)); // the last energy waits for the driver's samples
      console.error(await (await fetch(url)).text());`);
    const { stderr: metrics } = await runNode(["job.cjs"], { cwd, env: STEADY_CARD });
    const [all] = (await reportOf(join(cwd, "run"))).processes[0].requests;
    const series = Object.fromEntries([...metrics.matchAll(/^tensorglass_(.*) (\S+)$/gm)].map(([, k, v]) => [k, +v]));
    expect(series).toMatchObject({
      requests_total: 49,
      'route_requests_total{route="GET /b"}': 12,
      energy_per_request_joules: all.joulesEach.value,
    });
    for (const [name, value] of Object.entries({
      requests_per_second: all.perSecond,
      request_p50_seconds: all.p50Seconds,
      request_p99_seconds: all.p99Seconds,
      'route_request_p95_seconds{route="GET /a"}': all.routes[0].p95Seconds,
    }))
      expect(Math.abs(series[name] / value - 1), name).toBeLessThan(0.02);
    const checked = await runProgram(findProgram("promtool"), ["check", "metrics"], { input: metrics });
    expect(checked).toMatchObject({ code: 0, stderr: "" });
  });
});

test("two servers on one card get no energy for each request, since each sees the other's", async () => {
  const code = `if (!process.send) require("node:child_process").fork(__filename);
    const server = await serve((_, response) => response.end()); await server.ask("/"); server.close();`;
  const { report } = await runServer(code, { env: STEADY_CARD });
  const unknown = {
    count: 1,
    joulesEach: { value: null, reason: expect.stringMatching(/^Several threads or processes/) },
  };
  expect(report.processes.flatMap(({ requests }) => requests)).toMatchObject([unknown, unknown]);
});

test("a request that fails, is dropped by its client, or waits in a pipeline that closes, ends and is counted", async () => {
  const { job } = await runServer(`let arrived = 0;
    const server = await serve(({ url }, response) => url === "/never" ? arrived++ : response.writeHead(+url.slice(1)).end());
    for (const status of [200, 404, 503]) await server.ask("/" + status);
    const socket = require("node:net").connect(server.port, "127.0.0.1");
    socket.write("GET /never HTTP/1.1\\r\\nHost: a\\r\\n\\r\\n".repeat(3));
    while (arrived < 3) await sleep(5);
    socket.destroy();
    await sleep(200);
    server.close();`);
  expect(job.requests[0].routes).toMatchObject([
    { route: "GET /:id", count: 3, failed: 1, rejected: 1, cancelled: 0 },
    { route: "GET /never", count: 3, failed: 0, cancelled: 3, unanswered: 3 },
  ]);
  expect(job.sections.map(({ unfinished }) => unfinished)).toEqual([0, 0]);
});

test("a handler sees the same request and server under run, and its error ends the job as it does alone", async () => {
  const folder = projectWith(`const server = await serve(function (request, response) {
      console.log(Object.keys(request), Object.keys(this), request.eventNames());
      Object.setPrototypeOf(request, Object.create(http.IncomingMessage.prototype, { emit: { value(name, ...args) {
        console.log(name);
        return http.IncomingMessage.prototype.emit.call(this, name, ...args); } } }));
      request.resume().on("end", () => { throw new Error("from the handler"); });
    });
    await server.ask("/");`);
  const [alone, watched] = [await runNode(["job.cjs"], { cwd: folder }), await runIn(folder)];
  expect(alone).toMatchObject({ code: 1, stdout: expect.stringMatching(/\nend\n$/) });
  expect(watched).toMatchObject({ code: 1, stdout: alone.stdout });
  expect(watched.report.findings[0].evidence).toContain("from the handler");
});

describeOnnx("under run, a job with a profiler of its own", () => {
  test("has each run once, under its request, and keeps its own paths", async () => {
    const job = `const profiler = new (require(${library}).GpuProfiler)({ logger: { ...console, warn() {} } });
      ${setUp()} ${SERVE} (async () => {
        const session = await ort.InferenceSession.create("tiny.onnx");
        const server = await serve((_, response) => session.run(rows()).then(() => response.end()));
        await Promise.all([1, 2, 3].map(() => server.ask("/a")));
        server.close();
        console.log(JSON.stringify(profiler.sections()));
      })();`;
    const ran = await runIn(onnxProject({ "job.cjs": job }));
    expect(countsOf(JSON.parse(ran.stdout))).toEqual({ "load (tiny)": 1, "run (tiny)": 3 });
    expect(countsOf(ran.job.sections)).toEqual({ "load (tiny)": 1, "GET /a": 3, "GET /a/run (tiny)": 3 });
    expect(ran.job.requests).toMatchObject([{ count: 3 }]);
  });
});

test.each([
  ["a server that waits for requests is not", 'await server.ask("/");', []],
  ["a job that idles its card in the same way is", "", ["dataWait"]],
])("%s waiting for data", async (_, asking, kinds) => {
  replayJobs();
  const code = `new (require(${library}).GpuProfiler)(); const server = await serve((_, response) => response.end());
    for (let i = 0; i < 12; i++) { ${asking} await sleep(600); } server.close();`;
  expect((await runServer(code, { env: doubleEnv(BURSTS) })).kinds).toEqual(kinds);
});

describeOnnx("a model whose card idles between", () => {
  const LISTEN = `await new Promise((done) => server.listen(0, "127.0.0.1", done)); const { port } = server.address();`;
  const ANSWERED = "await new Promise((done) => client.once('data', done));";
  test.each([
    [
      "the messages of an upgraded connection is not waiting for data",
      `const server = http.createServer().on("upgrade", (_, socket) => socket.on("data", () => answer(socket)).write("101"));
        ${LISTEN} const client = net.connect(port, "127.0.0.1");
        client.write("GET / HTTP/1.1\\r\\nHost: a\\r\\nConnection: Upgrade\\r\\nUpgrade: websocket\\r\\n\\r\\n"); ${ANSWERED}`,
      `client.write("x"); ${ANSWERED}`,
      [],
    ],
    [
      "short TCP connections is not either",
      `const server = net.createServer((socket) => socket.on("data", () => answer(socket))); ${LISTEN}`,
      `const client = net.connect(port, "127.0.0.1"); client.write("x"); ${ANSWERED} client.end();`,
      [],
    ],
    [
      "its own batches is, though a silent client is connected and a health check was answered",
      `const server = net.createServer(() => {}); ${LISTEN} net.connect(port, "127.0.0.1");
        await (await serve((_, response) => response.end())).ask("/");`,
      "await session.run(rows());",
      ["dataWait"],
    ],
  ])("%s", async (name, start, step, kinds) => {
    // The first is live, for the watch on messages.
    if (!name.includes("upgraded")) replayJobs();
    const job = `${setUp()} ${SERVE} const net = require("node:net"); (async () => {
      const session = await ort.InferenceSession.create("tiny.onnx");
      const answer = (socket) => session.run(rows()).then(() => socket.write("y"));
      ${start}
      for (let i = 0; i < 12; i++) { ${step} await sleep(600); }
      process.exit();
    })();`;
    const ran = await runIn(onnxProject({ "job.cjs": job }), undefined, { env: doubleEnv(BURSTS) });
    expect(ran.job.models[0].runs.count).toBe(12);
    expect(ran.kinds.filter((kind) => kind !== "cpuBackend")).toEqual(kinds);
  });
});

test.each([
  ["in each request is no wait for data", 'await server.ask("/");', []],
  [
    "in a loop that also answers a health check is one",
    'await load(); if (i === 0) await server.ask("/");',
    ["dataWait"],
  ],
])("a section that loads %s", async (_, step, kinds) => {
  replayJobs();
  const code = `const profiler = new (require(${library}).GpuProfiler)();
    const load = () => profiler.measure("data", () => sleep(40));
    const server = await serve((_, response) => load().then(() => response.end()));
    for (let i = 0; i < 20; i++) { ${step} } server.close();`;
  expect((await runServer(code)).kinds).toEqual(kinds);
});

test.each([
  ["for each request is a finding", "await load()", ["A model is loaded in each request to GET /predict"]],
  ["once is none", "shared", []],
])("a tfjs model that a server loads %s", async (_, model, titles) => {
  replayJobs();
  const { report } = await runJob(`(async () => { ${SERVE} let saved;
    await model.save(tf.io.withSaveHandler(async (artifacts) => { saved = artifacts; return {}; }));
    const load = () => tf.loadLayersModel({ load: () => sleep(30).then(() => saved) }), shared = await load();
    const server = await serve(async (_, response) => { const used = ${model};
      used.predict(xs).dispose(); if (used !== shared) used.dispose(); response.end(); });
    for (let i = 0; i < 30; i++) await server.ask("/predict");
    server.close(); })();`);
  expect(report.findings.map(({ title }) => title)).toEqual(titles);
});
