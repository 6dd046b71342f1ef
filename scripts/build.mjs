// Installs and builds whatever is missing or stale, so that a fresh clone needs no step before `npm start`.
import { existsSync } from "node:fs";
import { isStale, localHeaders, root, run, tool } from "./steps.mjs";

const BUNDLING = ["bundle", "bundle-library", "bundle-options"].map((name) => `scripts/${name}.mjs`);

process.chdir(root);

if (!existsSync("node_modules/esbuild") || isStale("node_modules/.package-lock.json", ["package-lock.json"])) {
  console.error("Installing dependencies…");
  run("npm", ["ci", "--ignore-scripts", "--include=dev", "--no-audit", "--no-fund", "--loglevel=error"]);
}

if (process.platform === "linux" && isStale("build/Release/tensorglass.node", ["native", "binding.gyp"])) {
  console.error("Compiling the native addon…");
  tool("node-gyp", ["configure", "build", "--jobs=max", "--loglevel=error", ...localHeaders], { quiet: true });
}

if (isStale("dist/index.js", ["src", "examples", ...BUNDLING])) {
  const { bundle } = await import("./bundle.mjs");
  await bundle();
}

if (process.argv.includes("--doubles")) {
  const { buildDoubles } = await import("../test/doubles/build.mjs");
  buildDoubles();
}
