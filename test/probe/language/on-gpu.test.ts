// A model beside the driver double. No GPU build runs here, so a recording is changed to say where its layers are.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeEach, expect, test } from "vitest";
import { doubleEnv } from "../../doubles/build.mjs";
import { reportOf } from "../../support/cli.js";
import { describeLlama, runLlama } from "../../support/llama.js";
import { replayJobs } from "../../support/recordings.js";

beforeEach(replayJobs);

const H100 = "name 0 NVIDIA H100 80GB HBM3; set 0 total 85520809984; power 0 300 -5";
const H100_BYTES_PER_SECOND = 3.35e12;

const runBeside = (setup) =>
  runLlama(
    `const sequence = (await (await load()).createContext({ contextSize: 1024 })).getSequence();
    for (let n = 1; n <= 8; n++) await complete(sequence, textOf(9, n), 900);`,
    { shape: { width: 256, layers: 4 }, env: doubleEnv(setup) },
  );

/** What the library would have told, with so many of the five layers on the card. */
async function withLayersOnGpu(out, gpuLayers, gpuBytes) {
  const state = { backend: "cuda", gpuLayers, weights: { hostBytes: 1e6, gpuBytes } };
  const changed = (line) => {
    if (!line.includes('"languageModels"')) return line;
    const record = JSON.parse(line);
    return JSON.stringify({ ...record, models: record.models.map((model) => ({ ...model, ...state })) });
  };
  for (const file of readdirSync(out).map((name) => join(out, name)))
    writeFileSync(file, readFileSync(file, "utf8").split("\n").map(changed).join("\n"));
  return reportOf(out);
}

describeLlama("a language model", () => {
  test("is found on the CPU, wholly or partly, until all its layers are on the GPU", async () => {
    const { report, out } = await runBeside(H100);
    const found = (title, evidence, advice) => [
      {
        kind: "cpuBackend",
        title: expect.stringContaining(title),
        evidence: expect.stringContaining(evidence),
        advice: expect.stringContaining(advice),
      },
    ];
    expect(report.findings).toMatchObject(
      found("runs on the CPU, though a GPU has room (job.mjs:1)", "None of the 5 layers", "doctor"),
    );
    expect((await withLayersOnGpu(out, 2, 4e6)).findings).toMatchObject(
      found("partly", "2 of the 5 layers", 'gpuLayers: "max"'),
    );

    const whole = await withLayersOnGpu(out, 5, 1e8);
    expect(whole.findings).toEqual([]);
    const [{ bandwidthShare, batchedTokensPerSecond }] = whole.processes[1].generations;
    // A step's time has no sampling in it, so it is a little shorter than a token's.
    const least = (batchedTokensPerSecond.value * 1e8) / H100_BYTES_PER_SECOND;
    expect([bandwidthShare.quality, bandwidthShare.value >= least, bandwidthShare.value < 1.5 * least]).toEqual([
      "estimated",
      true,
      true,
    ]);
  });

  test("belongs on the CPU where the card is full", async () => {
    const { kinds } = await runBeside(`${H100}; set 0 used 84500000000`);
    expect(kinds).not.toContain("cpuBackend");
  });

  test("has the card's energy while it generates, for each token", async () => {
    const { tokens, sections } = await runBeside(H100);
    const joules = 300 * sections["generate (tiny)"].totalSeconds.value;
    expect((tokens.joulesPerToken.value * 7200) / joules).toBeCloseTo(1, 1);
  });
});
