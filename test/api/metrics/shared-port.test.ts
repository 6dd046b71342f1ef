import { join } from "node:path";
import { expect, test } from "vitest";
import { freePort } from "../../../scripts/valkey.mjs";
import { doubleEnv } from "../../doubles/build.mjs";
import { library } from "../../probe/serving/support.js";
import { projectOf } from "../../support/job.js";
import { eventually, startLeader } from "../../support/launch.js";
import { ask, SERVER_JOB, scrape, startWatched } from "../../support/metrics.js";
import { scratchDir } from "../../support/process.js";

const CARD = doubleEnv("utilization 0 50 -5; power 0 200 -5");

const withMetrics = (port, options = {}) => `const { GpuProfiler, serveMetrics } = require(${library});
  const served = serveMetrics(new GpuProfiler({ ...${JSON.stringify(options)}, logger: { ...console, warn() {} } }), { port: ${port} });`;

test("a cluster's workers share one port, whose counters do not fall as each of them is replaced", async () => {
  const port = await freePort();
  // One at a time, so that the first is the one that serves the metrics.
  const folder = projectOf({
    "job.cjs": `const cluster = require("node:cluster");
      if (cluster.isPrimary) {
        cluster.on("exit", () => cluster.fork()).on("listening", ({ id, process: { pid } }, { port }) => {
          console.log(id, pid, port);
          if (id < 3) cluster.fork();
        }).fork();
      } else {
        ${withMetrics(port)}
        served.then(() => require("node:http").createServer((_, response) => response.end()).listen(0, "127.0.0.1"));
      }`,
  });
  const job = startLeader(process.execPath, [join(folder, "job.cjs")], CARD);
  const workerOf = async (id) => (await job.printed(new RegExp(`^${id} (\\d+) (\\d+)$`, "m"))).slice(1).map(Number);
  const url = `http://127.0.0.1:${port}/metrics`;
  const energyIn = (series) => Object.entries(series).find(([name]) => name.startsWith("gpu_energy"))?.[1] ?? 0;
  let [count, joules] = [0, 0];
  for (const [round, ended] of [2, 1, 3, 4, 5].entries()) {
    const [, served] = await workerOf(3 + round);
    const first = await eventually(() => scrape(url));
    expect(first.requests_total ?? 0).toBe(count);
    expect(energyIn(first)).toBeGreaterThanOrEqual(joules);
    for (const last = count + 12; count < last; count++) await ask(served, "/");
    const series = await eventually(async () => {
      const now = await scrape(url);
      expect(now.requests_total).toBe(count);
      expect(energyIn(now)).toBeGreaterThan(joules);
      return now;
    });
    expect(Object.entries(series).find(([name]) => name.startsWith("gpu_power"))[1]).toBe(200);
    joules = energyIn(series);
    process.kill((await workerOf(ended))[0], "SIGKILL");
  }
  expect(job.output.stderr).toBe("");
});

test("serveMetrics has the series of run --metrics", async () => {
  const port = await freePort();
  const folder = projectOf({
    "job.cjs": `${withMetrics(port, { runDir: scratchDir() })} served.then(() => import(${JSON.stringify(SERVER_JOB)}));`,
  });
  const job = await startWatched(["--metrics", "0"], [process.execPath, join(folder, "job.cjs")], CARD);
  for (const path of ["/wait?ms=30", "/fail", "/stream?ms=1"]) await job.ask(path);
  // Only run makes a section of each request.
  const namesAt = async (url) =>
    [...new Set(Object.keys(await scrape(url)).map((name) => name.replace(/^(finding_open).*/, "$1")))]
      .filter((name) => !name.startsWith("section_"))
      .sort();
  await eventually(async () => {
    const names = await namesAt(`http://127.0.0.1:${port}/metrics`);
    expect(names).toEqual(await namesAt(job.url));
    expect(names).toEqual(expect.arrayContaining(["finding_open", "requests_total", "energy_per_request_joules"]));
  });
});
