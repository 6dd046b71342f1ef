// The records of one file. Each read goes on where the one before stopped.
import { basename } from "node:path";
import { plural } from "../../base/units.js";
import { claimsToBeHeader, judgeRecord, type RecordOf, type RunRecord } from "../../format/records.js";
import { type Block, LineCursor, parseLine } from "./lines.js";

const MAX_LISTED_LINES = 10;
const MAX_DEPTH = 200;

export type TimedRecord = RecordOf<"sample" | "section" | "totals" | "metrics">;

const isTimed = (record: RunRecord): record is TimedRecord =>
  record.type === "sample" || record.type === "section" || record.type === "totals" || record.type === "metrics";
const startOf = (record: RunRecord) => record.t - (record.type === "totals" ? record.overSeconds : 0);
const endOf = (record: RunRecord) => record.t + (record.type === "sample" || record.type === "section" ? record.d : 0);

export class RecordCursor {
  /** The latest time that a record reaches, on the file's clock. */
  lastSeconds = 0;
  /** The sections that are open at that time. */
  open: RecordOf<"open">["sections"] = [];
  /** What was read no longer holds: the file has shrunk, or a line that looked whole went on. Start a new cursor. */
  isOutdated = false;

  readonly #lines: LineCursor;
  readonly #paths = new Map<number, string[]>();
  /** Of each block: the earliest and the latest time in its timed records, which are not in order. */
  readonly #index: { block: Block; start: number; end: number }[] = [];
  /** The record of `#unendedLine`, which no block has until its line has ended. */
  #unended: TimedRecord | undefined;
  readonly #damaged = { count: 0, firstLines: [] as number[] };
  #isGarbled = false;
  #hasLostEnd = false;
  #headerLine: number | undefined;
  #secondHeader: { line: number; isEnded: boolean } | undefined;
  /** A last line that was whole but for its line break, and so has been read. */
  #unendedLine: number | undefined;

  constructor(private readonly path: string) {
    this.#lines = new LineCursor(path);
  }

  /** The valid records of known types, between the last read and byte `size`, of which `lostEnd` is the last part. */
  *read(size: number, lostEnd: Buffer | null = null): Generator<RunRecord> {
    // A process that was taken for dead may only have been stopped.
    this.isOutdated ||=
      size < this.#lines.position || (this.#hasLostEnd && (!lostEnd || size !== this.#lines.position));
    this.#hasLostEnd = lostEnd !== null;
    if (this.isOutdated || this.#secondHeader?.isEnded) return;
    for (const { text, number, isEnded } of this.#lines.read(size, lostEnd)) {
      const value = parseLine(text);
      const wasRead = number === this.#unendedLine;
      this.isOutdated = wasRead && value === undefined;
      if (this.isOutdated) return;
      if (!isEnded && typeof value === "object") this.#unendedLine = number;
      this.#headerLine ??= number;
      if (number > this.#headerLine && claimsToBeHeader(value)) {
        this.#secondHeader = { line: number, isEnded };
        return;
      }
      const verdict = judgeRecord(value);
      if (verdict === "damaged" && isEnded && this.#damaged.count++ < MAX_LISTED_LINES)
        this.#damaged.firstLines.push(number);
      if (verdict !== "valid") continue;
      const record = value as RunRecord;
      if (isTimed(record)) this.#addToIndex(record, isEnded);
      if (wasRead) continue;
      this.#note(record, text);
      yield record;
    }
  }

  /** Reads again the samples, sections and metrics that reach into a time, on the file's clock. */
  *between(from: number, to: number): Generator<TimedRecord> {
    const isWithin = (record: RunRecord) => Boolean(record) && startOf(record) <= to && endOf(record) >= from;
    for (const block of this.#blocksBetween(from, to)) {
      for (const text of this.#lines.reread(block).slice(0, (this.#secondHeader?.line ?? Infinity) - block.firstLine)) {
        const record = parseLine(text) as RunRecord;
        if (isWithin(record) && isTimed(record) && judgeRecord(record) === "valid") yield record;
      }
    }
    if (this.#unended && isWithin(this.#unended)) yield this.#unended;
  }

  /** What `between` would have to read. */
  bytesBetween(from: number, to: number): number {
    return this.#blocksBetween(from, to).reduce((sum, block) => sum + block.to - block.from, 0);
  }

  /** From the outermost section in. A path whose own line is lost still has its figures. */
  namesOf(pathId: number): string[] {
    return this.#paths.get(pathId) ?? [`(section ${pathId})`];
  }

  /** What has been skipped so far, and why. */
  get warnings(): string[] {
    const name = basename(this.path);
    const { count, firstLines } = this.#damaged;
    const listed = `${firstLines.join(", ")}${count > firstLines.length ? ", …" : ""}`;
    return [
      this.#isGarbled && `${name} is not UTF-8, so some names are garbled. Save it as UTF-8.`,
      this.#secondHeader &&
        `${name}: another run begins on line ${this.#secondHeader.line}, and was not read. Keep each in a file of its own.`,
      count > 0 && `${name}: skipped ${plural(count, "damaged line")} (line ${listed}). The rest was read.`,
    ].filter((warning) => typeof warning === "string");
  }

  #blocksBetween(from: number, to: number): Block[] {
    return this.#index.filter(({ start, end }) => start <= to && end >= from).map(({ block }) => block);
  }

  #addToIndex(record: TimedRecord, isEnded: boolean): void {
    this.#unended = isEnded ? undefined : record;
    const { block } = this.#lines;
    const last = this.#index.at(-1);
    if (last?.block !== block) this.#index.push({ block, start: startOf(record), end: endOf(record) });
    else [last.start, last.end] = [Math.min(last.start, startOf(record)), Math.max(last.end, endOf(record))];
  }

  #note(record: RunRecord, text: string): void {
    this.lastSeconds = Math.max(this.lastSeconds, endOf(record));
    if (record.type === "open") {
      this.open = record.sections;
    } else if (record.type === "section" && this.open.length > 0) {
      // The `open` record that says so may be in the part of the file that was lost.
      this.open = this.open.filter(([, start]) => start !== record.t);
    } else if (record.type === "path") {
      const parents = record.parent === null ? [] : this.namesOf(record.parent);
      this.#paths.set(record.id, [...parents.slice(-MAX_DEPTH), record.name]);
      // The writer escapes all but ASCII, so a bare replacement character is an editor's doing.
      this.#isGarbled ||= text.includes("\ufffd");
    }
  }
}
