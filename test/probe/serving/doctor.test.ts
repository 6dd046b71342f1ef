import { execFileSync } from "node:child_process";
import { copyFileSync, cpSync, mkdirSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { doubleEnv } from "../../doubles/build.mjs";
import { cli } from "../../support/cli.js";
import { describeOnnx, onnxModules } from "../../support/onnx.js";
import { scratchDir } from "../../support/process.js";

const NO_GPU = "fail nvmlInit_v2 18";
const BIN = `bin/napi-v6/${process.platform}/${process.arch}`;

async function checksIn(cwd, setup = "") {
  const { checks } = JSON.parse((await cli(["doctor", "--json"], { env: doubleEnv(setup), cwd })).stdout);
  return checks.filter(({ name }) => /ONNX|provider/.test(name)).map(({ ok, detail }) => [ok, detail]);
}

const versionAt = (folder) =>
  `onnxruntime-node ${JSON.parse(readFileSync(join(folder, "package.json"), "utf8")).version}`;

function projectWith(...names) {
  const folder = scratchDir();
  mkdirSync(join(folder, "node_modules"));
  for (const name of names) symlinkSync(join(onnxModules, name), join(folder, "node_modules", name));
  return folder;
}

/** With a copy of the runtime that a test may change. */
function projectWithCopy() {
  const folder = projectWith("onnxruntime-common");
  const [original, ort] = [onnxModules, join(folder, "node_modules")].map((each) => join(each, "onnxruntime-node"));
  for (const part of ["package.json", "dist"]) cpSync(join(original, part), join(ort, part), { recursive: true });
  mkdirSync(join(ort, BIN), { recursive: true });
  const [binding, library] = ["onnxruntime_binding.node", "libonnxruntime.so.1"].map((name) => join(BIN, name));
  copyFileSync(join(original, binding), join(ort, binding));
  symlinkSync(join(original, library), join(ort, library));
  return { folder, ort };
}

describeOnnx("doctor", () => {
  test("says nothing of ONNX Runtime in a project without it", async () => {
    expect(await checksIn(projectWith())).toEqual([]);
  });

  test("finds the runtime that only transformers.js has, and asks for no CUDA without a GPU", async () => {
    const nested = join(onnxModules, "@huggingface/transformers/node_modules/onnxruntime-node");
    expect(await checksIn(projectWith("@huggingface"), NO_GPU)).toEqual([[true, versionAt(nested)]]);
  });

  test("follows the CUDA provider from missing, through a missing library, to whole", async () => {
    const { folder, ort } = projectWithCopy();
    expect(await checksIn(folder)).toEqual([
      [true, versionAt(ort)],
      [false, expect.stringContaining("npm rebuild onnxruntime-node")],
    ]);

    const link = (file, ...flags) => execFileSync("cc", ["-shared", "-o", file, "-xc", "/dev/null", ...flags]);
    const [provider, needed] = [join(ort, BIN, "libonnxruntime_providers_cuda.so"), join(folder, "libneeded.so")];
    link(needed);
    link(provider, "-Wl,--no-as-needed", `-L${folder}`, "-lneeded");
    expect((await checksIn(folder))[1]).toEqual([false, expect.stringMatching(/^It needs libneeded\.so\. Install/)]);

    copyFileSync(needed, join(ort, BIN, "libneeded.so"));
    link(provider, "-Wl,--no-as-needed,-rpath,$ORIGIN", `-L${folder}`, "-lneeded");
    expect((await checksIn(folder))[1]).toEqual([true, expect.stringContaining("installed")]);
  });

  test("names a runtime that does not load, and one whose binding is not known", async () => {
    const { folder, ort } = projectWithCopy();
    const entry = join(ort, "dist/index.js");
    const changed = `require("./binding").binding.InferenceSession = class {};`;
    writeFileSync(entry, `${readFileSync(entry, "utf8")}\n${changed}`);
    expect(await checksIn(folder)).toEqual([[false, expect.stringMatching(/cannot be profiled.*are known/)]]);

    rmSync(join(ort, BIN, "libonnxruntime.so.1"));
    expect(await checksIn(folder)).toEqual([[false, expect.stringMatching(/does not load: libonnxruntime/)]]);
  });
});
