import { statSync } from "node:fs";
import { writeReport } from "tensorglass";
import { expect, test } from "vitest";
import { generateRun } from "../../../scripts/generate-run.mjs";
import { formatClock } from "../../../src/base/units.js";
import {
  cursorOf,
  describeInBrowser,
  follow,
  goTo,
  layOutForPaper,
  pictures,
  rowOf,
  valuesOf,
} from "../../support/browser.js";
import { copyOfFixture, reportOf } from "../../support/cli.js";
import { scratchDir } from "../../support/process.js";

const GB = 2 ** 30;
// What the generator puts between two steps.
const PAUSE = 1e-4;

const pageOf = (options) => writeReport(generateRun(scratchDir(), options));

function ranksOf(count, optionsOf) {
  const folder = scratchDir();
  for (let rank = 0; rank < count; rank++) generateRun(folder, { rank, ...optionsOf(rank) });
  return folder;
}

test.each([
  [4321.5, 1, "1:12:01.5"],
  [59.96, 1, "0:01:00.0"],
  [3599.9996, 3, "1:00:00.000"],
  [90_000, 0, "25:00:00"],
  [2.5, 2, "2.50 s"],
])("%s s with %s decimals reads as %s", (seconds, decimals, text) => {
  expect(formatClock(seconds, decimals)).toBe(text);
});

