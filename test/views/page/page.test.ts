import { join } from "node:path";
import { GpuProfiler, writeReport } from "tensorglass";
import { expect, test } from "vitest";
import { generateRun } from "../../../scripts/generate-run.mjs";
import { RunModel } from "../../../src/reader/model/run-model.js";
import { pageDataOf } from "../../../src/views/page/page-data.js";
import { describeInBrowser, pictures } from "../../support/browser.js";
import { copyOfFixture, HOSTILE_NAMES } from "../../support/cli.js";
import { silent } from "../../support/logger.js";
import { scratchDir } from "../../support/process.js";

test("thinning a long run keeps its peaks", () => {
  const spike = { cardMemory: 2e10, power: 700, utilization: 1 };
  const run = generateRun(scratchDir(), { seconds: 7200, sensors: (t) => (t === 5000.2 ? spike : {}) });
  const [{ charts, lanes, rows }] = pageDataOf(new RunModel(run), []).views;
  const column = (title, part = "") =>
    rows.samples.columns[charts.find((chart) => chart.title === title).lines[0].column + part];
  expect(column("GPU memory").length).toBeLessThanOrEqual(4096);
  expect(Math.max(...column("GPU memory"))).toBe(2e10);
  expect(Math.max(...column("GPU power", " high"))).toBe(700);
  expect(Math.min(...column("GPU utilization", " low"))).toBe(1);
  expect(rows[lanes[0].rows].count.reduce((sum, count) => sum + count)).toBe(Math.floor(7200 / 0.9981));
});

describeInBrowser("the report in a browser", (openFile) => {
  const open = (runDir, options) => openFile(writeReport(runDir), options);

  test("opens with the budget and the findings, and zooms all charts together by mouse and by keyboard", async () => {
    const page = await open(copyOfFixture());
    expect(await page.locator("h2:visible").allTextContents()).toEqual([
      expect.stringMatching(/^Where the loop's [\d.]+ s went in rank \d/),
      "Findings",
      "The run",
      "Timeline",
      "Sections",
      "Ops",
      "Leaks",
      "Ranks",
      "GPUs",
      "Settings",
    ]);
    const whole = await pictures(page);
    const range = () => page.locator("#range").textContent();
    const all = await range();
    const over = page.locator(".u-over").first();
    await over.scrollIntoViewIfNeeded();
    const { x, y, width } = await over.boundingBox();
    await page.mouse.move(x + width / 8, y + 20);
    expect(await page.locator(".value").first().textContent()).toBe("75%");
    await page.mouse.down();
    await page.mouse.move(x + width / 4, y + 20, { steps: 4 });
    await page.mouse.up();
    const [, span, from] = (await range()).match(/^(\d+) ms from ([\d.]+) s$/);
    expect(span / (1000 * from)).toBeCloseTo(1, 1);
    expect((await pictures(page)).filter((picture, index) => picture === whole[index])).toEqual([]);

    await page.locator("#charts").press("0");
    expect(await range()).toBe(all);
    await page.keyboard.press("+");
    const zoomed = await range();
    await page.keyboard.press("ArrowRight");
    expect(new Set([all, zoomed, await range()]).size).toBe(3);
  });

  test("sorts a table by keyboard, with unknown figures last", async () => {
    const page = await open(copyOfFixture());
    const column = (index) =>
      page.locator(`#sections td:nth-child(${index})`).evaluateAll((cells) => cells.map((cell) => cell.dataset.value));
    const original = await column(5);
    const known = original.filter(Boolean).sort((a, b) => a - b);
    const unknown = original.filter((value) => !value);
    expect(unknown).not.toEqual([]);
    for (const expected of [[...known.toReversed(), ...unknown], [...known, ...unknown], original]) {
      await page.getByRole("button", { name: "Mean" }).press("Enter");
      expect(await column(5)).toEqual(expected);
    }
  });

  test("marks NaN and infinity, unfinished sections and estimates, in light and dark", async () => {
    const page = await open(copyOfFixture(), { colorScheme: "dark" });
    const { charts, rows } = JSON.parse(await page.locator("#data").textContent()).views[0];
    const { columns } = rows[charts.find(({ title }) => title === "loss").lines[0].rows];
    expect(columns).toMatchObject({ value: [1, null, null, 2], nonFinite: [null, 0, 1, null] });
    await page.selectOption("#view", "rank 1");
    expect(await page.locator(".marks").allTextContents()).toEqual(["marked: NaN, Infinity", "checkpoint"]);
    const style = (selector, property) =>
      page
        .locator(selector)
        .first()
        .evaluate((node, name) => getComputedStyle(node)[name], property);
    expect(
      new Set(await Promise.all(["td", "td .estimated", "td .unavailable"].map((each) => style(each, "color")))).size,
    ).toBe(3);
    const dark = await style("body", "backgroundColor");
    await page.click("#theme");
    expect([dark, await style("body", "backgroundColor")]).toEqual(["rgb(16, 19, 24)", "rgb(245, 246, 248)"]);
  });

  test("draws a flame graph for the chosen section, with frames as wide as their time and names as text", async () => {
    const frames = ["main", HOSTILE_NAMES[0], "load"].map((name, id) => ({
      id,
      name,
      file: "/job/train.js",
      line: 10 * id + 1,
      kind: "user",
    }));
    const times = [
      { path: "step/train", ms: [2, 750, 1, 250] },
      { path: "step/data", ms: [3, 1000] },
    ];
    const stacks = { type: "stacks", d: 2, frames, stacks: [1, 0, 0, 2, 1, 1, 3, 1, 2], times, lines: [] };
    const page = await open(generateRun(scratchDir(), { seconds: 5, extra: [stacks] }));
    const shares = () =>
      page.$$eval(".frame", (all) =>
        all.map((frame) => `${frame.textContent} ${Math.round((100 * frame.offsetWidth) / all[0].offsetWidth)}`),
      );
    expect(await shares()).toEqual(expect.arrayContaining(["Whole run 100", "data 50", "load train.js:21 50"]));
    await page.selectOption("#flame-section", "step/train");
    const hostile = `${HOSTILE_NAMES[0]} train.js:11`;
    expect(await shares()).toEqual(["step/train 100", "main train.js:1 100", `${hostile} 75`]);
    await page.locator(".frame").last().press("Enter");
    expect((await shares()).at(-1)).toBe(`${hostile} 100`);
    expect(await page.locator("#flame-readout").textContent()).toBe(`${hostile}: 750 ms, 75%`);
    expect(await page.locator("img").count()).toBe(0);
  });

  test("keeps hostile names as text, and explains what a machine with no GPU lacks", async () => {
    const runDir = join(scratchDir(), "run");
    const profiler = new GpuProfiler({ runDir, logger: silent, device: 63 });
    for (const name of [...HOSTILE_NAMES, "<!--<script>"])
      profiler.measure(name, () => profiler.logMetrics({ [name]: Number.NaN }));
    const { gpuError } = profiler.stop();
    const page = await open(runDir);
    const shown = [...HOSTILE_NAMES.slice(0, 2), "\\x1b[2J\\x9b31m\\x0ared", "<!--<script>"];
    expect(await page.locator("#sections td:first-child").allTextContents()).toEqual([...shown, "(remainder)"]);
    expect(await page.locator(".lane .label").first().textContent()).toBe(HOSTILE_NAMES[0]);
    expect(await page.locator("img").count()).toBe(0);
    expect(await page.locator(".why").first().textContent()).toBe(`n/a: ${gpuError}`);
  });
});
