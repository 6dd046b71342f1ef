// One file for each entry point: Node takes far longer to load many small ES modules than one large one.
import { chmodSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { build } from "esbuild";
import { bundleLibrary } from "./bundle-library.mjs";
import { bundled, common, lazyBuiltins } from "./bundle-options.mjs";

export async function bundle() {
  rmSync("dist", { recursive: true, force: true });
  // Node 20 and 22 cannot parse `using`, so the examples are compiled too.
  const examples = readdirSync("examples").map((name) => `examples/${name}`);
  await build({ ...common, entryPoints: examples, outdir: "out/examples" });
  await bundleLibrary();
  await build({
    ...bundled,
    entryPoints: {
      main: "src/cli/main.ts",
      watcher: "src/cli/launcher/watcher.ts",
      report: "src/views/page/report-entry.ts",
      "onnx-profiling": "src/probe/adapters/onnxruntime/profiling/profiling-entry.ts",
      "cluster-worker": "src/api/cluster/worker/worker-entry.ts",
      "prometheus-worker": "src/api/metrics/prometheus-worker.ts",
      "findings-worker": "src/api/metrics/findings-worker.ts",
    },
    plugins: [lazyBuiltins],
  });
  await build({
    ...bundled,
    entryPoints: ["src/views/export/live/otlp.ts"],
    outExtension: { ".js": ".cjs" },
    format: "cjs",
    // Only the SDK's modules can be shaken down to what is used.
    mainFields: ["module", "main"],
    sourcemap: false,
    banner: {
      js: `/* Includes parts of OpenTelemetry's SDK. Copyright The OpenTelemetry Authors.\n${readFileSync("node_modules/@opentelemetry/api/LICENSE", "utf8")} */`,
    },
  });
  await build({
    ...bundled,
    entryPoints: { cli: "src/cli/entry.ts" },
    external: [...bundled.external, "./main.js"],
    plugins: [lazyBuiltins],
    // To the shell, the second line is a command that does nothing.
    banner: { js: `#!/usr/bin/env sh\n":" /*\n${readFileSync("src/cli/entry.sh", "utf8")}*/;` },
  });
  chmodSync("dist/cli.js", 0o755);
  await build({
    entryPoints: ["src/probe/attach/preload.cts"],
    outfile: "dist/preload.cjs",
    platform: "node",
    target: "node12",
  });
  await build({
    entryPoints: { page: "src/views/page/browser/page-main.ts" },
    outdir: "dist",
    bundle: true,
    minify: true,
    banner: { js: `/* Includes uPlot.\n${readFileSync("node_modules/uplot/LICENSE", "utf8")} */` },
  });
}
