// A file's lines, one at a time, however an editor has saved it and while it still grows.
import { closeSync, openSync, readSync } from "node:fs";
import { messageOf } from "../../base/errors.js";
import { MAX_LINE_BYTES } from "../../format/format.js";

const CHUNK_BYTES = 1 << 18;
/** The first bytes of a file tell its encoding. */
const ENCODING_BYTES = 4;

/** A run cannot be read. The message has the cause and the fix. */
export class RunError extends Error {
  override readonly name = "RunError";
}

export interface Line {
  number: number;
  text: string;
  /** False for a last line with no line break, which may be cut short. It comes again when the file has grown. */
  isEnded: boolean;
}

/** A part of the file that can be read again. The bytes begin somewhere before the first of its lines. */
export interface Block {
  readonly from: number;
  to: number;
  readonly firstLine: number;
  lineCount: number;
}

const LINE_BREAK = /\r\n?|\n/;

const REFUSED_STARTS: [hex: string, problem: string][] = [
  ["fffe0000", "is UTF-32. Save it as UTF-8"],
  ["0000feff", "is UTF-32. Save it as UTF-8"],
  ["1f8b", "is compressed with gzip. Unpack it first"],
  ["504b0304", "is a zip archive. Unpack it first"],
];

/** Null for the first few bytes of what may be UTF-16. */
function encodingOf(path: string, start: Buffer): string | null {
  const hex = start.toString("hex", 0, ENCODING_BYTES);
  const refused = REFUSED_STARTS.find(([prefix]) => hex.startsWith(prefix));
  if (refused) throw new RunError(`${path} ${refused[1]}.`);
  if (start.length < ENCODING_BYTES && /^(..)*(00|fe|ff)/.test(hex)) return null;
  if (/^(fffe|(?!00)..00..00)/.test(hex)) return "utf-16le";
  return /^(feff|00(?!00)..00)/.test(hex) ? "utf-16be" : "utf-8";
}

export class LineCursor {
  /** That of the line which `read` gave last. */
  block: Block = { from: 0, to: 0, firstLine: 1, lineCount: 0 };
  #position = 0;
  /** Holds the first bytes of a character that was split between two reads. */
  #decoder: InstanceType<typeof TextDecoder> | undefined;
  #unended = "";
  #number = 1;
  #afterReturn = false;
  /** Stands in for the bytes from `at` on. */
  #end: { at: number; bytes: Buffer } | null = null;

  constructor(
    private readonly path: string,
    private readonly chunkBytes = CHUNK_BYTES,
  ) {}

  /** The bytes read so far. */
  get position(): number {
    return this.#position;
  }

  /** The lines between the last read and byte `size`, without blank ones. A read that is left early cannot be resumed. */
  *read(size: number, lostEnd: Buffer | null = null): Generator<Line> {
    if (size <= this.#position) return;
    this.#end = lostEnd && { at: size - lostEnd.length, bytes: lostEnd };
    // So few bytes hold no record, and may have been taken for the wrong encoding.
    if (this.#position < ENCODING_BYTES)
      [this.#position, this.#unended, this.#number, this.#afterReturn] = [0, "", 1, false];
    const file = this.#attempt(() => openSync(this.path, "r"));
    try {
      const chunk = Buffer.allocUnsafe(Math.min(this.chunkBytes, size - this.#position));
      while (this.#position < size) {
        const wanted = Math.min(chunk.length, size - this.#position);
        const bytes = this.#fill(chunk.subarray(0, wanted), file, this.#position);
        if (bytes.length === 0) break;
        if (this.#position === 0) {
          const encoding = encodingOf(this.path, bytes);
          if (!encoding) break;
          this.#decoder = new TextDecoder(encoding);
        }
        this.#beginBlockIfFull();
        const texts = this.#endedLinesOf(bytes);
        this.block.to = this.#position;
        this.block.lineCount = this.#number + texts.length - this.block.firstLine;
        for (const text of texts) {
          const number = this.#number++;
          if (text.trim()) yield { number, text, isEnded: true };
        }
      }
      if (this.#unended.trim()) yield { number: this.#number, text: this.#unended, isEnded: false };
    } finally {
      closeSync(file);
    }
  }

  /** The ended lines of a block that has been read before. */
  reread({ from, to, lineCount }: Block): string[] {
    const bytes = Buffer.allocUnsafe(to - from);
    const file = this.#attempt(() => openSync(this.path, "r"));
    try {
      const text = new TextDecoder(this.#decoder?.encoding).decode(this.#fill(bytes, file, from));
      return text.split(LINE_BREAK).slice(-lineCount - 1, -1);
    } finally {
      closeSync(file);
    }
  }

  /** Gives the part of `bytes` that it could fill. */
  #fill(bytes: Buffer, file: number, from: number): Buffer {
    const end = this.#end;
    const inFile = Math.max(0, Math.min(bytes.length, (end?.at ?? Infinity) - from));
    const length = this.#attempt(() => readSync(file, bytes, 0, inFile, from));
    const added = end && from + length >= end.at ? end.bytes.copy(bytes, length, from + length - end.at) : 0;
    return bytes.subarray(0, length + added);
  }

  #beginBlockIfFull(): void {
    if (this.#position - this.block.from < this.chunkBytes) return;
    // No character takes more than three bytes for each of its code units. UTF-16 must begin on an even byte.
    const from = Math.max(0, this.#position - 3 * this.#unended.length - 8);
    this.block = { from: from - (from % 2), to: this.#position, firstLine: this.#number, lineCount: 0 };
  }

  #endedLinesOf(bytes: Buffer): string[] {
    const decoded = this.#decoder?.decode(bytes, { stream: true }) ?? "";
    const text = this.#afterReturn && decoded.startsWith("\n") ? decoded.slice(1) : decoded;
    // Half a character decodes to nothing, and may yet be the second half of a CRLF.
    if (decoded) this.#afterReturn = decoded.endsWith("\r");
    const lines = text.split(text.includes("\r") ? LINE_BREAK : "\n");
    lines[0] = this.#unended + lines[0];
    if (lines[0].length > MAX_LINE_BYTES) {
      throw new RunError(
        `${this.path}: line ${this.#number} is longer than 16 MiB, which no line of a run is. If this is a run, delete that line.`,
      );
    }
    this.#position += bytes.length;
    this.#unended = lines.pop() as string;
    return lines;
  }

  #attempt<T>(step: () => T): T {
    try {
      return step();
    } catch (error) {
      throw new RunError(`${this.path} cannot be read: ${messageOf(error)}.`);
    }
  }
}

/** Undefined where the line is not JSON. */
export function parseLine(text: string): unknown {
  try {
    // Files that were joined have a byte order mark in the middle.
    return JSON.parse(text.charCodeAt(0) === 0xfeff ? text.slice(1) : text);
  } catch {
    return undefined;
  }
}
