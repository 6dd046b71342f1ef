// The package's install script: compiles the addon where the prebuilt one does not load.
// It never fails an install.
import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { localHeaders, root } from "./steps.mjs";

process.chdir(root);

const loads = (file) => spawnSync(process.execPath, ["-e", "require(process.argv[1])", file]).status === 0;
const isCheckout = existsSync("src"); // where scripts/build.mjs compiles it

if (process.platform === "linux" && !isCheckout && !loads(`./prebuilds/linux-${process.arch}/tensorglass.node`)) {
  const gyp = process.env.npm_config_node_gyp;
  const [command, ...args] = gyp?.endsWith(".js") ? [process.execPath, gyp] : ["node-gyp"];
  const flags = ["rebuild", "--jobs=max", "--loglevel=error", ...localHeaders];
  if (spawnSync(command, [...args, ...flags], { stdio: "inherit" }).status !== 0) {
    console.error("tensorglass: the native addon could not be compiled, so only times and tensors will be measured.");
    console.error("Install a C++17 compiler, make and Python, then run `npm rebuild tensorglass`.");
  }
}
