import { appendFileSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { generateRun } from "../../../scripts/generate-run.mjs";
import { findProgram } from "../../../scripts/steps.mjs";
import { cursorOf, describeInBrowser, goTo } from "../../support/browser.js";
import { cli, cliFile, HOSTILE_NAMES } from "../../support/cli.js";
import { projectOf } from "../../support/job.js";
import { scratchDir, start } from "../../support/process.js";
import { describeWith } from "../../support/tools.js";

const PATIENCE = { timeout: 30_000 };

function startAndKill(command, args, options) {
  const started = start(command, args, options);
  onTestFinished(() => started.child.kill("SIGKILL"));
  return started;
}

const startCli = (args, options) => startAndKill(process.execPath, [cliFile, ...args], options);
const addressOf = ({ output }) => vi.waitUntil(() => /http:\S+/.exec(output.stderr)?.[0], PATIENCE);

/** A job that takes one step for each line of its file `orders`, whose text is the loss, and that never yields. */
function obedientJob(flags = []) {
  const source = `
    const { GpuProfiler } = require(${JSON.stringify(join(cliFile, "../index.cjs"))});
    const names = ${JSON.stringify(HOSTILE_NAMES)};
    const profiler = new GpuProfiler({ config: { [names[0]]: names[2] } });
    for (let step = 0; ; ) {
      const order = profiler.measure(names.join(" "), () => {
        for (;;) {
          const order = require("node:fs").readFileSync("orders", "utf8").split("\\n").slice(0, -1)[step];
          if (order) return order;
          Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
        }
      });
      if (order === "end") break;
      profiler.logMetrics({ loss: Number(order), [names[2]]: 1 }, { step: ++step });
    }`;
  const cwd = projectOf({ "job.cjs": source, orders: "" });
  const order = (text) => appendFileSync(join(cwd, "orders"), `${text}\n`);
  const begin = () =>
    startCli(["run", "--out", "run", ...flags, "--", process.execPath, "job.cjs", HOSTILE_NAMES[2]], { cwd });
  return { run: join(cwd, "run"), order, begin };
}

test("watch in a pipe waits for a run, prints its steps and findings as plain lines, and ends with its report", async () => {
  const { run, order, begin } = obedientJob();
  const watch = startCli(["watch", run]);
  await vi.waitFor(() => expect(watch.output.stderr).toContain("Waiting"), PATIENCE);
  const job = begin();
  order("0.25");
  await vi.waitFor(
    () => expect(watch.output.stdout).toMatch(/rank 0: step 1 \| loss 0\.25 .* host \d.* in <\/script>.*\\x1b\[2J/),
    PATIENCE,
  );
  order("NaN");
  await vi.waitFor(() => expect(watch.output.stdout).toMatch(/finding: Training produced NaN.*step 2\.\n/), PATIENCE);
  order("end");
  const [{ code, stdout }] = await Promise.all([watch.done, job.done]);
  expect(code).toBe(0);
  expect(stdout.match(/finding:/g)).toHaveLength(1);
  expect(stdout).toContain(": finished\n");
  expect(stdout).not.toMatch(/(?!\n)\p{Cc}/u);
});

test("watch follows the latest attempt, and calls a job that is stopped silent until it goes on", async () => {
  const { run, order, begin } = obedientJob();
  generateRun(run, { seconds: 1 });
  const job = begin();
  order("0.25");
  const header = () => JSON.parse(readFileSync(join(run, "attempt-2/rank-0.jsonl"), "utf8").split("\n")[0]);
  const { pid } = await vi.waitFor(header, PATIENCE);
  const watch = startCli(["watch", run]);
  const lastLine = () => watch.output.stdout.trim().split("\n").at(-1);
  await vi.waitFor(() => expect(lastLine()).toMatch(/step 1 \| loss 0\.25 \| CPU/), PATIENCE);
  process.kill(pid, "SIGSTOP");
  try {
    await vi.waitFor(() => expect(lastLine()).toMatch(/loss 0\.25 \| host .* silent for [67] s/), PATIENCE);
  } finally {
    process.kill(pid, "SIGCONT");
  }
  order("0.125");
  await vi.waitFor(() => expect(lastLine()).toMatch(/step 2 \| loss 0\.125 \| steps/), PATIENCE);
  order("end");
  await Promise.all([job.done, watch.done]);
});

test("watch shows a worker's open section until the worker is terminated", async () => {
  const cwd = projectOf({
    "job.cjs": `const worker = new (require("node:worker_threads").Worker)("./worker.cjs");
      new (require(${JSON.stringify(join(cliFile, "../index.cjs"))}).GpuProfiler)().section("waiting");
      const timer = setInterval(() => {
        if (require("node:fs").existsSync("terminate")) worker.terminate();
        if (require("node:fs").existsSync("end")) clearInterval(timer);
      }, 20);`,
    "worker.cjs": `new (require(${JSON.stringify(join(cliFile, "../index.cjs"))}).GpuProfiler)().section("stuck");
      setInterval(() => {}, 1000);`,
  });
  const job = startCli(["run", "--out", "run", "--no-stacks", "--", process.execPath, "job.cjs"], { cwd });
  const watch = startCli(["watch", join(cwd, "run")]);
  const lastLine = () => watch.output.stdout.trim().split("\n").at(-1);
  await vi.waitFor(() => expect(lastLine()).toMatch(/stuck for \d/), PATIENCE);
  writeFileSync(join(cwd, "terminate"), "");
  await vi.waitFor(() => expect(lastLine()).toMatch(/in waiting for [\d.]+ s$/), PATIENCE);
  writeFileSync(join(cwd, "end"), "");
  await Promise.all([job.done, watch.done]);
});

test("watch of a run that is over prints its report at once", async () => {
  const { code, stdout } = await cli(["watch", generateRun(scratchDir())]);
  expect([code, stdout.split("\n")[0]]).toEqual([0, "train: finished"]);
});

describeWith("script", findProgram("script"), "watch on a terminal", () => {
  const watchIn = (columns, rows, run) =>
    startAndKill(
      "script",
      [
        "-qec",
        `stty cols ${columns} rows ${rows}; echo $$; exec "${process.execPath}" "${cliFile}" watch "${run}"`,
        "/dev/null",
      ],
      {
        env: { TERM: "xterm", NO_COLOR: "1" },
      },
    );
  const screenOf = ({ output }) =>
    output.stdout.split("\x1b[J").at(-2)?.split("\x1b[H").at(-1).split("\x1b[K\r\n") ?? [];

  test("redraws a screen that fits, keeps names as text, and gives the terminal back when it is stopped", async () => {
    const { run, order, begin } = obedientJob();
    const job = begin();
    order("0.5");
    const watch = watchIn(60, 12, run);
    await vi.waitFor(
      () => expect(screenOf(watch).join("\n")).toMatch(/rank 0 +1 +0\.5 [\s\S]*\nIn <\/script>/),
      PATIENCE,
    );
    const screen = screenOf(watch);
    expect(screen.join("")).not.toMatch(/\p{Cc}/u);
    expect([screen.length <= 12, screen.filter(({ length }) => length >= 60)]).toEqual([true, []]);
    process.kill(Number.parseInt(watch.output.stdout, 10), "SIGINT");
    expect((await watch.done).stdout.endsWith("\x1b[?25h\x1b[?1049l")).toBe(true);
    order("end");
    await job.done;
  });

  test("shows each rank and each GPU, and the pace", async () => {
    const run = scratchDir();
    for (const rank of [0, 1]) {
      const header = { host: "another", startUnixSeconds: Date.now() / 1000 - 30 };
      generateRun(run, {
        rank,
        seconds: 30,
        header,
        step: () => ({ data: 0.1, train: 0.3999 }),
        sensors: () => ({ power: 200 + rank }),
      });
      const file = join(run, `rank-${rank}.jsonl`);
      writeFileSync(file, readFileSync(file, "utf8").replace(/.*"end".*\n/, ""));
    }
    const watch = watchIn(100, 30, run);
    const expected =
      /rank 0.* 60 +0\.2582 +2(\.00)? .*\nrank 1.*[\s\S]*GPU 0.* 11\.0 GB \/ 24\.0 GB +8\.00 GB +200 W +61 °C\nGPU 1.* 201 W/;
    await vi.waitFor(() => expect(screenOf(watch).join("\n")).toMatch(expected), PATIENCE);
    process.kill(Number.parseInt(watch.output.stdout, 10), "SIGTERM");
  });
});

test("the server listens on loopback, checks the Host header, and has only the routes of its page", async () => {
  const run = generateRun(scratchDir());
  const { hostname, port } = new URL(await addressOf(startCli(["report", run, "--serve"])));
  const statusOf = (path, host = `localhost:${port}`, method = "GET") =>
    new Promise((resolve, reject) => {
      request({ hostname, port, path, method, headers: { host } }, (response) => resolve(response.resume().statusCode))
        .on("error", reject)
        .end();
    });
  const listening = readFileSync("/proc/net/tcp", "utf8").match(
    new RegExp(`\\w{8}(?=:${Number(port).toString(16).padStart(4, "0")} 0+:0+ 0A)`, "gi"),
  );
  expect(listening).toEqual(["0100007F"]);
  expect(await Promise.all(["/", "/update", "/detail?view=rank+0&from=1&to=2"].map((path) => statusOf(path)))).toEqual([
    200, 200, 200,
  ]);
  expect(
    await Promise.all(
      ["/rank-0.jsonl", "/../x", "//", "/detail?view=x&from=1&to=2", "/detail"].map((path) => statusOf(path)),
    ),
  ).toEqual([404, 404, 404, 400, 400]);
  expect(
    await Promise.all(["example.test", "localhost.example.test", "127.0.0.1:9"].map((host) => statusOf("/", host))),
  ).toEqual([403, 403, 200]);
  expect(await statusOf("/", undefined, "POST")).toBe(405);

  const cwd = scratchDir();
  const taken = await cli(["run", "--serve", port, "--", "touch", "ran"], { cwd });
  expect([taken.code, existsSync(join(cwd, "ran")), existsSync(join(cwd, "runs"))]).toEqual([2, false, false]);
  expect(taken.stderr).toMatch(/cannot be served on port \d+.*Give another/);
});

describeInBrowser("the served page", (open) => {
  test("follows a job by itself, keeps the zoom and the order of a table, keeps names as text, and shows the end", async () => {
    const { order, begin } = obedientJob(["--serve"]);
    const job = begin();
    const page = await open(await addressOf(job));
    const textOf = (selector) => () => page.locator(selector).allTextContents();
    order("0.5");
    await expect
      .poll(textOf("#settings td"), PATIENCE)
      .toEqual(expect.arrayContaining([HOSTILE_NAMES[0], "\\x1b[2J\\x9b31m\\x0ared"]));
    await expect.poll(textOf(".title"), PATIENCE).toContain("loss");
    await page.locator("#charts").press("+");
    await page.locator("#sections").getByRole("button", { name: "Total" }).click();
    const zoomed = await page.locator("#range").textContent();
    order("NaN");
    await expect.poll(textOf(".where"), PATIENCE).toEqual([expect.stringContaining("step 2.")]);
    order("end");
    expect((await job.done).code).toBe(0);
    await page.locator("#stopped").waitFor();
    expect(await page.locator(".facts .badge").textContent()).toBe("finished");
    expect(await page.locator("#range").textContent()).toBe(zoomed);
    expect(await page.locator("th[aria-sort=descending]").allTextContents()).toEqual(["Total"]);
    expect(await page.locator("img").count()).toBe(0);
  });

  test("fetches every section of a zoomed range", async () => {
    const run = generateRun(scratchDir(), {
      seconds: 20_000,
      step: (index) => ({ data: 0.1, train: index === 7000 ? 0.8 : 0.8999 }),
    });
    const page = await open(await addressOf(startCli(["report", run, "--serve"])));
    await goTo(page, "#at=7000.5");
    expect(await cursorOf(page)).toContain("merged");
    await goTo(page, "#from=6900&to=7100&at=7000.5");
    await expect.poll(() => cursorOf(page), PATIENCE).toMatch(/^1:56:40\.5 · step 7,001 · step: 900 ms/);
  });
});
