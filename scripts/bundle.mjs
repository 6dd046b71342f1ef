// Few files per entry point: Node takes far longer to load many small ES modules than one large one.
import { readdirSync, rmSync } from "node:fs";
import { build } from "esbuild";

const common = { platform: "node", format: "esm", target: "node20.19", sourcemap: true, logLevel: "warning" };
const bundled = { ...common, outdir: "dist", bundle: true, packages: "external" };

export async function bundle() {
  rmSync("dist", { recursive: true, force: true });
  // Node 20 and 22 cannot parse `using`, so the examples are compiled too.
  const examples = readdirSync("examples").map((name) => `examples/${name}`);
  await build({ ...common, entryPoints: examples, outdir: "out/examples" });
  await build({ ...bundled, entryPoints: { "cluster-worker": "src/cluster/worker/main.ts" } });
  await build({ ...bundled, entryPoints: { index: "src/index.ts" } });
}
