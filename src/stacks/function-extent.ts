// Where a function ends in its source. V8 tells only where it begins.
import { readFileSync } from "node:fs";

const BLANK = -1;
/** `REOPENS` is such as `) {`, after parameters on lines of their own. */
const [PLAIN, CLOSES, REOPENS] = [0, 1, 2];

/** What the end of a function is told by, for each line. Indentation serves any language that has a source map. */
export class Outline {
  readonly #indents: Int32Array;
  readonly #kinds: Uint8Array;

  constructor(source: string) {
    const lines = source.split(/\r\n|[\n\r]/);
    const kindOf = (line: string) =>
      /^\s*[)\]}]/.test(line) ? (/([{([]|=>)\s*$/.test(line) ? REOPENS : CLOSES) : PLAIN;
    this.#indents = Int32Array.from(lines, (line) => line.search(/\S/));
    this.#kinds = Uint8Array.from(lines, kindOf);
  }

  get lineCount(): number {
    return this.#indents.length;
  }

  /** Of the function that begins on `firstLine`. It errs towards too early. Lines count from 1. */
  lastLineOf(firstLine: number): number {
    const first = this.#indents[firstLine - 1] ?? 0;
    for (let index = firstLine; index < this.lineCount; index++) {
      const indent = this.#indents[index] as number;
      if (indent === BLANK || indent > first || this.#kinds[index] === REOPENS) continue;
      return this.#kinds[index] === CLOSES ? index + 1 : index;
    }
    return this.lineCount;
  }
}

const outlines = new Map<string, Outline | null>();

/** Null where the file cannot be read. Each is read once, since a bundle may have many megabytes. */
export function outlineOf(file: string): Outline | null {
  try {
    if (!outlines.has(file)) outlines.set(file, new Outline(readFileSync(file, "utf8")));
  } catch {
    outlines.set(file, null);
  }
  return outlines.get(file) ?? null;
}
