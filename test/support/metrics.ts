// Jobs under `run --metrics`, and the real consumers of what they serve and send.

import { once } from "node:events";
import { existsSync, writeFileSync } from "node:fs";
import { Agent, createServer, get } from "node:http";
import { join } from "node:path";
import { buffer, text } from "node:stream/consumers";
import { expect, onTestFinished } from "vitest";
import { findProgram, root, toolsDir } from "../../scripts/steps.mjs";
import { freePort } from "../../scripts/valkey.mjs";
import { cliFile } from "./cli.js";
import { eventually, startLeader } from "./launch.js";
import { runProgram, scratchDir } from "./process.js";

export const SERVER_JOB = join(root, "scripts/bench/server-job.mjs");
export const otlpPython = [join(toolsDir, "otlp/bin/python")].find(existsSync);

/** Resolves to the answer's text. Each request has a connection of its own, so that a cluster shares them out. */
export const ask = (port, path) =>
  new Promise((resolve, reject) => {
    get({ host: "127.0.0.1", port, path, agent: new Agent() }, (answer) => resolve(text(answer))).on("error", reject);
  });

/** `command` prints the port that it serves on, or any other number once it is ready. */
export async function startWatched(flags, command, env) {
  const out = scratchDir();
  const job = startLeader(process.execPath, [cliFile, "run", "--out", out, ...flags, "--", ...command], env);
  const [port] = await job.printed(/\d+(?=\n)/);
  return { ...job, out, port, url: /http:\S+\/metrics/.exec(job.output.stderr)?.[0], ask: (path) => ask(port, path) };
}

/** By name and labels, without the prefix. */
export async function scrape(url) {
  const lines = (await (await fetch(url)).text()).matchAll(/^tensorglass_(.*) (\S+)$/gm);
  return Object.fromEntries([...lines].map(([, series, value]) => [series, Number(value)]));
}

export async function expectNoComplaint(url) {
  const input = await (await fetch(url)).text();
  expect(await runProgram(findProgram("promtool"), ["check", "metrics"], { input })).toMatchObject({
    code: 0,
    stderr: "",
  });
}

/** Gives a function that resolves to the values of a query. */
export async function startPrometheus(url) {
  const [folder, port] = [scratchDir(), await freePort()];
  const job = { job_name: "job", scrape_interval: "1s", static_configs: [{ targets: [new URL(url).host] }] };
  writeFileSync(join(folder, "config.yml"), JSON.stringify({ scrape_configs: [job] }));
  startLeader(findProgram("prometheus"), [
    `--config.file=${folder}/config.yml`,
    `--storage.tsdb.path=${folder}/data`,
    `--web.listen-address=127.0.0.1:${port}`,
  ]);
  const query = async (expression) => {
    const answer = await fetch(`http://127.0.0.1:${port}/api/v1/query?query=${encodeURIComponent(expression)}`);
    return (await answer.json()).data.result.map(({ value }) => Number(value[1]));
  };
  await eventually(async () => expect(await query("up")).toEqual([1]));
  return query;
}

const DECODE = `import sys
from google.protobuf.json_format import MessageToJson
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
print(MessageToJson(ExportMetricsServiceRequest.FromString(sys.stdin.buffer.read())))`;

const plainOf = (attributes = []) =>
  Object.fromEntries(
    attributes.map(({ key, value }) => [key, value.intValue ? Number(value.intValue) : value.stringValue]),
  );

/** It takes exports while `mode` is "takes". It may also be "hangs" or "refuses". */
export async function startCollector() {
  const collector = { mode: "takes", exports: [], attempts: 0 };
  const server = createServer(async (request, response) => {
    const { mode } = collector;
    collector.attempts++;
    if (mode === "refuses") return request.socket.resetAndDestroy();
    const body = await buffer(request).catch(() => null);
    if (mode === "hangs" || !body) return;
    collector.exports.push({ url: request.url, headers: request.headers, body });
    response.end();
  }).listen(0, "127.0.0.1");
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, "listening");

  /** The latest export, as OpenTelemetry's own definitions decode it. */
  const decode = async () => {
    const { stdout } = await runProgram(otlpPython, ["-c", DECODE], { input: collector.exports.at(-1).body });
    const [{ resource, scopeMetrics }] = JSON.parse(stdout).resourceMetrics;
    const metrics = scopeMetrics[0].metrics.map(({ name, unit, description: _, ...data }) => {
      const [[type, { dataPoints, ...rest }]] = Object.entries(data);
      const points = dataPoints.map((point) => ({ ...point, attributes: plainOf(point.attributes) }));
      return [name, { unit, type, ...rest, points }];
    });
    return { resource: plainOf(resource.attributes), metrics: Object.fromEntries(metrics) };
  };
  return Object.assign(collector, { url: `http://127.0.0.1:${server.address().port}`, decode });
}
