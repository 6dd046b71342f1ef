// Builds the library with parts taken out, for a cost that no option can switch off.
import { readFileSync } from "node:fs";
import { relative, resolve } from "node:path";
import { build } from "esbuild";
import { bundled, lazyBuiltins } from "../bundle-options.mjs";

/** Each edit is a source file, a text in it, and what stands in for that. */
const PARTS = {
  "heap levels": [["src/probe/core.ts", 'watchesHeap: role.kind !== "launcher"', "watchesHeap: false"]],
  "host growth": [["src/probe/watches.ts", 'recordHostGrowth(core, leakSites === "full");', ""]],
  "allocation failures": [["src/probe/watches.ts", "recordAllocationFailures(core);", ""]],
  "last state": [
    ["src/probe/recording/recording.ts", "hasState ? LastStateFile.create(file) : null", "null"],
    ["src/probe/recording/whereabouts.ts", "threadEdges.add(", "(() => () => {})("],
  ],
};

/** What accounts for host memory, and says why a job died. */
export const MEMORY_AND_ENDING = Object.keys(PARTS);

/** Gives the file to import. Throws where the source has changed, so that no part stays in unnoticed. */
export async function buildWithout(name, parts) {
  const edits = parts.flatMap((part) => PARTS[part]);
  for (const [file, text] of edits) {
    if (!readFileSync(file, "utf8").includes(text)) throw new Error(`${file} no longer has ${text}. Update PARTS.`);
  }
  const edited = ({ path }) => {
    const own = edits.filter(([file]) => file === relative(".", path));
    const contents = own.reduce((source, [, text, other]) => source.replace(text, other), readFileSync(path, "utf8"));
    return { contents, loader: "ts" };
  };
  const outfile = resolve(`out/bench-${name}.js`);
  const withoutParts = { name: "without-parts", setup: (plugin) => plugin.onLoad({ filter: /\.ts$/ }, edited) };
  const entryPoints = ["src/api/index.ts"];
  await build({ ...bundled, outdir: undefined, outfile, entryPoints, plugins: [withoutParts, lazyBuiltins] });
  return outfile;
}
