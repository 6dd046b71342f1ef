// A language model in the terminal, in `watch` and on the page.
import { join } from "node:path";
import { expect, test } from "vitest";
import { RunModel } from "../../../src/reader/model/run-model.js";
import { formatLines } from "../../../src/views/terminal/live-text.js";
import { describeInBrowser, rowOf } from "../../support/browser.js";
import { cli } from "../../support/cli.js";
import { runLlama } from "../../support/llama.js";
import { replayJobs } from "../../support/recordings.js";

async function recordedRun() {
  replayJobs();
  const { out } =
    await runLlama(`const sequence = (await (await load()).createContext({ contextSize: 1024 })).getSequence();
    for (let n = 1; n <= 12; n++) await complete(sequence, textOf(99, n), 500);`);
  return out;
}

test("the summary and watch have its tokens", async () => {
  const run = await recordedRun();
  expect((await cli(["report", run])).stdout).toMatch(
    /^tiny: 12 generations \| Tokens 1,189 in, 6,000 out\nFirst token p50/m,
  );
  expect(formatLines(new RunModel(run), new Map()).join()).toMatch(
    /generations 12 \| tokens 6,000 \| first token .* \| context 58%/,
  );
});

describeInBrowser("the page", (open) => {
  test("charts its rates and its context", async () => {
    const run = await recordedRun();
    await cli(["report", run]);
    const page = await open(join(run, "report.html"));
    for (const title of ["Decode, tokens a second", "Prefill, tokens a second", "Context use"])
      expect(await rowOf(page, title).locator("canvas").count()).toBe(1);
    expect(await page.locator("body").textContent()).toContain("6,000");
  });
});
