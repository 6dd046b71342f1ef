// One file for each entry point: Node takes far longer to load many small ES modules than one large one.
import { isAscii } from "node:buffer";
import { chmodSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { build } from "esbuild";

const common = { platform: "node", format: "esm", target: "node20.19", sourcemap: true, logLevel: "warning" };
const bundled = { ...common, outdir: "dist", bundle: true, packages: "external" };

/** Importing one of Node's modules evaluates all its lazy exports, which costs more than the whole package. */
const lazyBuiltins = {
  name: "lazy-builtins",
  setup(plugin) {
    plugin.onResolve({ filter: /^node:/ }, ({ path }) => ({ path, namespace: "builtin" }));
    plugin.onLoad({ filter: /./, namespace: "builtin" }, ({ path }) => {
      const exportOf = (name) =>
        `export const ${name} = /* @__PURE__ */ (() => process.getBuiltinModule("${path}").${name})();`;
      return { contents: Object.keys(process.getBuiltinModule(path)).map(exportOf).join("\n") };
    });
  },
};

/** The library in one file, as `plugin` changes its sources. `outfile` must be one level below the root, as in dist/. */
export const bundleVariant = (outfile, plugin) =>
  build({ ...bundled, outdir: undefined, outfile, entryPoints: ["src/index.ts"], plugins: [plugin, lazyBuiltins] });

/** CommonJS, since Jest's `require` cannot load a module. The small files beside it give each way of loading its names. */
async function bundleLibrary() {
  await build({
    ...bundled,
    entryPoints: ["src/library.ts"],
    outExtension: { ".js": ".cjs" },
    format: "cjs",
    define: { "import.meta.url": "undefined" },
    banner: { js: '"use strict";' },
    plugins: [lazyBuiltins],
  });
  // One other character doubles the source's size on the job's heap.
  if (!isAscii(readFileSync("dist/library.cjs")))
    throw new Error("dist/library.cjs must be ASCII. Escape the other characters of its regular expressions.");
  const { attach: _, ...library } = createRequire(import.meta.url)("../dist/library.cjs");
  const names = `{ ${Object.keys(library).join(", ")} }`;
  writeFileSync("dist/index.cjs", `const ${names} = require("./library.cjs");\nmodule.exports = ${names};\n`);
  writeFileSync("dist/index.js", `import library from "./index.cjs";\nexport const ${names} = library;\n`);
}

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
      watcher: "src/cli/watcher.ts",
      report: "src/report/index.ts",
      "onnx-profiling": "src/adapters/onnxruntime/profiling/index.ts",
      "cluster-worker": "src/cluster/worker/main.ts",
      "prometheus-worker": "src/export/prometheus-worker.ts",
    },
    plugins: [lazyBuiltins],
  });
  await build({
    ...bundled,
    entryPoints: { cli: "src/cli/entry.ts" },
    external: ["./main.js"],
    plugins: [lazyBuiltins],
    // To the shell, the second line is a command that does nothing.
    banner: { js: `#!/usr/bin/env sh\n":" /*\n${readFileSync("src/cli/entry.sh", "utf8")}*/;` },
  });
  chmodSync("dist/cli.js", 0o755);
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
