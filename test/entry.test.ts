// How the package loads: from V8's code cache, and in a test runner's own context.
import {
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { root } from "../scripts/steps.mjs";
import { projectOf } from "./support/job.js";
import { installedCopy } from "./support/launch.js";
import { runNode } from "./support/process.js";

describe("the code cache", () => {
  async function cachedCopy() {
    const dist = join(installedCopy(), "dist");
    const caches = () => readdirSync(dist).flatMap((name) => (name.endsWith(".cache") ? join(dist, name) : []));
    for (const file of caches()) rmSync(file);
    await runNode([join(dist, "write-code-cache.js")]);
    const code = `console.log(new (require(${JSON.stringify(join(dist, "index.cjs"))}).ProfilingUnavailable)().name)`;
    const printErrorName = async (...flags) => (await runNode([...flags, "-e", code])).stdout;
    return { library: join(dist, "library.js"), cache: caches()[0], printErrorName };
  }

  test("is taken by V8", async () => {
    const { library, cache, printErrorName } = await cachedCopy();
    const size = statSync(cache).size - Buffer.byteLength(`${library}\0`);
    expect(await printErrorName("--profile-deserialization")).toContain(`from ${size} bytes`);
  });

  test("does not give the package's frames their former path once it has moved", async () => {
    const from = dirname(dirname((await cachedCopy()).library));
    const to = `${from}-moved`;
    renameSync(from, to);
    onTestFinished(() => rmSync(to, { recursive: true }));
    const code = `try { require(${JSON.stringify(join(to, "dist/index.cjs"))}).writeReport(1); } catch ({ stack }) { console.log(stack); }`;
    expect((await runNode(["-e", code])).stdout).toContain(`(${join(to, "dist/library.js")}:`);
  });

  test("does no harm where V8 has other flags, where it is cut short, or where it cannot be read", async () => {
    const { cache, printErrorName } = await cachedCopy();
    expect(await printErrorName("--no-opt")).toBe("ProfilingUnavailable\n");
    truncateSync(cache, statSync(cache).size >> 1);
    expect(await printErrorName()).toBe("ProfilingUnavailable\n");
    rmSync(cache);
    mkdirSync(cache);
    expect(await printErrorName()).toBe("ProfilingUnavailable\n");
  });

  test("does not hide a later patch that keeps the length of the code", async () => {
    const { library, printErrorName } = await cachedCopy();
    const source = readFileSync(library, "utf8").replace('"ProfilingUnavailable"', '"PatchedAndUnavailabl"');
    writeFileSync(library, source);
    utimesSync(library, new Date(), new Date(Date.now() + 60_000));
    expect(await printErrorName()).toBe("PatchedAndUnavailabl\n");
  });
});

test("in a test runner's own context, it sees the tensors of that context, and the test's line", async () => {
  const folder = projectOf({
    "vitest.config.mjs": `export default { cacheDir: "cache", test: { pool: "vmForks", globals: true, server: { deps: { external: [/dist/] } } } };`,
    "leak.test.mjs": `import * as tf from "@tensorflow/tfjs";
      import { assertNoLeaks } from ${JSON.stringify(join(root, "dist/index.js"))};
      test("leaks", () => assertNoLeaks(() => void tf.ones([3])));`,
  });
  const { stderr } = await runNode([join(root, "node_modules/vitest/vitest.mjs"), "run"], {
    cwd: folder,
    env: { NO_COLOR: "1" },
  });
  expect(stderr).toMatch(/\+1 float32 \[3\].*\n +1 from \S+leak\.test\.mjs:3\n/);
});

test("require needs no loading of modules, which Jest lacks, and gives what import gives", async () => {
  const [cjs, esm] = ["index.cjs", "index.js"].map((name) => JSON.stringify(join(root, "dist", name)));
  const code = `const required = require(${cjs});
    import(${esm}).then((imported) => console.log(require("node:util").isDeepStrictEqual({ ...required }, { ...imported })));`;
  expect((await runNode(["--no-experimental-require-module", "-e", code])).stdout).toBe("true\n");
});
