// How the package loads: from V8's code cache, and in a test runner's own context.
import {
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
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
    const { cache, printErrorName } = await cachedCopy();
    expect(await printErrorName("--profile-deserialization")).toContain(`from ${statSync(cache).size} bytes`);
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
