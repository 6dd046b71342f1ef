// Few files per entry point: Node takes far longer to load many small ES modules than one large one.
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const common = { platform: "node", format: "esm", target: "node20.19", sourcemap: true, logLevel: "warning" };
const bundled = { ...common, outdir: "dist", bundle: true, packages: "external" };

export async function bundle() {
  rmSync("dist", { recursive: true, force: true });
  // Node 20 and 22 cannot parse `using`, so the examples are compiled too.
  const examples = readdirSync("examples").map((name) => `examples/${name}`);
  await build({ ...common, entryPoints: examples, outdir: "out/examples" });
  await build({
    ...bundled,
    // Shared, so that the preload and a job's own import are one instance.
    splitting: true,
    entryPoints: {
      index: "src/index.ts",
      attach: "src/cli/attach.ts",
    },
  });
  await build({
    ...bundled,
    entryPoints: {
      cli: "src/cli/main.ts",
      report: "src/report/index.ts",
      "cluster-worker": "src/cluster/worker/main.ts",
      "prometheus-worker": "src/export/prometheus-worker.ts",
    },
  });
  writeFileSync("dist/index.cjs", 'module.exports = require("./index.js");\n');
  await build({
    entryPoints: ["src/cli/preload.cts"],
    outfile: "dist/preload.cjs",
    platform: "node",
    target: "node12",
  });
  await build({
    entryPoints: { page: "src/report/page/main.ts" },
    outdir: "dist",
    bundle: true,
    minify: true,
    banner: { js: `/* Includes uPlot.\n${readFileSync("node_modules/uplot/LICENSE", "utf8")} */` },
  });
}
