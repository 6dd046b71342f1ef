// How soon a step shows in `watch` and on the served page, and what a refresh costs as the run gets long.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "playwright-core";
import { generateRun } from "../generate-run.mjs";
import { findProgram } from "../steps.mjs";
import { interleave, ratios, report, timeMs } from "./harness.mjs";

const STEPS = 30;
const REFRESHES = 20;
// Longer than the longest pause between two refreshes.
const PAUSE_MS = 1100;

const startCli = (...args) => spawn("dist/cli.js", args, { stdio: ["pipe", "pipe", "pipe"] });

function whenPrinted(stream, pattern) {
  return new Promise((resolve) => {
    const look = (bytes) => {
      const found = pattern.exec(String(bytes));
      if (found) resolve(stream.off("data", look).resume() && found[0]);
    };
    stream.on("data", look);
  });
}

/** The job takes a step for each byte of its input, and never yields. */
async function delay() {
  const folder = mkdtempSync(join(tmpdir(), "tensorglass-"));
  const source = `const profiler = new (require("tensorglass").GpuProfiler)();
    for (let step = 1; profiler.measure("step", () => require("node:fs").readSync(0, Buffer.alloc(1))); step++)
      profiler.logMetrics({ loss: 1 / step }, { step });`;
  const job = startCli("run", "--out", folder, "--serve", "--", process.execPath, "-e", source);
  const address = await whenPrinted(job.stderr, /http:\S+/);
  const args = ["--disable-background-networking", "--disable-component-update"];
  const browser = await chromium.launch({ executablePath: findProgram("chromium"), args });
  const page = await browser.newPage();
  await page.goto(address);
  const piped = startCli("watch", folder);
  const terminal = spawn("script", ["-qec", `dist/cli.js watch ${folder}`, "/dev/null"], {
    env: { ...process.env, TERM: "xterm" },
  });
  const countOnPage = (step) => document.querySelector("#sections td:nth-child(2)")?.textContent === `${step}`;
  const seconds = { "watch on a terminal": [], "watch in a pipe": [], "the served page": [] };
  for (let step = 1; step <= STEPS; step++) {
    await sleep(500 + ((step * 377) % 1000));
    const shown = [
      whenPrinted(terminal.stdout, new RegExp(`rank 0 +${step} `)),
      whenPrinted(piped.stdout, new RegExp(`step ${step} `)),
      page.waitForFunction(countOnPage, step, { polling: 20 }),
    ];
    job.stdin.write("x");
    const ms = await Promise.all(shown.map((each) => timeMs(() => each)));
    for (const [index, list] of Object.values(seconds).entries()) list.push(ms[index] / 1000);
  }
  for (const [label, list] of Object.entries(seconds)) {
    report(`from a step to ${label}`, list, "s");
    report(`  the longest of ${STEPS}`, Math.max(...list), "s", { atMost: 2 });
  }
  await browser.close();
  job.stdin.end();
  await Promise.all([job, piped, terminal].map((child) => once(child, "exit")));
  rmSync(folder, { recursive: true });
}

/** Serves a run of `seconds`. The function that it gives adds a second to it, and times the page's next update. */
async function serveGrowing(folder, seconds) {
  const sensors = (t) => ({ power: 300 + 90 * Math.sin(t * t), utilization: 90 + 9 * Math.sin(t) });
  const file = join(generateRun(folder, { seconds: seconds + REFRESHES + 2, sensors, stacks: true }), "rank-0.jsonl");
  const text = readFileSync(file, "latin1");
  const startOf = (second) => text.lastIndexOf(`{"type":"sample","t":${second}.0`);
  writeFileSync(file, text.slice(0, startOf(seconds)));
  const server = startCli("report", folder, "--serve");
  server.stdout.resume();
  const address = await whenPrinted(server.stderr, /http:\S+/);
  let second = seconds;
  const refresh = async () => {
    appendFileSync(file, text.slice(startOf(second), startOf(++second)));
    await sleep(PAUSE_MS);
    let update;
    const ms = await timeMs(async () => {
      update = await (await fetch(`${address}update`)).json();
    });
    if (Math.round(update.data.seconds) !== second) throw new Error(`The update ends at ${update.data.seconds} s.`);
    return ms;
  };
  return { server, refresh };
}

async function refresh() {
  const folder = mkdtempSync(join(tmpdir(), "tensorglass-"));
  const [hour, day] = [await serveGrowing(join(folder, "hour"), 3600), await serveGrowing(join(folder, "day"), 86_400)];
  const ms = await interleave(REFRESHES, { hour: hour.refresh, day: day.refresh });
  report("a refresh after 1 hour", ms.hour, "ms");
  report("after 24 hours", ms.day, "ms");
  report("beside the first", ratios(ms.day, ms.hour), "×", { atMost: 1.5 });
  for (const { server } of [hour, day]) server.kill();
  rmSync(folder, { recursive: true });
}

export const benchmarks = { "live views: delay": { run: delay }, "live views: a refresh": { run: refresh } };
