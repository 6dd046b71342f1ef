// Where a function ends in its source. V8 tells only where it begins.
import { readFileSync } from "node:fs";

const CLOSER = /^\s*[)\]}]/;
const OPENER = /([{([]|=>)\s*$/;

const indentOf = (line: string) => line.search(/\S/);

/** By indentation, which serves any language that has a source map. It errs towards too early. Lines count from 1. */
export function lastLineIn(lines: string[], firstLine: number): number {
  const indent = indentOf(lines[firstLine - 1] ?? "");
  for (let index = firstLine; index < lines.length; index++) {
    const line = lines[index] as string;
    if (indentOf(line) < 0 || indentOf(line) > indent) continue;
    if (!CLOSER.test(line)) return index;
    // Such as `) {`, after parameters on lines of their own.
    if (!OPENER.test(line)) return index + 1;
  }
  return lines.length;
}

/** Infinity where the file cannot be read. A script lasts to its file's end. */
export function lastLineOf(file: string, firstLine: number, isScript: boolean): number {
  try {
    const lines = readFileSync(file, "utf8").split(/\r\n|[\n\r]/);
    return isScript ? lines.length : lastLineIn(lines, firstLine);
  } catch {
    return Infinity;
  }
}
