import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { findProgram, toolsDir } from "../../../scripts/steps.mjs";
import { doubleEnv } from "../../doubles/build.mjs";
import { certificateIn } from "../../support/certificate.js";
import { projectOf, runIn } from "../../support/job.js";
import { describeOnnx, hasOnnx } from "../../support/onnx.js";
import { runNode } from "../../support/process.js";
import { replayJobs } from "../../support/recordings.js";
import { describeWith } from "../../support/tools.js";
import { BURSTS, countsOf, library, onnxProject, setUp, tinyModel } from "./support.js";

/** `connect(server)` listens, and gives a client whose `ask` sends a body in two parts and resolves to the status, or null. */
const HTTP2 = `const http2 = require("node:http2"); const sleep = (ms) => new Promise((done) => setTimeout(done, ms));
  async function connect(server, scheme = "http", options = {}) {
    await new Promise((done) => server.listen(0, "127.0.0.1", done));
    const { port } = server.address();
    const client = http2.connect(scheme + "://127.0.0.1:" + port, options).on("error", () => {});
    const open = (path, method = "POST") => client.request({ ":path": path, ":method": method }).on("error", () => {});
    const ask = (...target) => new Promise((done) => {
      let status = null;
      const stream = open(...target).on("response", (headers) => (status = headers[":status"]));
      stream.resume().on("close", () => done(status)).write("the body comes");
      setImmediate(() => stream.end("in two parts"));
    });
    return { port, client, open, ask, close: () => new Promise((done) => { client.close(); server.close(done); }) };
  }`;

const jobOf = (code, top = "") => ({ "job.cjs": `${top} ${HTTP2} (async () => {\n${code}\n})();` });
const routesOf = (job) =>
  Object.fromEntries(job.requests[0].routes.map(({ route, count, failed }) => [route, { count, failed }]));

const MODELS = { "a.onnx": tinyModel, "b.onnx": tinyModel };
const LOAD = `const sessions = {};
  for (const name of ["a", "b"]) sessions[name] = await ort.InferenceSession.create(name + ".onnx");`;

/** `start` defines `ask(name)`, which has the model of that name run, and `close`. Sixteen clients ask for each model 100 times. */
async function expectRunsUnderTheirRequests(node, start, routeOf) {
  const code = `${LOAD} ${start} let sent = 0;
    await Promise.all(Array.from({ length: 16 }, async () => { while (sent < 200) await ask("ab"[sent++ % 2]); }));
    await close();`;
  const {
    job,
    kinds,
    code: exitCode,
  } = await runIn(onnxProject({ ...MODELS, ...jobOf(code, setUp()) }), undefined, { node });
  const expected = ["a", "b"].flatMap((name) => [
    [`load (${name})`, 1],
    [routeOf(name), 100],
    [`${routeOf(name)}/run (${name})`, 100],
  ]);
  expect(countsOf(job.sections)).toEqual(Object.fromEntries(expected));
  expect({ exitCode, kinds, requests: job.requests }).toMatchObject({
    exitCode: 0,
    kinds: [],
    requests: [{ count: 200, failed: 0 }],
  });
}

const ASK_BY_PATH = 'const { ask: askPath, close } = await connect(server); const ask = (name) => askPath("/" + name);';

const STREAMS = `const server = http2.createServer().on("stream", (stream, headers) =>
    stream.resume().on("end", async () => {
      await sessions[headers[":path"][1]].run(rows());
      stream.respond({}, { endStream: true });
    })); ${ASK_BY_PATH}`;

const COMPATIBLE = `const server = http2.createServer(async (request, response) => {
    for await (const _ of request);
    await sessions[request.url[1]].run(rows());
    response.end("done");
  }); ${ASK_BY_PATH}`;

