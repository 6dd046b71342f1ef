// Where this package's own files are. This module is one level below the root, in src/ and in dist/.
import { createRequire } from "node:module";
import { fileURLToPath } from "node:url";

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
