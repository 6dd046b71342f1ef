import { existsSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { expect, test } from "vitest";
import { compileWorkload, hasNvcc } from "../../scripts/verify/compile.mjs";
import { doubleEnv } from "../doubles/build.mjs";
import { runNode, scratchDir } from "../support/process.js";
import { describeWith, python } from "../support/tools.js";

async function verify(setup, ...args) {
  const out = join(scratchDir(), "result.json");
  const result = await runNode(["scripts/verify/main.mjs", "--out", out, ...args], { env: doubleEnv(setup) });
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
  const args = ["--workload", "test/doubles/workload.mjs", "--python", python, "--scale", "0.1"];
  // A busy test machine cannot hold these to a card's tolerance.
  const failures = (rows) => rows.filter((row) => row.pass === false && !/synchronised|duty|joules/.test(row.check));

  test("passes", async () => {
    const { rows } = await verify("", ...args);
    expect(failures(rows)).toEqual([]);
    expect(rows.filter((row) => row.pass).length).toBeGreaterThanOrEqual(10);
    expect(rows.map((row) => row.check)).toContain("process list: µs a call");
  });

  test("fails on a driver whose pool cannot be reset", async () => {
    const { code, rows } = await verify("fail cuMemPoolSetAttribute 801", ...args);
    expect(code).toBe(1);
    expect(failures(rows).map((row) => row.check)).toContain("inner section's pool peak, MiB");
  });
});

describeWith("nvcc", hasNvcc(), "the hardware check's CUDA workload", () => {
  test("compiles, loads, and offers what the stand-in offers", async () => {
    const workload = createRequire(import.meta.url)(compileWorkload("sm_80"));
    expect(Object.keys(workload).sort()).toEqual(Object.keys(await import("../doubles/workload.mjs")).sort());
  });
});