/** Serves the methods of `handlers`, whose messages are bytes. `ask` resolves to the call's status code. */
const grpcServing = (handlers) => `const grpc = require("@grpc/grpc-js");
  const [handlers, same, server] = [${handlers}, (bytes) => bytes, new grpc.Server()];
  for (const [name, handler] of Object.entries(handlers)) server.register("/models.Inference/" + name, handler, same, same, "unary");
  const port = await new Promise((done) =>
    server.bindAsync("127.0.0.1:0", grpc.ServerCredentials.createInsecure(), (_, port) => done(port)));
  const client = new grpc.Client("ipv4:127.0.0.1:" + port, grpc.credentials.createInsecure(), { "grpc.enable_http_proxy": 0 });
  const ask = (name, options = {}) => new Promise((done) =>
    client.makeUnaryRequest("/models.Inference/" + name, same, same, Buffer.from("x"), options, (error) => done(error?.code ?? 0)));
  const close = () => new Promise((done) => { client.close(); server.tryShutdown(done); });`;

const GRPC = grpcServing(`Object.fromEntries(["a", "b"].map((name) =>
  [name, ({ request }, answer) => sessions[name].run(rows()).then(() => answer(null, request))]))`);

const nodes = [
  ["this Node", process.execPath],
  ...[22, 24, 26].map((version) => [`Node ${version}`, join(toolsDir, `node${version}/bin/node`)]),
];
for (const [name, node] of nodes) {
  describeWith(`onnxruntime-node and ${name}`, hasOnnx && existsSync(node), `on ${name}`, () => {
    test.each([
      ["HTTP/2 streams", STREAMS, (model) => `POST /${model}`],
      ["HTTP/2's compatible API", COMPATIBLE, (model) => `POST /${model}`],
      ["gRPC", GRPC, (model) => `POST /models.Inference/${model}`],
    ])("every run is under its own request, with %s", (_, start, routeOf) =>
      expectRunsUnderTheirRequests(node, start, routeOf),
    );
  });
}

describeOnnx("a gRPC call", () => {
  test("has failed by the server's fault or its deadline, and not by the client's fault", async () => {
    const handlers = `{
      fine: ({ request }, answer) => answer(null, request),
      absent: (_, answer) => answer({ code: grpc.status.NOT_FOUND }),
      broken: (_, answer) => answer({ code: grpc.status.INTERNAL }),
      late: (call, answer) => { call.sendMetadata(new grpc.Metadata()); setTimeout(answer, 20, { code: grpc.status.INTERNAL }); },
      stuck: () => {},
    }`;
    const code = `${grpcServing(handlers)}
      for (const name of ["fine", "absent", "broken", "late", "unknown"]) console.log(await ask(name));
      console.log(await ask("stuck", { deadline: Date.now() + 500 }));
      await close();`;
    const { job, stdout } = await runIn(onnxProject(jobOf(code)));
    expect(stdout).toBe("0\n5\n13\n13\n12\n4\n");
    const failures = { fine: 0, absent: 0, broken: 1, late: 1, unknown: 1, stuck: 1 };
    const expected = Object.entries(failures).map(([name, failed]) => [
      name === "unknown" ? "(no route)" : `POST /models.Inference/${name}`,
      { count: 1, failed },
    ]);
    expect(routesOf(job)).toEqual(Object.fromEntries(expected));
  });
});

