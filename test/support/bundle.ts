import { join } from "node:path";
import { build } from "esbuild";
import { root } from "../../scripts/steps.mjs";
import { scratchDir } from "./process.js";

// An ES bundle has no `require`, which the CommonJS inside it needs for Node's own modules.
const REQUIRE =
  'import { createRequire as requireFrom } from "node:module"; const require = requireFrom(import.meta.url);';

/** Bundles `contents` as a user would, into a folder with no node_modules above it. Gives the bundle's path. */
export async function bundleOf(contents, { format = "cjs", ...options } = {}) {
  const outfile = join(scratchDir(), `dist/app.${format === "cjs" ? "cjs" : "mjs"}`);
  await build({
    stdin: { contents, resolveDir: root, sourcefile: "app.js" },
    banner: { js: format === "esm" ? REQUIRE : "" },
    bundle: true,
    platform: "node",
    logLevel: "error",
    outfile,
    format,
    ...options,
  });
  return outfile;
}
