// Where this package's own files are, and what to say where a bundler has taken its code away from them.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import type { Worker } from "node:worker_threads";
import { ProfilingUnavailable } from "./errors.js";

const BUNDLED =
  "tensorglass is part of a bundle, away from its own files. Keep it external (for esbuild, --external:tensorglass), and install it beside the bundle.";

/** The library's own bundle is CommonJS, which has no `import.meta.url`. */
function ownFile(): string {
  if (import.meta.url?.startsWith("file:")) return fileURLToPath(import.meta.url);
  return typeof __filename === "string" ? __filename : process.execPath;
}

function isPackageRoot(folder: string): boolean {
  try {
    return JSON.parse(readFileSync(join(folder, "package.json"), "utf8")).name === "tensorglass";
  } catch {
    return false;
  }
}

let root: string | null | undefined;

/** Null in a bundle. This code is one level below the root in dist/, and two in src/. */
export function packageRoot(): string | null {
  if (root === undefined) root = ["..", "../.."].map((up) => join(dirname(ownFile()), up)).find(isPackageRoot) ?? null;
  return root;
}

/** Throws in a bundle, with the fix. */
export function packagePath(relative: string): string {
  const folder = packageRoot();
  if (folder === null) throw new ProfilingUnavailable(BUNDLED);
  return join(folder, relative);
}

/** For what only one feature needs, so that importing the package does not pay for it. */
export function load<T>(specifier: string): T {
  try {
    return createRequire(ownFile())(specifier);
  } catch (cause) {
    throw packageRoot() === null ? new ProfilingUnavailable(BUNDLED, { cause }) : cause;
  }
}

/** The files and exports of the CommonJS modules that the job has loaded. */
export function loadedFiles(file: RegExp): [name: string, exports: unknown][] {
  const modules = Object.entries(createRequire(ownFile()).cache);
  return modules.filter(([name]) => file.test(name)).map(([name, module]) => [name, module?.exports ?? {}]);
}

export const loadedModules = (file: RegExp) => loadedFiles(file).map(([, exports]) => exports);

/** `node:worker_threads` is loaded on first use, since it loads Node's streams. */
export const threads = () => process.getBuiltinModule("node:worker_threads");

/** The worker gets none of the job's own flags and preloads, which are not meant for it. */
export function startWorker(entry: string, workerData?: unknown): Worker {
  const env = { ...process.env, NODE_OPTIONS: "" };
  return new (threads().Worker)(packagePath(`dist/${entry}.js`), { execArgv: [], env, workerData });
}
