// What the build scripts share. It imports only Node's own modules, since it runs before `npm ci`.
import { spawnSync } from "node:child_process";
import { existsSync, readdirSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

export const root = fileURLToPath(new URL("..", import.meta.url));

/** Where scripts/install-test-tools.sh puts things. */
export const toolsDir = process.env.TENSORGLASS_TOOLS ?? join(homedir(), ".cache/tensorglass-tools");

export function findProgram(...names) {
  const folders = [
    join(toolsDir, "consumers/bin"),
    ...(process.env.PATH ?? "").split(delimiter),
    join(toolsDir, "nvcc/bin"),
  ];
  return names.flatMap((name) => folders.map((folder) => join(folder, name))).find(existsSync);
}

export const nodeHeaders = resolve(process.execPath, "../../include/node");

/** Flags that keep node-gyp from downloading the headers that came with Node. */
export const localHeaders = existsSync(join(nodeHeaders, "common.gypi"))
  ? [`--nodedir=${resolve(nodeHeaders, "../..")}`]
  : [];

/** The folder that has both nvml.h and cuda.h, if one does. */
export const nvidiaHeaders = [join(toolsDir, "headers/targets/x86_64-linux/include"), "/usr/local/cuda/include"].find(
  (folder) => existsSync(join(folder, "nvml.h")) && existsSync(join(folder, "cuda.h")),
);

function newest(path) {
  const stats = statSync(path);
  if (!stats.isDirectory()) return stats.mtimeMs;
  return Math.max(0, ...readdirSync(path).map((name) => newest(join(path, name))));
}

export function isStale(output, inputs) {
  return !existsSync(output) || inputs.some((input) => newest(input) > statSync(output).mtimeMs);
}

/** Exits if the command fails. A quiet one shows its output only then. */
export function run(command, args, { quiet = false, ...options } = {}) {
  const result = spawnSync(command, args, { stdio: quiet ? "pipe" : ["ignore", 2, 2], encoding: "utf8", ...options });
  if (result.status === 0) return result.stdout;
  console.error(result.error?.message ?? `${result.stdout ?? ""}${result.stderr ?? ""}`);
  console.error(`Failed: ${command} ${args.join(" ")}`);
  process.exit(result.status ?? 1);
}

export function tool(name, args, options) {
  return run(join(root, "node_modules/.bin", name), args, options);
}
