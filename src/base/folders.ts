import { existsSync, mkdirSync } from "node:fs";
import { dirname } from "node:path";

/** As `mkdirSync` with `recursive`, which calls a read-only file system "no such file". */
export function makeFolder(path: string): void {
  try {
    mkdirSync(path, { recursive: true });
  } catch (error) {
    let outermost = path;
    while (!existsSync(dirname(outermost)) && dirname(outermost) !== outermost) outermost = dirname(outermost);
    mkdirSync(outermost);
    throw error;
  }
}
