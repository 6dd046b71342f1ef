// The cursor, the flame graph and the URL, on runs whose every figure is planted.
import { writeReport } from "tensorglass";
import { expect, test } from "vitest";
import { generateRun } from "../../../scripts/generate-run.mjs";
import { cursorOf, describeInBrowser, goTo, layOutForPaper, rowOf } from "../../support/browser.js";
import { reportOf } from "../../support/cli.js";
import { isInView } from "../../support/page-layout.js";
import { scratchDir } from "../../support/process.js";

/** Of each step's 0.5 s, `name` has 80%. It begins at line 10, and its time is at line 14. 200 small functions share the rest. */
function slowFunction(name, path = "step/train") {
  const small = Array.from({ length: 200 }, (_, index) => index + 2);
  const frameOf = (id, named, line) => ({ id, name: named, file: "/job/train.js", line, kind: "user" });
  const frames = [frameOf(0, "main", 1), frameOf(1, name, 10), ...small.map((id) => frameOf(id, `f${id}`, 100 + id))];
  const stacks = [1, 0, 0, 2, 1, 1, ...small.flatMap((id) => [id + 1, 1, id])];
  const times = [{ path, ms: [2, 1600, ...small.flatMap((id) => [id + 1, 2])] }];
  return Array.from({ length: 10 }, (_, piece) => ({
    ...{ type: "stacks", t: 2 * piece + 2, d: 2, times, lines: [1, 14, 1600] },
    ...(piece === 0 ? { frames, stacks } : { frames: [], stacks: [] }),
  }));
}

function twoRanks(names) {
  const folder = scratchDir();
  for (const [rank, name] of names.entries())
    generateRun(folder, { rank, seconds: 20, step: () => ({ data: 0.001, train: 0.4989 }), extra: slowFunction(name) });
  return folder;
}

/** Points at the lane of that name, at a share of the time that is shown. */
async function pointAt(page, name, share) {
  const over = page.locator(".of-lanes .u-over");
  const lane = (await page.locator(".lane .label").allTextContents()).indexOf(name);
  const position = { x: share * (await over.boundingBox()).width, y: 20 * lane + 10 };
  await over.hover({ position });
}

const widestFrames = (page) =>
  page.$$eval(".frame", (all) =>
    all.filter((each) => each.offsetWidth > all[0].offsetWidth / 2).map(({ textContent }) => textContent),
  );
const focusOf = (page) => page.evaluate(() => document.activeElement.textContent);

test("two ranks with different slow functions have both named, and with the same one, one finding", async () => {
  const textsOf = async (names) =>
    (await reportOf(twoRanks(names))).findings.map(({ title, evidence }) => `${title}. ${evidence}`);
  expect(await textsOf(["augment", "decode"])).toEqual([
    expect.stringMatching(/^augment \(train.js:14\) takes 80%.*This is rank 0\.$/),
    expect.stringMatching(/^decode \(train.js:14\) takes 80%.*This is rank 1\.$/),
  ]);
  expect(await textsOf(["augment", "augment"])).toEqual([expect.stringMatching(/rank 0, and 1 more has it too\.$/)]);
});

