// A file's lines, one at a time, however an editor has saved it.
import { closeSync, openSync, readSync } from "node:fs";
import { messageOf } from "../base/errors.js";
import { MAX_LINE_BYTES } from "./format.js";

const CHUNK_BYTES = 1 << 18;

/** A run cannot be read. The message has the cause and the fix. */
export class RunError extends Error {
  override readonly name = "RunError";
}

export interface Line {
  number: number;
  text: string;
  /** False for a last line with no line break, which may be cut short. */
  isEnded: boolean;
}

const REFUSED_STARTS: [hex: string, problem: string][] = [
  ["fffe0000", "is UTF-32. Save it as UTF-8"],
  ["0000feff", "is UTF-32. Save it as UTF-8"],
  ["1f8b", "is compressed with gzip. Unpack it first"],
  ["504b0304", "is a zip archive. Unpack it first"],
];

function encodingOf(path: string, start: Buffer): string {
  const hex = start.toString("hex", 0, 4);
  const refused = REFUSED_STARTS.find(([prefix]) => hex.startsWith(prefix));
  if (refused) throw new RunError(`${path} ${refused[1]}.`);
  if (/^(fffe|(?!00)..00..00)/.test(hex)) return "utf-16le";
  return /^(feff|00(?!00)..00)/.test(hex) ? "utf-16be" : "utf-8";
}

/** Of the first `size` bytes, so that a file that still grows reads the same each time. Blank lines are left out. */
export function* readLines(path: string, size: number): Generator<Line> {
  const attempt = <T>(step: () => T): T => {
    try {
      return step();
    } catch (error) {
      throw new RunError(`${path} cannot be read: ${messageOf(error)}.`);
    }
  };
  const file = attempt(() => openSync(path, "r"));
  try {
    const chunk = Buffer.allocUnsafe(Math.min(CHUNK_BYTES, size));
    let decoder: InstanceType<typeof TextDecoder> | undefined;
    let [rest, number, afterReturn] = ["", 1, false];
    for (let position = 0; position < size; ) {
      const length = attempt(() => readSync(file, chunk, 0, Math.min(chunk.length, size - position), position));
      if (length === 0) break;
      position += length;
      decoder ??= new TextDecoder(encodingOf(path, chunk.subarray(0, length)));
      let text = decoder.decode(chunk.subarray(0, length), { stream: true });
      if (afterReturn && text.startsWith("\n")) text = text.slice(1);
      afterReturn = text.endsWith("\r");
      const pieces = text.split(text.includes("\r") ? /\r\n?|\n/ : "\n");
      pieces[0] = rest + pieces[0];
      if (pieces[0].length > MAX_LINE_BYTES) {
        throw new RunError(
          `${path}: line ${number} is longer than 16 MiB, which no line of a run is. If this is a run, delete that line.`,
        );
      }
      rest = pieces.pop() as string;
      for (const piece of pieces) {
        if (piece.trim()) yield { number, text: piece, isEnded: true };
        number++;
      }
    }
    if (rest.trim()) yield { number, text: rest, isEnded: false };
  } finally {
    closeSync(file);
  }
}