test("an HTTP/2 request has failed by its status or if the server cut it off, and is cancelled if the client did", async () => {
  const code = `let waiting = 0;
    const server = http2.createServer().on("stream", (stream, { ":path": path }) => {
      stream.on("error", () => {}).resume();
      if (path === "/reset") stream.close(http2.constants.NGHTTP2_INTERNAL_ERROR);
      else if (path === "/half") { stream.respond(); stream.write("half"); waiting++; }
      else if (path === "/dropped") { stream.respond(); stream.destroy(); }
      else if (path === "/never") waiting++;
      else stream.respond({ ":status": { "/fine": 200, "/absent": 404, "/broken": 503 }[path] }, { endStream: true });
    });
    const { ask, open, client, close } = await connect(server);
    for (const path of ["/fine", "/absent", "/broken", "/reset", "/dropped"]) await ask(path);
    await ask("/fine", "MADEUP");
    const streams = ["/half", "/never", "/half", "/never", "/half"].map((path) => open(path));
    while (waiting < 5) await sleep(5);
    streams[4].close();
    for (const stream of streams.slice(0, 2)) stream.close(http2.constants.NGHTTP2_CANCEL);
    await ask("/fine");
    client.destroy();
    await close();`;
  const { job } = await runIn(projectOf(jobOf(code)));
  expect(routesOf(job)).toEqual({
    "POST /fine": { count: 2, failed: 0 },
    "OTHER /fine": { count: 1, failed: 0 },
    "(no route)": { count: 1, failed: 0 },
    "POST /broken": { count: 1, failed: 1 },
    "POST /reset": { count: 1, failed: 1 },
    "POST /half": { count: 3, failed: 0 },
    "POST /never": { count: 2, failed: 0 },
    "POST /dropped": { count: 1, failed: 1 },
  });
  expect(job.requests[0]).toMatchObject({ rejected: 1, cancelled: 5, unanswered: 2, firstByte: { count: 3 } });
  expect(job.sections.filter(({ unfinished }) => unfinished > 0)).toEqual([]);
});

test("an HTTP/2 handler sees the same stream and server under run, and its error ends the job as it does alone", async () => {
  const folder = projectOf(
    jobOf(`const server = http2.createServer().on("stream", function (stream, ...rest) {
      console.log(Object.keys(stream), Object.keys(this), rest.length);
      stream.resume().on("end", () => { throw new Error("from the handler"); });
    });
    await (await connect(server)).ask("/");`),
  );
  const [alone, watched] = [await runNode(["job.cjs"], { cwd: folder }), await runIn(folder)];
  expect(alone).toMatchObject({ code: 1, stdout: expect.stringMatching(/\] 3\n$/) });
  expect(watched).toMatchObject({ code: 1, stdout: alone.stdout });
  expect(watched.report.findings[0].evidence).toContain("from the handler");
});

test("an HTTP/2 server that waits for requests is not waiting for data", async () => {
  replayJobs();
  const code = `new (require(${library}).GpuProfiler)();
    const { ask, close } = await connect(http2.createServer((_, response) => response.end()));
    for (let i = 0; i < 12; i++) { await ask("/"); await sleep(600); } await close();`;
  expect((await runIn(projectOf(jobOf(code)), undefined, { env: doubleEnv(BURSTS) })).kinds).toEqual([]);
});

describeWith("openssl", findProgram("openssl"), "over TLS", () => {
  test("each request counts once, to an HTTPS server and to one of both versions", async () => {
    const folder = projectOf(
      jobOf(`const [https, { readFileSync }] = [require("node:https"), require("node:fs")];
        const keys = { key: readFileSync("key.pem"), cert: readFileSync("cert.pem") };
        const profiler = new (require(${library}).GpuProfiler)();
        const handle = ({ httpVersion }, response) => profiler.measure(httpVersion, () => sleep(1)).then(() => response.end());
        const get = (port, path) => new Promise((done) =>
          https.get({ host: "127.0.0.1", port, path, ca: keys.cert, agent: false }, (answer) => answer.resume().on("end", done)));
        const both = await connect(http2.createSecureServer({ ...keys, allowHTTP1: true }, handle), "https", { ca: keys.cert });
        const old = https.createServer(keys, handle);
        await new Promise((done) => old.listen(0, "127.0.0.1", done));
        await Promise.all([1, 2, 3].flatMap(() => [both.ask("/new"), get(both.port, "/both"), get(old.address().port, "/old")]));
        old.close();
        await both.close();`),
    );
    certificateIn(folder);
    const { job } = await runIn(folder);
    const thrice = { count: 3, failed: 0 };
    expect(routesOf(job)).toEqual({ "POST /new": thrice, "GET /both": thrice, "GET /old": thrice });
    expect(countsOf(job.sections)).toMatchObject({ "POST /new": 3, "GET /both": 3, "GET /old": 3 });
  });
});
