// How the package loads: by `require`, by `import`, and in a test runner's own context.
import { join } from "node:path";
import { expect, test } from "vitest";
import { root } from "../../scripts/steps.mjs";
import { projectOf } from "../support/job.js";
import { runNode } from "../support/process.js";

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
