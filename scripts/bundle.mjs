// One file for each entry point: Node takes far longer to load many small ES modules than one large one.
import { isAscii } from "node:buffer";
import { chmodSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { build } from "esbuild";
import { run } from "./steps.mjs";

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

// A tracer that picks the files to deploy, as in Next.js, resolves the portable module, and Node then asks for these.
const FILES_OF_NODE = `function filesOfNode() { return [${["index.js", "index.cjs", "library.js"].map((name) => `new URL("./${name}", import.meta.url)`)}]; }`;

const AS_COMMONJS = {
  format: "cjs",
  define: { "import.meta.url": "ownUrl" },
  banner: { js: '"use strict"; const ownUrl = require("node:url").pathToFileURL(__filename).href;' },
};

const smallEntry = (file, contents) =>
  build({
    ...bundled,
    ...(file.endsWith(".cjs") && AS_COMMONJS),
    outdir: undefined,
    outfile: `dist/${file}`,
    stdin: { contents, resolveDir: "src/entry" },
    sourcemap: false,
    plugins: [lazyBuiltins],
  });

/** Node gets a script with a code cache, by package.json's condition `node-addons`. Bundlers get a plain module. */
async function bundleLibrary() {
  const { metafile } = await build({
    ...bundled,
    entryPoints: { portable: "src/index.ts" },
    footer: { js: FILES_OF_NODE },
    plugins: [lazyBuiltins],
    metafile: true,
  });
  await build({
    ...bundled,
    entryPoints: { library: "src/entry/library.ts" },
    ...AS_COMMONJS,
    banner: { js: '(function (ownUrl) { "use strict"; const module = {};' },
    footer: { js: "return module.exports; })" },
    sourcemap: false,
    plugins: [lazyBuiltins],
  });
  const names = metafile.outputs["dist/portable.js"].exports.join(", ");
  const load = 'import { loadLibrary, writeCodeCache } from "./load.js";';
  // Jest's `require` cannot load a module.
  for (const file of ["index.js", "index.cjs"])
    await smallEntry(file, `${load} export const { ${names} } = loadLibrary();`);
  await smallEntry("attach.js", `${load} loadLibrary().attach();`);
  await smallEntry("write-code-cache.js", `${load} writeCodeCache();`);
  writeFileSync("dist/portable.cjs", 'module.exports = require("./portable.js");\n');
  if (!isAscii(readFileSync("dist/library.js")))
    throw new Error("dist/library.js is read as ASCII. Escape the other characters of its regular expressions.");
  run(process.execPath, ["dist/write-code-cache.js"]);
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