describeInBrowser("digging into a report", (open) => {
  test.each([
    { seconds: 86_400, period: 1, slow: 43_211 },
    { seconds: 7200, period: 0.1, slow: 51_235 },
  ])(
    "one slow step with a spike can be read in $seconds s of steps of $period s",
    async ({ seconds, period, slow }) => {
      const start = (slow - 1) * period;
      const file = pageOf({
        seconds,
        step: (index) => ({ data: 0.02, train: (index === slow - 1 ? 2.5 : period - PAUSE) - 0.02 }),
        sensors: (t) => ({
          power: 300 + 40 * Math.sin(t * t),
          ...(t > start - 1e-3 && t < start + 2.5 && { allocated: 15 * GB }),
        }),
      });
      expect(statSync(file).size).toBeLessThan(5e6);
      const page = await open(file);
      for (const name of ["Slowest step: 2.50 s", "Peak of allocated GPU memory: 15.0 GB"]) {
        await follow(page, page.getByRole("link", { name }));
        expect(await cursorOf(page)).toContain(
          `step ${slow.toLocaleString("en")} · step: 2.50 s; peak allocated 15.0 GB`,
        );
      }
      // The spike is as wide as it was, to one sample, however far from it the merged samples reached.
      for (const offset of [-60, -20, -9, -0.3, 0.3, 2.3, 2.8, 9, 20, 60]) {
        await goTo(page, `#at=${start + offset}`);
        expect((await valuesOf(page, "GPU memory")).at(-1), `${offset}`).toBe(
          offset > 0 && offset < 2.5 ? "15.0 GB" : "8.00 GB",
        );
      }
      await goTo(page, `#at=${start / 2}`);
      expect(await cursorOf(page)).toMatch(/steps [\d,]+ to [\d,]+ · step: \d+ merged, mean/);
      await follow(page, page.getByRole("link", { name: "The end" }));
      await page.locator("#charts").press(",");
      expect(await cursorOf(page)).toMatch(/· step [\d,]+ · step: [\d.]+ m?s;/);
    },
  );

  test("a zoomed URL, opened afresh, gives the same view", async () => {
    const page = await open(writeReport(ranksOf(3, (rank) => ({ sensors: (t) => ({ power: 100 * rank + t }) }))));
    await page.selectOption("#view", "rank 2");
    await page.getByLabel("Log scale").check();
    await page.getByLabel("Metrics by step").check();
    for (const key of ["+", "+", "ArrowRight", ".", "."]) await page.locator("#charts").press(key);
    const fresh = await open(page.url());
    const stateOf = async (each) => [
      await pictures(each),
      await each.locator("#timeline").innerText(),
      await each.inputValue("#view"),
    ];
    expect(await stateOf(fresh)).toEqual(await stateOf(page));
    expect(await fresh.locator("#range").textContent()).toBe("15.0 s from 26.3 s");
    expect(await cursorOf(fresh)).toMatch(/^27\.4 s · step 28 /);
    expect(await valuesOf(fresh, "GPU power")).toEqual(["227 W"]);
    await goTo(fresh, "#from=9&to=x&view=none&at=%&show=%22]");
    expect(await fresh.locator("#range").textContent()).toBe("all 60.0 s");
  });

  test("shows no value where a series has none, and marks a stretch of NaN to its end", async () => {
    const metricsAt = (index) => ({
      ...(index >= 3000 && index < 4000 && { loss: "NaN" }),
      ...(index < 100 && { early: 7 }),
    });
    const page = await open(pageOf({ seconds: 5000, step: (index) => ({ metrics: metricsAt(index) }) }));
    expect(await page.locator(".where").textContent()).toBe("At 0:49:55.3, step 3,001. Show");
    await follow(page, page.getByRole("link", { name: "Show" }));
    expect(await cursorOf(page)).toMatch(/^0:49:55\.\d+ · step 3,001/);
    expect([await valuesOf(page, "loss"), await valuesOf(page, "early")]).toEqual([["NaN"], [""]]);
    await goTo(page, "#at=50");
    expect(await valuesOf(page, "early")).toEqual([expect.stringMatching(/^(mean )?7$/)]);
    const marked = await rowOf(page, "loss").evaluate((row) => {
      const [{ offsetLeft, offsetWidth }, canvas] = [row.querySelector(".u-over"), row.querySelector("canvas")];
      const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
      const isRed = (x, y) => data[4 * (y * canvas.width + x)] > data[4 * (y * canvas.width + x) + 1] + 50;
      return [0.58, 0.62, 0.71, 0.79, 0.82].map((share) =>
        [40, 45, 50].some((y) => isRed(Math.round(offsetLeft + share * offsetWidth), y)),
      );
    });
    expect(marked).toEqual([false, true, true, true, false]);
  });

  test("charts the rank, section and metric that a finding names, past the caps, and says what it leaves out", async () => {
    const many = Object.fromEntries(Array.from({ length: 40 }, (_, index) => [`m${index}`, 1]));
    const run = ranksOf(12, (rank) => ({
      step: (index) => ({
        train: rank === 10 ? 1.5 : 1,
        metrics: { ...many, last: rank === 11 && index > 20 ? "NaN" : 1 },
      }),
    }));
    const { findings } = await reportOf(run);
    expect(findings.map(({ where }) => where)).toMatchObject([
      { process: "rank 11", metric: "last", firstStep: 22, lastStep: 22 },
      { process: "rank 10", section: "step/train", firstStep: 1, lastStep: 39 },
    ]);
    const page = await open(writeReport(run));
    await page.getByRole("link", { name: "Show" }).first().click();
    await expect.poll(() => valuesOf(page, "last")).toEqual(["NaN"]);
    expect(await page.inputValue("#view")).toBe("rank 11");
    expect(await page.locator("#left-out").textContent()).toMatch(
      /^Not charted: 1 rank \(rank 9\)\. Not charted: 36 metrics \(m4, /,
    );
    await goTo(page, "#view=all+ranks&at=30");
    expect(await valuesOf(page, "Time of train")).toEqual([...Array(9).fill("1.00 s"), "1.50 s", "1.00 s"]);
    const colours = await rowOf(page, "GPU power")
      .locator(".swatch")
      .evaluateAll((all) => all.map(({ style }) => style.background));
    expect(new Set(colours.slice(0, 10)).size).toBe(10);
    expect(await page.locator("#gpus tr:last-child td.text").allTextContents()).toEqual([
      "Generated GPU (GPU-11)",
      "11",
      "generated",
    ]);
  });

  test("sorts all the rows of a table that it does not show whole, with their full paths", async () => {
    const extra = Array.from({ length: 900 }, (_, index) => [
      { type: "path", id: 3 + index, parent: 0, name: `part ${index}` },
      { type: "section", t: 1, d: ((index * 7) % 900) + 100, path: 3 + index, v: [1, 1], q: "mmm" },
    ]).flat();
    const page = await open(pageOf({ seconds: 3, extra }));
    const names = () => page.locator("#sections tbody tr:visible td:first-child").allTextContents();
    const original = await names();
    expect(original).toHaveLength(500);
    await page.locator("#sections").getByRole("button", { name: "Total" }).click();
    const longest = Array.from({ length: 900 }, (_, index) => index).sort((a, b) => ((b * 7) % 900) - ((a * 7) % 900));
    expect((await names()).filter((name) => name !== "(remainder)").slice(0, 99)).toEqual(
      longest.slice(0, 99).map((index) => `step/part ${index}`),
    );
    await page.locator("#sections").getByRole("button", { name: "Total" }).click({ clickCount: 2 });
    expect(await names()).toEqual(original);
    expect(await page.locator("#left-out").textContent()).toContain("Not charted: 871 sections");
  });

  test("says which tiles are peaks, and does not call a rank that failed finished", async () => {
    const failure = { type: "failure", code: 3, message: null, site: null, place: { path: null, relation: "in" } };
    const page = await open(writeReport(ranksOf(2, (rank) => ({ seconds: 3, extra: rank === 1 ? [failure] : [] }))));
    expect(await page.locator("#ranks td:nth-child(4)").allTextContents()).toEqual([
      "finished",
      "failed with exit code 3",
    ]);
    expect(await page.locator("dd").allTextContents()).toEqual(
      expect.arrayContaining(["104% mean", "3.10 GB peak", "11.0 GB peak"]),
    );
  });

  test("works at 390 px by touch", async () => {
    const page = await open(pageOf({}), { viewport: { width: 390, height: 800 }, hasTouch: true, isMobile: true });
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(390);
    const over = page.locator(".u-over").first();
    await over.tap();
    expect(await cursorOf(page)).toMatch(/^(29|30)\.\d s · step 3[01] · step: 998 ms/);
    const { x, y, width } = await over.boundingBox();
    expect(width).toBeGreaterThan(250);
    const session = await page.context().newCDPSession(page);
    const touch = (type, ...shares) =>
      session.send("Input.dispatchTouchEvent", {
        type,
        touchPoints: shares.map((share) => ({ x: x + share * width, y: y + 20 })),
      });
    await touch("touchStart", 0.25);
    for (const share of [0.4, 0.6, 0.75]) await touch("touchMove", share);
    await touch("touchEnd");
    await expect.poll(() => page.locator("#range").textContent()).toMatch(/^(29|30)\.\d s from 1[45]\.\d s$/);
  });

  test("on paper, cuts no chart and no column", async () => {
    const wide = {
      names: ["step", "data", "a_long_name_".repeat(15)],
      extra: [{ type: "config", found: false, values: { note: "x".repeat(900) } }],
    };
    for (const file of [writeReport(copyOfFixture()), pageOf(wide)]) {
      const page = await open(file, { viewport: { width: 1400, height: 900 } });
      await layOutForPaper(page);
      const cut = await page.$$eval("canvas, th, td", (all) =>
        all
          .filter((node) => {
            const [own, holder] = [node, node.closest(".plot, .scroll")].map((each) => each.getBoundingClientRect());
            return own.right > Math.min(718, holder.right) + 1 || own.bottom > holder.bottom + 1;
          })
          .map((node) => node.outerHTML),
      );
      expect(cut).toEqual([]);
      expect(await page.locator("canvas").count()).toBeGreaterThan(5);
    }
  });
});
