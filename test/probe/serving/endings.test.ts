import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { findProgram } from "../../../scripts/steps.mjs";
import { certificateIn } from "../../support/certificate.js";
import { projectOf, runIn } from "../../support/job.js";
import { describeOnnx } from "../../support/onnx.js";
import { describeWith, describeWithShared } from "../../support/tools.js";
import { onnxProject, SERVE, setUp } from "./support.js";

const runServer = (code, options) =>
  runIn(projectOf({ "job.cjs": `${SERVE} (async () => {\n${code}\n})();` }), undefined, options);
const resultOf = ({ checks }, name) => checks.find((check) => check.name === name);

describeWithShared("cases", "streams that their clients leave are cancelled, and not failed,", (cases) => {
  test.each([
    ["event-stream-called-failed.cjs", [], { count: 60, cancelled: 10, firstByte: { count: 10 } }],
    ["server-cases.mjs", ["stop"], { count: 100, cancelled: 20, firstByte: { count: 100 } }],
  ])("in %s", async (file, args, expected) => {
    const { report, stderr } = await runIn(projectOf({}), [join(cases, file), ...args]);
    expect(report.requests).toMatchObject({ ...expected, failed: 0, unanswered: 0 });
    expect(resultOf(report, "failedRequests").result).toBe("clear");
    expect(stderr).toContain(`Failed 0 | Cancelled ${expected.cancelled}`);
  });
});

test.each([
  ["destroys its answer", "response.destroy()", "failed"],
  ["destroys the connection", "request.socket.destroy()", "failed"],
  [
    "passes on the reset of another connection",
    'response.destroy(Object.assign(new Error(), { code: "ECONNRESET" }))',
    "failed",
  ],
  ["is left by a client that closes", "client.end()", "cancelled"],
  ["is left by a client that resets", "client.resetAndDestroy()", "cancelled"],
])("a request whose server %s in mid-stream is told apart from the others", async (_, ending, outcome) => {
  const { report } = await runServer(`let closed; const isClosed = new Promise((done) => { closed = done; });
    const server = await serve((request, response) => {
      response.on("close", closed).write("piece");
      client.once("data", () => ${ending});
    });
    const client = require("node:net").connect(server.port, "127.0.0.1").on("error", () => {});
    client.write("GET / HTTP/1.1\\r\\nHost: a\\r\\n\\r\\n");
    await isClosed; client.destroy(); server.close();`);
  expect(report.requests).toMatchObject({ count: 1, failed: 0, cancelled: 0, unanswered: 0, [outcome]: 1 });
});

test("a server that never answers gets no all-clear, though nothing has failed", async () => {
  const { report } = await runServer(`let asking;
    const server = await serve((_, response) => { response.on("close", () => asking.emit("left")); asking.destroy(); });
    for (let i = 0; i < 10; i++) {
      asking = http.get({ host: "127.0.0.1", port: server.port, path: "/hangs" }).on("error", () => {});
      await new Promise((done) => asking.on("left", done));
    }
    server.close();`);
  expect(resultOf(report, "failedRequests")).toMatchObject({
    result: "unjudged",
    reason: expect.stringMatching(
      /^Clients left 100% of the requests before any answer had begun, most of all GET \/hangs/,
    ),
  });
});

test("a stream has the time to its first piece, and an answer in one piece has none", async () => {
  const { report, stdout } = await runServer(`let first;
    const server = await serve(async ({ url }, response) => {
      if (url === "/whole") return response.write("a"), response.end("b");
      const start = performance.now();
      response.flushHeaders();
      await sleep(50);
      response.write("a");
      first = (performance.now() - start) / 1000;
      await sleep(200);
      response.write("b"), response.end();
    });
    await server.ask("/whole"); await server.ask("/stream");
    server.close(); console.log(first);`);
  const [whole, stream] = report.requests.routes;
  expect(whole.firstByte).toBeNull();
  expect(stream.firstByte.p50Seconds).toBeGreaterThan(0.045);
  expect(stream.p50Seconds - stream.firstByte.p50Seconds).toBeGreaterThan(0.195);
  expect(stream.firstByte.p50Seconds).toBeCloseTo(Number(stdout), 0.7);
});

test.each([
  ["SIGTERM", "stopped by SIGTERM", []],
  ["SIGINT", "stopped by SIGINT", []],
  ["SIGKILL", "killed by SIGKILL", ["failed"]],
])("a server that gets %s is %s", async (signal, state, kinds) => {
  const ran = await runServer(`const server = await serve((_, response) => response.end());
    for (let i = 0; i < 10; i++) await server.ask("/");
    await sleep(20); process.kill(process.pid, "${signal}");`);
  expect(ran).toMatchObject({ signal, kinds, stderr: expect.stringContaining(`job.cjs: ${state}\n`) });
  expect(ran.report).toMatchObject({ unseen: [], requests: { count: 10 } });
});

describeWith("openssl", findProgram("openssl"), "over TLS,", () => {
  describeOnnx("a model's work follows", () => {
    test.each([
      [
        "requests, which are no messages",
        "https",
        "(_, response) => answer(response)",
        'https.get(options, (answer) => answer.resume().on("end", done))',
        false,
      ],
      [
        "messages",
        "tls",
        '(socket) => socket.on("data", () => answer(socket))',
        'tls.connect(options).on("data", done).write("x")',
        true,
      ],
    ])("%s", async (_, module, handler, ask, hasMessages) => {
      const folder = onnxProject({
        "job.cjs": `${setUp()} ${SERVE} const ${module} = require("node:${module}"); (async () => {
          const [key, cert] = ["key.pem", "cert.pem"].map((name) => require("node:fs").readFileSync(name));
          const session = await ort.InferenceSession.create("tiny.onnx");
          const answer = (to) => session.run(rows()).then(() => to.end("y"));
          const server = ${module}.createServer({ key, cert }, ${handler});
          await new Promise((done) => server.listen(0, "127.0.0.1", done));
          const options = { host: "127.0.0.1", port: server.address().port, ca: cert };
          for (let i = 0; i < 5; i++) await new Promise((done) => ${ask}), await sleep(250);
          process.exit();
        })();`,
      });
      certificateIn(folder);
      const { out } = await runIn(folder);
      const lines = readFileSync(
        join(
          out,
          readdirSync(out).find((name) => name.startsWith("rank")),
        ),
        "utf8",
      ).split("\n");
      const { messageShare = 0 } = JSON.parse(lines.findLast((line) => line.startsWith('{"type":"serving"')));
      expect(hasMessages ? messageShare >= 0.5 : messageShare === 0).toBe(true);
    });
  });
});
