import { existsSync, readFileSync } from "node:fs";
import { request } from "node:http";
import { connect } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { generateRun } from "../../../scripts/generate-run.mjs";
import { cursorOf, describeInBrowser, goTo, tilesOf } from "../../support/browser.js";
import { cli, cliFile, HOSTILE_NAMES, reportOf } from "../../support/cli.js";
import { projectOf } from "../../support/job.js";
import { addressOf, obedientJob, PATIENCE, pidIn, startAndKill, startCli } from "../../support/obedient-job.js";
import { scratchDir } from "../../support/process.js";

const soon = (read) => expect.poll(read, PATIENCE);
const stateOf = (page) => page.locator("#state").textContent();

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
    expect(await stateOf(page)).toBe("finished");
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

describeInBrowser("a served page tells the truth", (open) => {
  /** After its first step, of loss 0.5. */
  async function servedJob(out) {
    const { run, order, begin } = obedientJob(["--serve"], out);
    const job = begin();
    const page = await open(await addressOf(job));
    order("0.5");
    await soon(() => tilesOf(page)).toMatchObject({ Step: "1", Loss: "0.5" });
    return { run, order, job, page };
  }

  async function openByNotice(page) {
    const command = (await page.locator("#stopped code").textContent()).replace("npx tensorglass", 'exec "$0" "$1"');
    return open(await addressOf(startAndKill("sh", ["-c", command, process.execPath, cliFile])));
  }

  test("in the title of a hidden tab whose timers never fire: a new finding, and the end", async () => {
    const { order, job, page } = await servedJob();
    expect(await page.title()).toMatch(/^still running · .*job\.cjs/);
    await page.evaluate(() => Object.defineProperty(document, "hidden", { value: true }));
    await page.waitForRequest(/hidden/);
    await page.evaluate(() => Object.assign(window, { setTimeout: () => 0 }));
    order("NaN");
    await soon(() => page.title()).toMatch(/^still running · 1 finding · /);
    order("end");
    await job.done;
    await soon(() => page.title()).toMatch(/^finished · 1 finding · /);
    expect(await stateOf(page)).toBe("finished");
  });

  test("when the job ends during a drag, which still zooms", async () => {
    const { order, job, page } = await servedJob();
    const over = page.locator(".u-over").first();
    await over.hover({ position: { x: 50, y: 20 } });
    await page.mouse.down();
    await over.hover({ position: { x: 300, y: 20 } });
    order("0.25\nend");
    await job.done;
    await soon(() => stateOf(page)).toBe("finished");
    expect(await tilesOf(page)).toMatchObject({ Step: "1" });
    await page.mouse.up();
    await soon(() => tilesOf(page)).toEqual({ Step: "2", Loss: "0.25" });
    expect(await page.locator("#range").textContent()).toContain(" from ");
  });

  test("when the job ends while a finding is selected, whose text waits until it is let go", async () => {
    const { order, job, page } = await servedJob();
    order("NaN");
    await page.locator(".finding h3").waitFor();
    await page.evaluate(() => getSelection().selectAllChildren(document.querySelector(".finding h3")));
    order("0.125\nend");
    await job.done;
    await soon(() => tilesOf(page)).toEqual({ Step: "3", Loss: "0.125" });
    await soon(() => stateOf(page)).toBe("finished");
    expect(await page.evaluate(() => String(getSelection()))).toContain("Training produced NaN");
    expect(await page.locator("#findings").textContent()).toContain("The job is still running.");
    expect(await page.locator("#paused").isVisible()).toBe(true);
    await page.evaluate(() => getSelection().removeAllRanges());
    await page.locator("#paused").waitFor({ state: "hidden" });
    expect(await page.locator("#findings").textContent()).not.toContain("still running");
  });

  test("25 clicks on a heading are 25 sorts, also where an update comes between press and release", async () => {
    const { order, job, page } = await servedJob();
    const heading = page.locator("#sections th", { hasText: "Total" });
    const orders = [];
    for (let click = 0; click < 25; click++) {
      await expect.poll(() => heading.hover({ timeout: 2000 }).then(() => true), PATIENCE).toBe(true);
      await page.mouse.down();
      order("0.5");
      if (click % 4 === 0) await (await page.waitForResponse((response) => response.status() === 200)).finished();
      await page.mouse.up();
      orders.push(await heading.getAttribute("aria-sort"));
    }
    expect(orders).toEqual(orders.map((_, click) => ["descending", "ascending", null][click % 3]));
    order("end");
    await job.done;
  });

  test("after SIGKILL of the whole run, the state is unknown, and the page's command shows the rest", async () => {
    const { run, page } = await servedJob("Ann's run");
    for (const pid of [await pidIn(run, "launcher"), await pidIn(run)]) process.kill(pid, "SIGKILL");
    await soon(() => stateOf(page)).toBe("state unknown");
    expect(await page.title()).toMatch(/^state unknown · /);
    expect(await page.locator("#stopped").textContent()).toContain("lost touch");
    const again = await openByNotice(page);
    await soon(() => stateOf(again)).toBe("cut short");
  });

  test("after the end, its command serves the run again, and then the folder's next attempt", async () => {
    const { run, order, job, page } = await servedJob();
    order("end");
    await job.done;
    await page.locator("#stopped").waitFor();
    expect([await stateOf(page), await page.locator("#stopped").textContent()]).toEqual([
      "finished",
      expect.stringContaining("final figures"),
    ]);
    const again = await openByNotice(page);
    await goTo(again, "#from=0.1&to=0.2");
    await cli(["run", "--out", run, "--", "false"]);
    await soon(() => again.title()).toMatch(/^failed with exit code 1 · 1 finding · false/);
    expect(await again.locator(".facts").textContent()).toContain("attempt-2");
    expect(again.url()).not.toContain("from=");
  });

  test("a job that is stopped has one state, and so has a server that is", async () => {
    const { run, order, job, page } = await servedJob();
    const pids = [await pidIn(run), await pidIn(run, "launcher")];
    try {
      process.kill(pids[0], "SIGSTOP");
      await soon(() => stateOf(page)).toMatch(/^silent for ([7-9]|\d\d) s$/);
      expect(await page.locator("#ranks tr", { hasText: "rank 0" }).textContent()).toContain("silent for");
      expect(await page.locator("main").innerText()).not.toContain("cut short");
      process.kill(pids[1], "SIGSTOP");
      await soon(() => stateOf(page)).toBe("state unknown");
      expect(await reportOf(run)).toMatchObject({ state: "running", findings: [] });
    } finally {
      for (const pid of pids) process.kill(pid, "SIGCONT");
    }
    await soon(() => stateOf(page)).toBe("still running");
    expect(await page.locator("#stopped").isHidden()).toBe(true);
    order("end");
    await job.done;
  });

  test("the file that is written of a running job does not say that it still runs", async () => {
    const { run, order, job } = await servedJob();
    await cli(["report", run]);
    expect(await stateOf(await open(join(run, "report.html")))).toBe("not yet over when this was written");
    order("end");
    await job.done;
  });

  test("clients that never read, or never finish asking, hold up neither a page nor the end", async () => {
    const { order, job, page } = await servedJob();
    const ask = (path) => `GET ${path} HTTP/1.1\r\nHost: localhost\r\n\r\n`;
    for (const text of [ask("/").repeat(200), ask("/update?reader=slow&hidden").repeat(20), "GET / HT"]) {
      const socket = connect(new URL(page.url()).port, "127.0.0.1").on("error", () => {});
      socket.pause().write(text);
      onTestFinished(() => void socket.destroy());
    }
    order("0.25");
    await soon(() => tilesOf(page)).toMatchObject({ Step: "2" });
    order("end");
    expect((await job.done).code).toBe(0);
    await soon(() => stateOf(page)).toBe("finished");
  });

  test("a server's rate of requests stands at the top", async () => {
    const cwd = projectOf({
      "job.cjs": `const server = require("node:http").createServer((_, response) => response.end()).listen(0, "127.0.0.1");
        setInterval(() => fetch("http://127.0.0.1:" + server.address().port), 50);`,
    });
    const job = startCli(["run", "--serve", "--", process.execPath, "job.cjs"], { cwd });
    const page = await open(await addressOf(job));
    await soon(async () => Math.abs((await tilesOf(page))["Requests/s"] - 15)).toBeLessThan(8);
    job.child.kill("SIGTERM");
    await job.done;
    await soon(() => stateOf(page)).toBe("stopped by SIGTERM");
  });
});
