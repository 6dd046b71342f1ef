// What a server's watcher costs, how far the gate can be trusted, and what is left of a month.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { Agent, get } from "node:http";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { generateServerRun, logNormal, seededRandom } from "../generate-server-run.mjs";
import { interleave, report, slowdowns, timeMs } from "./harness.mjs";

const DAY = 86_400;
const scratch = () => mkdtempSync(join(tmpdir(), "tensorglass-"));
const statOf = (pid) =>
  readFileSync(`/proc/${pid}/stat`, "utf8")
    .replace(/^.*\) /s, "")
    .split(" ");
const residentMbOf = (pid) => (Number(statOf(pid)[21]) * 4096) / 2 ** 20;
const cpuSecondsOf = (pid) =>
  readdirSync(`/proc/${pid}/task`).reduce(
    (sum, thread) => sum + Number(readFileSync(`/proc/${pid}/task/${thread}/schedstat`, "utf8").split(" ")[0]) / 1e9,
    0,
  );

async function startServer(out, workers, flags = []) {
  const args = ["run", "--out", out, ...flags, "--", process.execPath, "scripts/bench/server-job.mjs", `${workers}`];
  const child = spawn("dist/cli.js", args, { stdio: ["ignore", "pipe", "pipe"] });
  let printed = "";
  child.stderr.on("data", (bytes) => {
    printed += bytes;
  });
  const port = Number(String((await once(child.stdout, "data"))[0]));
  const agent = new Agent({ keepAlive: true, scheduling: "fifo" });
  const ask = (path) =>
    new Promise((resolve, reject) => {
      get({ host: "127.0.0.1", port, path, agent }, (answer) => answer.resume().on("end", resolve)).on("error", reject);
    });
  return {
    ask,
    watcher: Number(readFileSync(`/proc/${child.pid}/task/${child.pid}/children`, "utf8")),
    metricsUrl: /http:\S+/.exec(printed)?.[0],
    async stop() {
      agent.destroy();
      child.kill("SIGTERM");
      await once(child, "close");
    },
  };
}

/** At 1,000 requests a second, on three routes of four workers. */
async function watcherUnderLoad(flags, seconds) {
  const out = scratch();
  const server = await startServer(out, 4, flags);
  const [paths, start, marks] = [["/wait?ms=5", "/stream?ms=1", "/"], performance.now(), []];
  for (let sent = 0; marks.length <= seconds; await sleep(10)) {
    const ms = performance.now() - start;
    for (; sent < ms; sent++) void server.ask(paths[sent % 3]).catch(() => {});
    if (ms < 1000 * marks.length) continue;
    marks.push({ cpu: cpuSecondsOf(server.watcher), mb: residentMbOf(server.watcher) });
    if (server.metricsUrl) void fetch(server.metricsUrl).then((answer) => answer.text());
  }
  await server.stop();
  rmSync(out, { recursive: true });
  const at = (share) => Math.floor(share * seconds);
  const leastMb = (from, to) => Math.min(...marks.slice(at(from), at(to)).map(({ mb }) => mb));
  const percent = (100 * (marks[seconds].cpu - marks[at(0.25)].cpu)) / (seconds - at(0.25));
  return { percent, early: leastMb(0.5, 0.75), late: leastMb(0.75, 1) };
}

async function watcherCost() {
  const seconds = Number(process.env.SERVER_SECONDS ?? 360);
  report("the watcher without --metrics", (await watcherUnderLoad([], 40)).percent, "% of a core");
  const { percent, early, late } = await watcherUnderLoad(["--metrics", "0"], seconds);
  report("with --metrics, scraped every second", percent, "% of a core", { atMost: 3 });
  report("its memory in the third quarter of the run", early, "MB");
  report("in the last quarter", late, "MB", { atMost: Math.round(1.1 * early) });
}

async function jobCost() {
  const outs = [scratch(), scratch()];
  const servers = [await startServer(outs[0], 0), await startServer(outs[1], 0, ["--metrics", "0"])];
  const turn = (server) => () =>
    timeMs(async () => {
      for (let count = 0; count < 2000; count++) await server.ask("/");
    });
  const { plain, counting } = await interleave(40, { plain: turn(servers[0]), counting: turn(servers[1]) });
  report(
    "an empty request under run",
    plain.map((ms) => ms / 2),
    "µs",
  );
  report(
    "--metrics adds",
    counting.map((ms, round) => (ms - plain[round]) / 2),
    "µs",
  );
  report("which is", slowdowns(counting, plain), "%");
  for (const server of servers) await server.stop();
  for (const out of outs) rmSync(out, { recursive: true });
}

