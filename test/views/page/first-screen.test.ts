import { readdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { describeInBrowser, tilesOf } from "../../support/browser.js";
import { cli, copyOfFixture, reportOf } from "../../support/cli.js";
import { runLlama } from "../../support/llama.js";
import { isInView, layoutFaultsOf, SCREENS, seriousViolationsOf } from "../../support/page-layout.js";
import { scratchDir } from "../../support/process.js";
import { replayJobs } from "../../support/recordings.js";
import { serverRun } from "../../support/server-run.js";
import { describeWithShared } from "../../support/tools.js";

describeInBrowser("a page opens with its answer, and nothing is cut or overlaps,", (open) => {
  /** Returns the page as it is on a desktop. */
  async function expectGoodPage(run) {
    const [file, { findings, unseen }] = [join(scratchDir(), "page.html"), await reportOf(run)];
    await cli(["report", run, "--out", file]);
    let page = null;
    for (const screen of SCREENS) {
      page = await open(file, screen);
      const verdict = page.locator(findings.length > 0 ? ".finding h3" : "p.finding").first();
      const answer = [
        page.locator("#state"),
        page.locator(".budget"),
        verdict,
        ...(await page.locator("#lead dl").all()),
      ];
      if (unseen.length > 0 && findings.length === 0) answer.push(page.locator("#not-checked li").first());
      for (const part of answer) expect(await isInView(part), `${part}`).toBe(true);
      expect(await verdict.textContent()).toContain(
        findings[0]?.title ?? (unseen.length > 0 ? "Not checked" : "No problems"),
      );
      expect((await page.locator(".tiles").allTextContents()).join()).not.toContain("n/a");
      expect(await layoutFaultsOf(page)).toEqual([]);
      expect(await seriousViolationsOf(page)).toEqual([]);
    }
    return page;
  }

  describeWithShared("h100/runs", "on an H100:", (runs) => {
    test.each(readdirSync(runs))("%s", (name) => expectGoodPage(join(runs, name)));

    test("real kernels have their numbers in view, in a table", async () => {
      const page = await expectGoodPage(join(runs, "tfjs-conv-kernels"));
      expect(await page.locator(".stacked").count()).toBe(0);
      expect((await page.locator("#kernels td").first().getAttribute("title")).length).toBeGreaterThan(56);
    });
  });

  test("of several ranks", () => expectGoodPage(copyOfFixture()));

  test("of a server, which leads with its requests", async () => {
    const page = await expectGoodPage(serverRun({ hasFailed: (t) => t > 100 }));
    expect(await tilesOf(page)).toEqual({
      Requests: "4,800",
      "Requests/s": "40",
      "Latency p50": expect.stringMatching(/^1\d\.\d ms$/),
      "Latency p99": expect.stringMatching(/^(2[89]|3[01])\.\d ms$/),
    });
    expect(await page.locator("#totals").textContent()).toMatch(/n\/a.*GPU utilization/);
  });

  test("of a language model, which leads with its tokens", async () => {
    replayJobs();
    const { out } = await runLlama(
      `const sequence = (await (await load()).createContext({ contextSize: 2048 })).getSequence();
      for (let n = 0; n < 12; n++) await complete(sequence, n + textOf(1200), 20);`,
      { shape: { width: 256, layers: 4 } },
    );
    const tiles = await tilesOf(await expectGoodPage(out));
    expect(Object.keys(tiles)).toEqual(["Generations", "First token", "Decode", "Prefill"]);
    expect(tiles.Generations).toBe("12");
  });

  test("and the check of the layout sees a number that is cut, and texts that overlap", async () => {
    const page = await expectGoodPage(copyOfFixture());
    await page.addStyleTag({ content: ".tiles > div { width: 40px; overflow: hidden } h1 { margin-bottom: -24px }" });
    const faults = (await layoutFaultsOf(page)).map((fault) => fault.split(":")[0]);
    expect(new Set(faults)).toEqual(new Set(["cut", "overlap"]));
  });
});
