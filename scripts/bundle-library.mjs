// Builds what a job loads. `tensorglass run` loads dist/probe.cjs alone. dist/library.cjs has the rest of the public
// names, and takes what they share from the probe, so that a job which has both has one copy of our state.
import { isAscii } from "node:buffer";
import { readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { relative } from "node:path";
import { build } from "esbuild";
import { bundled, common, lazyBuiltins } from "./bundle-options.mjs";

const PROBE_ENTRY = "src/probe/attach/attach.ts";
const LIBRARY_ENTRY = "src/api/index.ts";
// Both are modules only, and so cannot be required under Jest.
const INLINED = ["fast-string-width", "fast-string-truncated-width"];

// CommonJS, since Jest's `require` cannot load a module.
// A job's heap holds the source, and V8 sizes its young generation by what survives the start, so it is kept small.
const compact = { minifyWhitespace: true, minifySyntax: true, lineLimit: 120 };
const commonJs = { ...bundled, outdir: undefined, format: "cjs", define: { "import.meta.url": "undefined" } };

/** The names that each module of the probe exports, by its file. */
async function exportsOfProbe() {
  const trial = { write: false, metafile: true, sourcemap: false };
  const { metafile: graph } = await build({ ...bundled, ...trial, entryPoints: [PROBE_ENTRY] });
  const { metafile } = await build({ ...common, ...trial, outdir: "out", entryPoints: Object.keys(graph.inputs) });
  return new Map(Object.values(metafile.outputs).map(({ entryPoint, exports }) => [entryPoint, exports]));
}

/** Stands in for the probe's modules. A name that nothing imports is shaken out. */
const takenFromProbe = (exportsByFile) => ({
  name: "taken-from-probe",
  setup(plugin) {
    plugin.onLoad({ filter: /\.ts$/ }, ({ path }) => {
      const file = relative(".", path);
      const lineOf = (name) => `export const ${name} = /* @__PURE__ */ (() => probe["${file} ${name}"])();`;
      const lines = exportsByFile.get(file)?.map(lineOf);
      return lines && { contents: lines.join("\n") };
    });
  },
});

export async function bundleLibrary() {
  const licences = INLINED.map((name) => `Includes ${name}.\n${readFileSync(`node_modules/${name}/license`, "utf8")}`);
  await build({
    ...commonJs,
    entryPoints: [LIBRARY_ENTRY],
    outfile: "dist/library.cjs",
    banner: { js: `/* ${licences.join("\n")} */\n"use strict";\nconst probe = require("./probe.cjs");` },
    plugins: [takenFromProbe(await exportsOfProbe()), lazyBuiltins],
  });
  const taken = [...readFileSync("dist/library.cjs", "utf8").matchAll(/probe\["(\S+) (\w+)"\]/g)];
  const exports = taken.map(([, file, name]) => `export { ${name} as "${file} ${name}" } from "./${file}";`);
  await build({
    ...commonJs,
    ...compact,
    stdin: { contents: [`export { attach } from "./${PROBE_ENTRY}";`, ...exports].join("\n"), resolveDir: "." },
    outfile: "dist/probe.cjs",
    banner: { js: '"use strict";' },
    plugins: [lazyBuiltins],
  });
  // One other character doubles a source's size on the job's heap.
  for (const file of ["dist/probe.cjs", "dist/library.cjs"].filter((each) => !isAscii(readFileSync(each))))
    throw new Error(`${file} must be ASCII. Escape the other characters of its regular expressions.`);

  // These two give each way of loading the package its names.
  const names = `{ ${Object.keys(createRequire(import.meta.url)("../dist/library.cjs")).join(", ")} }`;
  writeFileSync("dist/index.cjs", `const ${names} = require("./library.cjs");\nmodule.exports = ${names};\n`);
  writeFileSync("dist/index.js", `import library from "./index.cjs";\nexport const ${names} = library;\n`);
}