async function hangingCollector() {
  const collector = createServer((socket) => socket.on("error", () => {}).unref()).listen(0, "127.0.0.1");
  await once(collector, "listening");
  const folder = scratch();
  const run = (flags) => () =>
    timeMs(() =>
      once(spawn("dist/cli.js", ["run", "--out", folder, ...flags, "--", "true"], { stdio: "ignore" }), "close"),
    );
  const url = `http://127.0.0.1:${collector.address().port}`;
  const { plain, sending } = await interleave(5, { plain: run([]), sending: run(["--otlp", url]) });
  report(
    "a run takes longer by",
    sending.map((ms, round) => (ms - plain[round]) / 1000),
    "s",
    { atMost: 2 },
  );
  collector.close();
  rmSync(folder, { recursive: true });
}

/** Three routes: one computes, one waits, and one does nothing. Only the first is made slower. */
async function gate() {
  const folder = scratch();
  const record = async (name, ms) => {
    const server = await startServer(join(folder, name), 0);
    for (let count = 0; count < 300; count++)
      for (const path of [`/work?ms=${ms}`, "/wait?ms=5", "/"]) await server.ask(path);
    await server.stop();
    return join(folder, name);
  };
  const fails = (a, b) => spawnSync("dist/cli.js", ["compare", a, b, "--threshold", "10"], { encoding: "utf8" });
  let [falseAlarms, caught] = [0, 0];
  for (let round = 0; round < 20; round++) {
    const [a, b, slower] = [await record(`a${round}`, 4), await record(`b${round}`, 4), await record(`c${round}`, 5)];
    const same = fails(a, b);
    if (same.status !== 0) console.log(`    ${same.stderr.trim()}`);
    falseAlarms += Number(same.status !== 0);
    caught += Number(/of GET \/work/.test(fails(a, slower).stderr));
  }
  report("the same code twice fails, of 20", falseAlarms, "", { atMost: 1 });
  report("a route that is 25% slower fails, of 20", caught, "", { atLeast: 19 });
  rmSync(folder, { recursive: true });
}

/** Five routes. In ten minutes of the 24th day, the busiest is 15 times slower. */
async function month() {
  const [folder, bad, vary] = [process.env.KEEP_RUN ?? scratch(), 23.4 * DAY, logNormal(seededRandom(1), 0.5)];
  const route = (rate, usual, factor = 1) => ({
    rate: () => rate,
    seconds: (t) => usual * vary() * (t > bad && t < bad + 600 ? factor : 1),
  });
  const routes = {
    "POST /embed": route(60, 0.02, 15),
    "POST /rerank": route(25, 0.05),
    "GET /models": route(10, 0.002),
    "GET /health": route(4, 0.0002),
    "POST /chat": route(1, 0.3),
  };
  generateServerRun(folder, { seconds: 30 * DAY, routes });
  report("its file", statSync(join(folder, "rank-0.jsonl")).size / 2 ** 20, "MB", { atMost: 512 });
  report("tensorglass report", (await timeMs(() => spawnSync("dist/cli.js", ["report", folder]))) / 1000, "s");
  const page = readFileSync(join(folder, "report.html"), "utf8");
  const { at } = JSON.parse(/\{"label":"Slowest requests[^}]*\}/.exec(page)[0]);
  report("its page", page.length / 2 ** 20, "MB");
  report('"Slowest requests" is off the bad time by', Math.max(0, bad - at, at - bad - 600) / 60, "min", {
    atMost: 20,
  });
  if (!process.env.KEEP_RUN) rmSync(folder, { recursive: true });
}

export const benchmarks = {
  "server: the watcher at 1,000 requests a second": { run: watcherCost },
  "server: what --metrics costs a request": { run: jobCost },
  "server: a collector that hangs": { run: hangingCollector },
  "server: the gate at 10%": { run: gate },
  "server: 30 days at 100 requests a second": { run: month },
};
