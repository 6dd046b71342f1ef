import { join } from "node:path";
import { expect, test } from "vitest";
import { generateRun } from "../../../scripts/generate-run.mjs";
import { describeInBrowser, layOutForPaper } from "../../support/browser.js";
import { cli } from "../../support/cli.js";
import { layoutFaultsOf, SCREENS, seriousViolationsOf } from "../../support/page-layout.js";
import { scratchDir } from "../../support/process.js";
import { serverRun } from "../../support/server-run.js";

const training = ({ seconds = 0.5, loss = 1, batchSize = 32, extra = [] }) =>
  generateRun(scratchDir(), {
    step: () => ({ data: 0.01, train: seconds - 0.01, metrics: { loss } }),
    extra: [
      {
        type: "config",
        found: false,
        values: { batchSize, rate: loss / 7, note: `${"a long text ".repeat(9)}${loss}` },
      },
      ...extra,
    ],
  });

const KILLED = { type: "exit", code: null, signal: "SIGKILL" };

test.each([
  ["one is ahead", [{}, { seconds: 0.25 }, { seconds: 2 }], { "Time for each step": [1] }],
  ["two are level, and ahead", [{}, { seconds: 0.25 }, { seconds: 0.252 }], { "Time for each step": [1, 2] }],
  ["all are within the noise", [{}, { seconds: 0.505 }], { "Time for each step": [] }],
  ["the quickest was killed", [{}, { seconds: 0.25, extra: [KILLED] }, { seconds: 2 }], { "Time for each step": [0] }],
  [
    "the longer step has more samples",
    [{}, { seconds: 1, batchSize: 128 }],
    { "Time for each step": [], "Samples a second": [1] },
  ],
])("the fastest run, where %s", async (_, runs, expected) => {
  const { standings } = JSON.parse((await cli(["compare", "--json", ...runs.map(training)])).stdout);
  expect(Object.fromEntries(standings.map(({ label, fastest }) => [label, fastest]))).toEqual(expected);
});

test("a run whose short steps have long pauses between them is not the fastest", async () => {
  const pausing = generateRun(scratchDir(), {
    step: null,
    extra: [
      { type: "path", t: 0, id: 0, parent: null, name: "step" },
      ...Array.from({ length: 60 }, (_, t) => ({ type: "section", t, d: 0.1, path: 0, v: [1, 1], q: "mmm" })),
    ],
  });
  const { stdout } = await cli(["compare", generateRun(scratchDir(), { step: () => ({ train: 0.479 }) }), pausing]);
  expect(stdout).toMatch(/^Time for each step +500 ms \(fastest\) +1\.00 s$/m);
});

test.each([
  ["is shorter in all", 3, 0, [1]],
  ["is longer in all", 12, 1, [0]],
])(
  "a server whose wait to be read has moved into its requests, and %s, is judged by the sum",
  async (_, factor, code, fastest) => {
    const [blocked, threaded] = [
      serverRun({ unreadSeconds: 0.08 }),
      serverRun({ unreadSeconds: 0, slowing: () => factor }),
    ];
    const result = await cli(["compare", "--json", "--threshold", "10", blocked, threaded]);
    const { standings } = JSON.parse(result.stdout);
    const marked = standings.filter((row) => row.fastest.length > 0);
    expect([result.code, marked]).toMatchObject([code, [{ label: "Mean with the wait to be read", fastest }]]);
    // The two routes take 10 and 20 ms, times exp(0.2² / 2).
    expect(marked[0].values[0].value).toBeCloseTo(0.08 + 0.0153, 3);
    expect((await cli(["report", blocked])).stdout).toContain("Before that, waiting to be read p50 ~80.0 ms");
    expect((await cli(["report", threaded])).stdout).not.toContain("to be read");
  },
);

test("the terminal marks the fastest and the best", async () => {
  const { stdout } = await cli(["compare", training({ loss: 0.5 }), training({ seconds: 0.25 })]);
  expect(stdout).toMatch(/^Time for each step +500 ms +250 ms \(fastest\)$/m);
  expect(stdout).toMatch(/^loss \(train\), best +0\.5 at step 1 \(best\) +1 at step 1$/m);
});

describeInBrowser("runs side by side", (open) => {
  async function pageOf(runs, options) {
    const file = join(scratchDir(), "page.html");
    await cli(["compare", ...runs, "--out", file]);
    return open(file, options);
  }
  const cellsOf = (page, name) =>
    page
      .locator("tr", { has: page.getByRole("button", { name, exact: true }) })
      .locator("td")
      .allTextContents();
  const namesOf = (page) =>
    page.$$eval("thead th:not(:first-child)", (all) => all.map(({ textContent }) => textContent[0]).join(""));
  const sweep = () =>
    [
      { seconds: 2, loss: 10 },
      { seconds: 0.9, loss: 2.697e-4 },
      { seconds: 0.25, loss: 9 },
    ].map(training);

  test("are one table, which marks the fastest and the best, and sorts its runs by a row's numbers", async () => {
    const page = await pageOf(sweep());
    expect(await page.locator("table").count()).toBe(1);
    expect(await cellsOf(page, "Time for each step")).toEqual(["2.00 s", "900 ms", "250 ms fastest"]);
    expect(await cellsOf(page, "loss (train), best")).toEqual([
      "10 at step 1",
      "2.697e-4 at step 1 best",
      "9 at step 1",
    ]);
    const columns = await page.$$eval("tr:not(.group)", (rows) =>
      rows.map(({ cells }) => [...cells].map((cell) => cell.getBoundingClientRect().left).join()),
    );
    expect(new Set(columns).size).toBe(1);
    for (const [name, order] of [
      ["Time for each step", "CBA"],
      ["loss (train), last", "BCA"],
      ["loss (train), last", "ACB"],
    ]) {
      await page.getByRole("button", { name, exact: true }).press("Enter");
      expect(await namesOf(page)).toBe(order);
    }
    await page.reload();
    expect([await namesOf(page), await cellsOf(page, "loss (train), last")]).toEqual(["ACB", ["10", "9", "2.697e-4"]]);
  });

  test("of servers give the requests a second and p99, and a run that fails requests does not win", async () => {
    const runs = [
      {},
      { rate: 80, slowing: () => 0.5, seed: 2 },
      { rate: 160, slowing: () => 0.1, hasFailed: () => true },
    ];
    const page = await pageOf(runs.map(serverRun));
    expect(await cellsOf(page, "Requests a second")).toEqual(["40/s", "80/s fastest", "160/s"]);
    expect(await page.locator("#timeline").isHidden()).toBe(true);
    const p99 = await cellsOf(page, "p99 of all requests");
    expect(p99.map((text) => text.endsWith("fastest"))).toEqual([false, true, false]);
    // The slower route is half of all, so this is its 98th percentile: 20 ms × exp(0.2 × 2.054).
    expect(Number.parseFloat(p99[0]) / 30.2).toBeCloseTo(1, 1);
  });

  test.each([2, 3, 12])("cut no number at any width, nor on paper, where they are %i", async (count) => {
    const three = sweep();
    const page = await pageOf(
      Array.from({ length: count }, (_, run) => three[run % 3]),
      SCREENS[0],
    );
    for (const width of [390, 320, 480, 700, 1000, 1280]) {
      await page.setViewportSize({ width, height: 800 });
      await expect.poll(() => layoutFaultsOf(page), { timeout: 10_000, message: `${width}` }).toEqual([]);
      if (width === 390 || width === 1280) expect(await seriousViolationsOf(page)).toEqual([]);
    }
    await layOutForPaper(page);
    expect(await layoutFaultsOf(page)).toEqual([]);
  });
});
