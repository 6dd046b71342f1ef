import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { doubleEnv } from "../../doubles/build.mjs";
import { cli } from "../../support/cli.js";
import { describeLlama, llamaProject, onEachLlama, projectWithCopy } from "../../support/llama.js";

async function checksIn(cwd, setup = "", env = {}) {
  const { checks } = JSON.parse(
    (await cli(["doctor", "--json"], { env: { ...doubleEnv(setup), ...env }, cwd })).stdout,
  );
  return checks
    .slice(checks.findIndex(({ name }) => name === "Kernel tracing") + 1)
    .map(({ ok, detail }) => [ok, detail]);
}

onEachLlama((version) => {
  test("doctor names the build, and asks for no CUDA without a GPU", async () => {
    expect(await checksIn(llamaProject({}, { version }), "fail nvmlInit_v2 18")).toEqual([
      [true, `${version}, with its CPU build`],
    ]);
  });
});

describeLlama("doctor", () => {
  test("says why the CUDA build does not load", async () => {
    const folder = projectWithCopy({});
    const whyNot = async (env) => (await checksIn(folder, "", env))[1];
    expect(await whyNot()).toEqual([false, expect.stringContaining("linux-x64-cuda is not installed")]);
    expect(await whyNot({ NODE_LLAMA_CPP_GPU: "false" })).toEqual([
      false,
      expect.stringContaining('NODE_LLAMA_CPP_GPU is "false"'),
    ]);

    const build = join(folder, "node_modules/@node-llama-cpp/linux-x64-cuda");
    for (const part of ["dist", "bins/linux-x64-cuda"]) mkdirSync(join(build, part), { recursive: true });
    writeFileSync(join(build, "package.json"), '{ "main": "dist/index.js" }');
    writeFileSync(join(build, "dist/index.js"), "");
    const link = (file, ...flags) => execFileSync("cc", ["-shared", "-o", file, "-xc", "/dev/null", ...flags]);
    link(join(folder, "libneeded.so"));
    link(join(build, "bins/linux-x64-cuda/libggml-cuda.so"), "-Wl,--no-as-needed", `-L${folder}`, "-lneeded");
    expect(await whyNot()).toEqual([false, expect.stringMatching(/^It needs libneeded\.so\. Install/)]);
  });
});
