// Where this package's own files are. This module is one level below the root, in src/ and in dist/.
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";
import type { Worker } from "node:worker_threads";

export function packagePath(relative: string): string {
  return fileURLToPath(new URL(`../${relative}`, import.meta.url));
}

/** For what only one feature needs, so that importing the package does not pay for it. */
export function load<T>(specifier: string): T {
  return createRequire(import.meta.url)(specifier);
}

/** The exports of the CommonJS modules that the job has loaded. */
export function loadedModules(file: RegExp): unknown[] {
  const modules = Object.entries(createRequire(import.meta.url).cache);
  return modules.filter(([name]) => file.test(name)).map(([, module]) => module?.exports ?? {});
}

/** On first use, since it loads Node's streams. */
export const threads = () => process.getBuiltinModule("node:worker_threads");

/** Without the job's own flags and preloads, which are not meant for it. */
export function startWorker(entry: string, workerData?: unknown): Worker {
  const env = { ...process.env, NODE_OPTIONS: "" };
  return new (threads().Worker)(packagePath(`dist/${entry}.js`), { execArgv: [], env, workerData });
}
