import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { expect, test } from "vitest";
import { compileWorkload, hasNvcc } from "../../../scripts/verify/compile.mjs";
import { languageModel } from "../../../scripts/verify/language-checks.mjs";
import { cuptiDouble, doubleEnv, hasCuptiDouble } from "../../doubles/build.mjs";
import { describeLlama, llamaProject } from "../../support/llama.js";
import { runNode, scratchDir } from "../../support/process.js";
import { describeWith, python } from "../../support/tools.js";

async function verify(setup, ...args) {
  const out = join(scratchDir(), "result.json");
  const result = await runNode(["scripts/verify/main.mjs", "--out", out, ...args], {
    env: { ...doubleEnv(setup), ...(hasCuptiDouble && { TENSORGLASS_CUPTI: cuptiDouble }) },
  });
  return { ...result, rows: existsSync(out) ? JSON.parse(readFileSync(out, "utf8")).rows : null };
}

test("with no GPU the hardware check says so, and fails", async () => {
  expect(await verify("cards 0")).toMatchObject({
    code: 2,
    rows: null,
    stderr: expect.stringContaining("needs a real GPU"),
  });
});

describeWith("nvidia-ml-py", python, "the hardware check on the doubles", () => {
  const args = ["--workload", "test/doubles/workload.mjs", "--python", python, "--scale"];
  const failures = (rows) => rows.filter((row) => row.pass === false);
  // Sensors with short steps, so that checks of a quarter of the length can hold a card's tolerances.
  const quickCard = () => `set 0 utilizationPeriod 0.05; set 0 energyPeriod 0; share 0 ${join(scratchDir(), "wear")}`;

  // Two of its checks time real waits, which a busy machine can spoil.
  test("passes, and measures what reading takes off the counter", { retry: 2 }, async () => {
    const { code, rows } = await verify(`${quickCard()}; set 0 readLoss 0.01`, ...args, "0.25");
    expect(failures(rows)).toEqual([]);
    expect(code).toBe(0);
    expect(rows.filter((row) => row.pass).length).toBeGreaterThanOrEqual(16);
    const found = Object.fromEntries(rows.map((row) => [row.check, row.found]));
    expect(found).toHaveProperty(["process list: µs a call"]);
    if (hasCuptiDouble) expect(found["a kernel of 50 ms in its own section, ms"]).toBe(50);
    // 10 ms of every 20 ms, for 1.25 s of 1.35 s.
    expect(found["energy counter with itself read at 50 Hz, %"]).toBeCloseTo(54, -1);
    expect(found["energy counter with instant power read at 50 Hz, %"]).toBeCloseTo(54, -1);
    expect(found["energy counter with power read at 50 Hz, %"]).toBeCloseTo(100, -1);
  });

  test("fails on a driver whose pool cannot be reset, and whose counter suffers from a profiler's reads", async () => {
    const { code, rows } = await verify(
      `${quickCard()}; set 0 readLoss 0.6; fail cuMemPoolSetAttribute 801`,
      ...args,
      "0.25",
    );
    expect(code).toBe(1);
    expect(failures(rows).map((row) => row.check)).toEqual(
      expect.arrayContaining(["inner section's pool peak, MiB", "another reader's counter beside a profiler, %"]),
    );
  });
});

describeLlama("the hardware check of a language model", () => {
  test("counts the tokens, times them beside a client, and skips what needs a GPU build", () => {
    const llama = llamaProject({});
    const rows = [...languageModel({ llama, gguf: join(llama, "tiny.gguf"), scale: 0.5 })];
    const timed = { expected: expect.any(Number), found: expect.any(Number) };
    expect(rows).toMatchObject([{ pass: true }, { pass: true }, timed, timed, { skipped: expect.any(String) }]);
  });
});

describeWith("nvcc", hasNvcc(), "the hardware check's CUDA workload", () => {
  test("compiles, loads, and offers what the stand-in offers", async () => {
    const workload = createRequire(import.meta.url)(compileWorkload("sm_80"));
    expect(Object.keys(workload).sort()).toEqual(Object.keys(await import("../../doubles/workload.mjs")).sort());
  });
});
