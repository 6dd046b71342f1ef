// A language model in the terminal, in `watch`, on the page and in the checks.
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

test.each([
  [1, "unjudged"],
  [4, "clear"],
])("a server with %i sequences for four clients is %s", async (sequences, result) => {
  replayJobs();
  const { report } = await runLlama(`import { createServer } from "node:http"; import { once } from "node:events";
    const context = await (await load()).createContext({ contextSize: 512, sequences: ${sequences} });
    const completions = Array.from({ length: ${sequences} }, () => new lib.LlamaCompletion({ contextSequence: context.getSequence() }));
    const server = createServer(async ({ headers }, response) => response.end(await completions[headers.client % ${sequences}].generateCompletion("text", { maxTokens: 200 })));
    await once(server.listen(0, "127.0.0.1"), "listening");
    await Promise.all([0, 1, 2, 3].map(async (client) => { for (let n = 0; n < 6; n++) await (await fetch("http://127.0.0.1:" + server.address().port, { headers: { client } })).text(); }));
    server.close(); server.closeAllConnections();`);
  expect(report.checks.find(({ name }) => name === "blockedLoop").result).toBe(result);
});
