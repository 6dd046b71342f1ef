import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

/** Finds the line of a test file that ends in the comment `// @mark`. */
export function markedLines(url) {
  const file = fileURLToPath(url);
  const lines = readFileSync(file, "utf8").split("\n");
  return (mark) => ({ file, line: lines.findIndex((line) => line.endsWith(`// @${mark}`)) + 1 });
}
