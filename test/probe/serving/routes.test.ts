// A route's name holds only what is known to be code: a router's template, or the literals of the job's own files.
import { existsSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { root } from "../../../scripts/steps.mjs";
import { MAX_ROUTES, RouteNames } from "../../../src/probe/serving/route-names.js";
import { SourceWords } from "../../../src/probe/serving/source-words.js";
import { projectOf, runIn } from "../../support/job.js";
import { describeOnnx } from "../../support/onnx.js";
import { scratchDir } from "../../support/process.js";
import { describeWith } from "../../support/tools.js";
import { countsOf, onnxProject, SERVE, setUp } from "./support.js";

const routerModules = join(root, "test/routers/node_modules");
const routesOf = (job) => Object.fromEntries(job.requests[0].routes.map(({ route, count }) => [route, count]));
const storedText = (out) => readdirSync(out).map((name) => readFileSync(join(out, name), "latin1"));

function namesFor(source) {
  const words = new SourceWords();
  words.addSource(source, join(scratchDir(), "job.js"));
  // Without a search, which would add the words of the test runner's files.
  words.search = () => {};
  return new RouteNames(words);
}

const SOURCE = String.raw`// A comment's words, such as /users/jane, are no literals.
  if (url === "/v1/chat/completions" || url === '/speech-to-text' || /^\/models\/resnet50\/infer/.test(url)) reply();
  const [hook, names, people] = ["Xy7Zq1Wv3Ut5Sr9", "users files mail 42".split(" "), ["jane.doe", "red-fox-runs"]];
  const page = { path: "/index.html" }, key = "deadbeefcafe ann@example.org", long = ${["`/a/$", "{b}/c`"].join("")};`;

test.each([
  ["/", "/"],
  ["/v1/chat/completions?key=hunter2#top", "/v1/chat/completions"],
  ["/speech-to-text", "/speech-to-text"],
  ["/index.html", "/index.html"],
  ["/models/resnet50/infer/", "/models/resnet50/infer"],
  ["/users/jane", "/users/:id"],
  ["/users/42/files/550e8400-e29b-41d4-a716-446655440000", "/users/:id/files/:id"],
  ["/mail/ann@example.org", "/mail/:id"],
  ["/jane.doe/red-fox-runs/deadbeefcafe/Xy7Zq1Wv3Ut5Sr9", "/:id/:id/:id/:id"],
  ["http://ann:hunter2@example.org/a", "/a"],
  ["/<script>/%1b[2J", "/:id/:id"],
  ["/a/b/c/a/a/a/a/a/a/a", "/a/:id/c/a/a/a/a/a/…"],
])("with no router, the route of %s is %s", (target, route) => {
  expect(namesFor(SOURCE).finalName({ method: "GET", target, template: null }, false)).toBe(`GET ${route}`);
});

test.each([
  ["/zoo/users/feed", "/zoo/:animal/feed", "/zoo/:id/feed"],
  ["/ZOO/7", "/zoo/:day{[0-9]+}", "/zoo/:id"],
  ["/v1/jane/zoo/users", "/zoo/:animal", "/v1/:id/zoo/:id"],
  ["/zoo/jane/files", "/zoo/*rest", "/zoo/:id"],
  ["/v1/zoo/a/c", "/zoo/*", "/v1/zoo/:id"],
  ["/users/jane", "/{*rest}", "/users/:id"],
  ["/zoo/7.pdf", "/zoo/:day.pdf", "/zoo/:id.pdf"],
  ["/zoo/jane/feed:now", "/zoo/:animal/feed::now", "/zoo/:id/feed:now"],
  ["/zoo", "/zoo{/:animal}", "/zoo/:id"],
  ["/jane/doe", "/zoo/:animal", "/:id/:id"],
])("the route of %s, which matched %s, is %s", (target, template, route) => {
  expect(namesFor(SOURCE).finalName({ method: "GET", target, template }, false)).toBe(`GET ${route}`);
});

test("a request that the router never saw goes to the route that it fits, unless it was not found", () => {
  const routes = namesFor(SOURCE);
  routes.finalName({ method: "GET", target: "/zoo/ann", template: "/zoo/:animal" }, false);
  const turnedAway = { method: "GET", target: "/zoo/users", template: null };
  expect([false, true].map((isNotFound) => routes.finalName(turnedAway, isNotFound))).toEqual([
    "GET /zoo/:id",
    "(no route)",
  ]);
});

test("routes are few and hold only the job's words whatever is asked for, and one that is known keeps its name", () => {
  const word = fc.oneof(fc.constantFrom("a", "c", "v1", "users"), fc.string({ unit: "binary", minLength: 20 }));
  const target = fc.array(word, { maxLength: 12 }).map((words) => `/${words.join("/")}`);
  fc.assert(
    fc.property(fc.array(target, { minLength: 300, maxLength: 400 }), (targets) => {
      const routes = namesFor(SOURCE);
      const nameOf = (each) => routes.finalName({ method: "GET", target: each, template: null }, false);
      nameOf("/users/7/files");
      const names = new Set(targets.map(nameOf));
      expect(names.size).toBeLessThanOrEqual(MAX_ROUTES + 1);
      for (const name of names) expect(name).toMatch(/^(GET (\/(a|c|v1|users|:id|…)?)+|\(other routes\))$/);
      expect(nameOf("/users/8/files")).toBe("GET /users/:id/files");
    }),
    { seed: 1, numRuns: 10 },
  );
});

test("the literals of imported modules name routes, a scanner's misses share one row, and no name is stored", async () => {
  const folder = projectOf({
    "job.mjs": `import { createRequire } from "node:module"; import { answer } from "./answer.mjs";
      const require = createRequire(import.meta.url); ${SERVE}
      const server = await serve(answer);
      for (const path of process.env.PATHS.split(" ")) await server.ask(path);
      server.close();`,
    "answer.mjs": `const names = "models chat embed rerank moderate files batches images audio usage keys health tokenize generate";
      export const answer = ({ url }, response) =>
        response.writeHead(url.startsWith("/patients/") || names.includes(url.slice("/v1/".length)) ? 200 : 404).end();`,
  });
  const fixed = "models chat embed rerank moderate files batches images audio usage keys health tokenize generate"
    .split(" ")
    .map((name) => `/v1/${name}`);
  const misses = Array.from({ length: 300 }, (_, i) => `${fixed[i % 14]}${fixed[Math.floor(i / 14) % 14]}/wp${i}.php`);
  const paths = [...misses, ...fixed, "/patients/jane/results", "/patients/bob/results"];
  const { job, out } = await runIn(folder, ["job.mjs"], { env: { PATHS: paths.join(" ") } });
  const expected = {
    "(no route)": 300,
    ...Object.fromEntries(fixed.map((path) => [`GET ${path}`, 1])),
    "GET /patients/:id/:id": 2,
  };
  expect(routesOf(job)).toEqual(expected);
  expect(countsOf(job.sections)).toEqual(expected);
  expect(storedText(out).join()).not.toMatch(/jane|wp\d+\.php/);
});

// Each serves TEMPLATE, which is in none of the job's literals, and leaves an `http.Server` in `server`.
const express = (
  name,
) => `const express = require("${name}"), api = express.Router().get(TEMPLATE.slice(3), (request, response) => {
    if (request.params.tenant === "broken") throw new Error("no");
    response.sendStatus(request.params.tenant === "absent" ? 404 : 200); });
  const server = express().set("env", "test").use("/v1", api).listen(0, "127.0.0.1");`;
const fastify = (name) => `const app = require("${name}")(); app.get(TEMPLATE, async ({ params }, reply) => {
    if (params.tenant === "broken") throw new Error("no");
    return reply.code(params.tenant === "absent" ? 404 : 200).send(); });
  await app.ready(); const { server } = app; server.listen(0, "127.0.0.1");`;
const hono = (imports) => `${imports}
  const app = new Hono().use("*", (_, next) => next()).onError((_, c) => c.text("", 500)).get(TEMPLATE, (c) => {
    if (c.req.param("tenant") === "broken") throw new Error("no");
    return c.text("", c.req.param("tenant") === "absent" ? 404 : 200); });
  const server = serve({ fetch: app.fetch, port: 0, hostname: "127.0.0.1" });`;
const KOA = `import Koa from "koa"; import Router from "@koa/router";
  const router = new Router().get(TEMPLATE, (context) => {
    if (context.params.tenant === "broken") throw new Error("no");
    context.status = context.params.tenant === "absent" ? 404 : 200; });
  const app = new Koa().use(async (_, next) => { await new Promise(setImmediate); await next(); }).use(router.routes());
  const server = Object.assign(app, { silent: true }).listen(0, "127.0.0.1");`;

describeWith("the web frameworks", existsSync(routerModules), "a router's template names its requests:", () => {
  test.each([
    ["Express 5", express("express")],
    ["Express 4", express("express-4")],
    ["Fastify 5", fastify("fastify")],
    ["Fastify 4", fastify("fastify-4")],
    ["Hono, imported", hono('import { Hono } from "hono"; import { serve } from "@hono/node-server";')],
    ["Hono's tiny preset", hono('import { Hono } from "hono/tiny"; import { serve } from "@hono/node-server";')],
    ["Hono, required", hono('const { Hono } = require("hono"), { serve } = require("@hono/node-server");')],
    ["Koa", KOA],
  ])("%s", async (_, start) => {
    const file = join(scratchDir(), "job.mjs");
    symlinkSync(routerModules, join(dirname(file), "node_modules"));
    writeFileSync(
      file,
      `import { once } from "node:events"; import { createRequire } from "node:module";
      const require = createRequire(import.meta.url), { TEMPLATE, PATHS } = process.env;
      ${start}
      await once(server, "listening");
      for (const path of PATHS.split(" ")) console.log((await fetch("http://127.0.0.1:" + server.address().port + path)).status);
      server.close(), server.closeAllConnections();`,
    );
    const paths = ["absent", "jane", "broken", "listening"].map((tenant) => `/v1/tenants/${tenant}/boxes`);
    const env = { TEMPLATE: "/v1/tenants/:tenant/boxes", PATHS: [...paths, "/v1/jane", "/admin.php"].join(" ") };
    const { job, stdout, out } = await runIn(dirname(file), ["job.mjs"], { env });
    expect(stdout).toBe("404\n200\n500\n200\n404\n404\n");
    const expected = { "GET /v1/tenants/:id/boxes": 4, "(no route)": 2 };
    expect(routesOf(job)).toEqual(expected);
    expect(countsOf(job.sections)).toEqual(expected);
    expect(storedText(out).join()).not.toMatch(/jane|admin\.php/);
  });
});

describeOnnx("a gRPC service that is loaded from its .proto file", () => {
  test("names its calls and the runs inside them, from the first on", async () => {
    const folder = onnxProject({
      "models.proto": `syntax = "proto3"; package vision.v2; message None {} service Labeler { rpc LabelImage (None) returns (None); }`,
      "job.cjs": `${setUp()} const grpc = require("@grpc/grpc-js"); (async () => {
        const session = await ort.InferenceSession.create("tiny.onnx");
        const { Labeler } = grpc.loadPackageDefinition(require("@grpc/proto-loader").loadSync("models.proto")).vision.v2;
        const server = new grpc.Server();
        server.addService(Labeler.service, { LabelImage: (_, answer) => session.run(rows()).then(() => answer(null, {})) });
        const port = await new Promise((done) =>
          server.bindAsync("127.0.0.1:0", grpc.ServerCredentials.createInsecure(), (_, port) => done(port)));
        const client = new Labeler("ipv4:127.0.0.1:" + port, grpc.credentials.createInsecure(), { "grpc.enable_http_proxy": 0 });
        for (const _ of [1, 2]) await new Promise((done) => client.LabelImage({}, done));
        client.close(), server.forceShutdown();
      })();`,
    });
    const route = "POST /vision.v2.Labeler/LabelImage";
    const { job } = await runIn(folder);
    expect(countsOf(job.sections)).toEqual({ "load (tiny)": 1, [route]: 2, [`${route}/run (tiny)`]: 2 });
  });
});