describeInBrowser("places on a page", (open) => {
  const show = (page, title) => page.locator(".finding", { hasText: title }).getByRole("link", { name: "Show" });

  test.each([
    ["slowCode", "step/train", { data: 0.001, train: 0.4989 }],
    ["dataWait", "step/data", { data: 0.4989, train: 0.001 }],
  ])("Show, on %s, opens the flame graph of %s with the frame and its line marked", async (kind, path, step) => {
    const run = generateRun(scratchDir(), {
      seconds: 20,
      step: () => step,
      sensors: () => ({ utilization: 40 }),
      extra: slowFunction("augment", path),
    });
    const page = await open(writeReport(run));
    await show(page, `findings.md#${kind.toLowerCase()}`).click();
    expect(await page.inputValue("#flame-section")).toBe(path);
    expect(await page.locator(".frame.marked:focus").textContent()).toBe("augment train.js:14");
    expect(await page.locator("#flame-readout").textContent()).toBe("augment train.js:14: 16.0 s, 80%");
    expect(await isInView(page.locator("#flame-readout"))).toBe(true);
  });

  test("Back, after Show on another rank's finding and a click on a frame, gives the first rank's graph", async () => {
    const page = await open(writeReport(twoRanks(["augment", "decode"])));
    await page.selectOption("#view", "rank 1");
    await show(page, "augment").click();
    await page.locator(".frame.marked").click();
    expect(await widestFrames(page)).toEqual(["step/train", "main train.js:1", "augment train.js:14"]);
    await page.goBack();
    await expect
      .poll(() => widestFrames(page))
      .toEqual(["Whole run", "step", "train", "main train.js:1", "decode train.js:14"]);
    expect(await page.inputValue("#view")).toBe("rank 1");
  });

  test("the flame graph is one stop for Tab, and the arrow keys move within it", async () => {
    const page = await open(writeReport(twoRanks(["augment"])), { viewport: { width: 1280, height: 800 } });
    await page.locator("#flame-section").focus();
    const seen = [];
    for (const key of ["Tab", "ArrowDown", "ArrowDown", "ArrowDown", "ArrowDown", "ArrowUp", "Tab", "Shift+Tab"]) {
      await page.keyboard.press(key);
      seen.push((await focusOf(page)).slice(0, 7));
    }
    expect(seen).toEqual(["Whole r", "step", "train", "main tr", "augment", "main tr", "Section", "main tr"]);
    expect(await page.locator(".frame:not([tabindex='-1'])").count()).toBe(1);
  });

  test("a pinned cursor, a chosen frame and a sorted table are kept by a reload, and on paper", async () => {
    const page = await open(writeReport(twoRanks(["augment", "decode"])));
    await page.selectOption("#view", "rank 1");
    await pointAt(page, "train", 0.51);
    await page.mouse.down();
    await page.mouse.up();
    await page.selectOption("#flame-section", "step");
    await page.locator(".frame", { hasText: "decode" }).click();
    await page.locator("#sections").getByRole("button", { name: "Total" }).click({ clickCount: 2 });
    const viewOf = async () => ({
      cursor: await page.locator("#cursor:visible").textContent(),
      lines: await page.locator(".cursor:visible").count(),
      frames: await page.locator(".frame:visible").allTextContents(),
      sorted: await page.locator("[aria-sort=ascending]").allTextContents(),
      rows: await page.locator("#sections td:nth-child(2)").allTextContents(),
    });
    const before = await viewOf();
    expect(before).toMatchObject({
      cursor: expect.stringMatching(/^10\.2 s · step 21 · step\/train: 499 ms/),
      frames: ["step", "train", "main train.js:1", "decode train.js:14"],
      sorted: ["Total"],
    });
    await page.reload();
    expect(await viewOf()).toEqual(before);
    await layOutForPaper(page);
    expect(await viewOf()).toEqual(before);
  });

  test("over all ranks, each lane has its own rank's step", async () => {
    const folder = scratchDir();
    for (const rank of [0, 1])
      generateRun(folder, { rank, step: () => ({ data: 0.1, train: rank === 0 ? 0.8999 : 1.8999 }) });
    const page = await open(writeReport(folder));
    await page.selectOption("#view", "all ranks");
    await pointAt(page, "rank 1: step", 30.5 / 60);
    expect(await cursorOf(page)).toMatch(/· step 16 of rank 1 · rank 1: step: 2\.00 s/);
    expect(await page.locator(".lane .value").allTextContents()).toEqual(["step 31", "step 16"]);
    await pointAt(page, "rank 0: step", 30.5 / 60);
    expect(await cursorOf(page)).toMatch(/· step 31 of rank 0 · /);
  });

  test("Show, on a killed job of short steps, gives its last seconds", async () => {
    const exit = { type: "exit", code: null, signal: "SIGKILL" };
    const page = await open(
      writeReport(
        generateRun(scratchDir(), { seconds: 12, step: () => ({ data: 3e-4, train: 0.0014 }), extra: [exit] }),
      ),
    );
    await show(page, "SIGKILL").click();
    expect(await page.locator("#range").textContent()).toMatch(/^5\.00 s from 7\.0\d* s$/);
    await goTo(page, `${new URL(page.url()).hash.replace(/at=[^&]*|show=[^&]*/g, "")}&at=9`);
    expect(await rowOf(page, "GPU power").locator(".value").textContent()).toBe("312 W");
  });

  /** Each step launches one kernel in "train", which runs during the next step's "data". A later section launches another. */
  function tracedRun(keptSteps) {
    const names = ["matmul", "step/train", "argmax", "eval"].map((name, id) => ({ type: "kernelName", id, name }));
    const rows = Array.from({ length: keptSteps }, (_, step) => [0, 0, 0, 7, step + 1.05, 0.3, step + 0.9, 1]);
    const sums = {
      busySeconds: 9.1,
      idleSeconds: 20,
      shortGapSeconds: 0,
      launches: 29,
      kernelLaunches: 29,
      untimed: 0,
    };
    const kernels = {
      ...{
        type: "kernels",
        error: null,
        counts: { dropped: 0, lostBuffers: 0, unattributed: 0, misordered: 0, late: 0 },
      },
      total: { ...sums, byKind: [29, 9.1, ...Array(19).fill(0)] },
      sections: [],
      kernels: [0, 28, 8.4, 2, 1, 0.4],
      launchers: [0, 2, 28, 8.4, 1, 4, 1, 0.4],
    };
    const operations = { type: "operations", rows: [...rows, [0, 2, 0, 7, 29.5, 0.4, 29.5, 3]] };
    return generateRun(scratchDir(), {
      seconds: 30,
      step: () => ({ data: 0.5, train: 0.4999 }),
      extra: [...names, kernels, operations],
    });
  }

  test("a kernel's launching section is in the table, the JSON and the cursor, with the step of its launch", async () => {
    const run = tracedRun(10);
    expect((await reportOf(run)).processes[0].kernels.kernels[0].sections).toEqual([
      { path: "step/train", calls: 28, seconds: 8.4 },
    ]);
    const page = await open(writeReport(run));
    expect(await page.locator("#kernels tbody tr").first().locator("td.text").allTextContents()).toEqual([
      "matmul",
      "step/train",
    ]);
    await pointAt(page, "GPU 0, stream 7", 3.2 / 30);
    expect(await cursorOf(page)).toBe("3.2 s · step 3 · matmul: 300 ms, launched in step/train");
  });

  test.each([
    [10, /operations here were not kept/],
    [28, /nothing ran/],
  ])("a stream of which %i of 28 steps were kept says so where it is blank", async (kept, late) => {
    const page = await open(writeReport(tracedRun(kept)));
    for (const [seconds, expected] of [
      [5.7, /nothing ran/],
      [20.7, late],
      [29.7, /argmax: 400 ms, launched in eval/],
    ]) {
      await pointAt(page, "GPU 0, stream 7", seconds / 30);
      expect(await cursorOf(page)).toMatch(expected);
    }
    const isShaded = await page.locator(".of-lanes").evaluate((row) => {
      const [{ offsetLeft, offsetTop, offsetWidth }, canvas] = [
        row.querySelector(".u-over"),
        row.querySelector("canvas"),
      ];
      return (
        canvas.getContext("2d").getImageData(offsetLeft + (offsetWidth * 22.7) / 30, offsetTop + 64, 1, 1).data[3] > 0
      );
    });
    expect(isShaded).toBe(kept === 10);
  });
});
