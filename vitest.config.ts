import { availableParallelism } from "node:os";
import { configDefaults, defineConfig } from "vitest/config";

// ONNX Runtime would otherwise report to its makers. It is set here, since tests copy the environment as they load.
process.env.ORT_DISABLE_TELEMETRY = "1";

// A process can hold one tfjs engine, so the *.tf.test.ts files run once for each package.
export default defineConfig({
  oxc: { target: "es2022" },
  test: {
    // Most tests wait for a job more than they compute.
    maxWorkers: Math.max(3, availableParallelism() - 1),
    testTimeout: 120_000,
    hookTimeout: 120_000,
    projects: [
      {
        extends: true,
        test: { name: "tfjs", include: ["test/**/*.test.ts"], exclude: [...configDefaults.exclude, "test/install"] },
      },
      { extends: true, test: { name: "tfjs-node", include: ["test/**/*.tf.test.ts"], env: { TEST_TFJS_NODE: "1" } } },
    ],
  },
});
