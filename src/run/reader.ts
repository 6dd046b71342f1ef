// Finds a run's files, puts them on one clock, and streams their records.
import { readdirSync, type Stats, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { messageOf } from "../base/errors.js";
import { plural } from "../base/units.js";
import { FORMAT_VERSION } from "./format.js";
import { RunError, readLines } from "./lines.js";
import { claimsToBeHeader, type Header, isValidHeader, judgeRecord, type RunRecord } from "./records.js";

const OWN_NAME = /^(rank|launcher)-\d+.*\.jsonl$/;
const MAX_LISTED_LINES = 10;
const MAX_DEPTH = 200;

export interface StoredFile {
  path: string;
  size: number;
  header: Header;
  /** Where its `t` of 0 lies on the run's clock. */
  offsetSeconds: number;
}

export interface StoredRun {
  folder: string;
  startUnixSeconds: number;
  /** Launchers first, then by rank and by start. */
  files: StoredFile[];
  /** What was skipped, and why. Reading adds to it. */
  warnings: Set<string>;
}

function parse(text: string): unknown {
  try {
    // Files that were joined have a byte order mark in the middle.
    return JSON.parse(text.charCodeAt(0) === 0xfeff ? text.slice(1) : text);
  } catch {
    return undefined;
  }
}

/** Null for a file with nothing in it. */
function readHeader(path: string, size: number): Header | null {
  for (const { text, number, isEnded } of readLines(path, size)) {
    const header = parse(text);
    if (!claimsToBeHeader(header)) {
      if (!isEnded && '{"type":"header"'.startsWith(text.slice(0, 16))) return null;
      const cause = /^\s*[{[]\s*$/.test(text)
        ? "it has been reformatted, or is plain JSON, and a run has one record on each line"
        : `line ${number} is not a run's header`;
      throw new RunError(
        `${path} is not a tensorglass run: ${cause}. Give the folder that \`tensorglass run\` or runDir wrote.`,
      );
    }
    if (typeof header.version === "number" && header.version > FORMAT_VERSION) {
      throw new RunError(
        `${path} has run format ${header.version}, and this tensorglass reads up to ${FORMAT_VERSION}. Upgrade it: npm install tensorglass@latest`,
      );
    }
    if (!isValidHeader(header))
      throw new RunError(`${path}: the header on line ${number} is damaged. Restore the file from a copy.`);
    return header;
  }
  return null;
}

function statOf(path: string): Stats {
  try {
    return statSync(path);
  } catch (error) {
    const missing = (error as NodeJS.ErrnoException).code === "ENOENT";
    throw new RunError(
      missing ? `There is no run at ${path}: it does not exist.` : `${path} cannot be read: ${messageOf(error)}.`,
    );
  }
}

function listFiles(folder: string, warnings: Set<string>): string[] {
  const names = readdirSync(folder).sort(new Intl.Collator("en", { numeric: true }).compare);
  const own = names.filter((name) => OWN_NAME.test(name));
  const chosen = own.length > 0 ? own : names.filter((name) => name.endsWith(".jsonl"));
  const latest = names.findLast((name) => /^attempt-\d+$/.test(name));
  if (latest) warnings.add(`This is the first run in its folder. The latest is in ${join(folder, latest)}.`);
  if (chosen.length > 0) return chosen.map((name) => join(folder, name));
  const example = names.findLast((name) => statSync(join(folder, name), { throwIfNoEntry: false })?.isDirectory());
  const hint = example ? ` If it holds several runs, name one, such as ${join(folder, example)}.` : "";
  throw new RunError(`There is no run in ${folder}: it has no rank-N.jsonl.${hint}`);
}

/** `location` is a run's folder, or one of its files. */
export function openRun(location: string): StoredRun {
  const warnings = new Set<string>();
  const isFolder = statOf(location).isDirectory();
  const found = (isFolder ? listFiles(location, warnings) : [location]).flatMap((path) => {
    const stats = statOf(path);
    if (!stats.isFile()) throw new RunError(`${path} is not a regular file. Save the run to one first.`);
    const header = readHeader(path, stats.size);
    if (!header) warnings.add(`${basename(path)} is empty, and was skipped.`);
    return header ? [{ path, size: stats.size, header }] : [];
  });
  if (found.length === 0)
    throw new RunError(`The run at ${location} is empty: its job ended before anything was written.`);

  const distinct = [...new Map(found.toReversed().map((file) => [file.header.id, file])).values()];
  for (const file of found)
    if (!distinct.includes(file)) warnings.add(`${basename(file.path)} is a copy of another file, and was skipped.`);
  const startUnixSeconds = distinct.reduce((first, { header }) => Math.min(first, header.startUnixSeconds), Infinity);
  const files = distinct
    .map((file) => ({ ...file, offsetSeconds: file.header.startUnixSeconds - startUnixSeconds }))
    .sort(
      (a, b) =>
        a.header.role.localeCompare(b.header.role) ||
        a.header.rank - b.header.rank ||
        a.offsetSeconds - b.offsetSeconds,
    );
  return { folder: isFolder ? location : dirname(location), startUnixSeconds, files, warnings };
}

/** The valid records of known types. `paths` is filled with the names of each path as its record passes. */
export function* readRecords(run: StoredRun, file: StoredFile, paths: Map<number, string[]>): Generator<RunRecord> {
  const name = basename(file.path);
  const damaged: number[] = [];
  let [damagedCount, isHeader] = [0, true];
  for (const { text, number, isEnded } of readLines(file.path, file.size)) {
    const record = parse(text) as RunRecord;
    if (claimsToBeHeader(record) && !isHeader) {
      run.warnings.add(
        `${name}: another run begins on line ${number}, and was not read. Keep each in a file of its own.`,
      );
      break;
    }
    isHeader = false;
    const verdict = judgeRecord(record);
    if (verdict === "damaged" && isEnded && damagedCount++ < MAX_LISTED_LINES) damaged.push(number);
    if (verdict !== "valid") continue;
    if (record.type === "path") {
      const parents = record.parent === null ? [] : namesOf(paths, record.parent);
      paths.set(record.id, [...parents.slice(-MAX_DEPTH), record.name]);
      // The writer escapes all but ASCII, so a bare one is an editor's doing.
      if (text.includes("\ufffd"))
        run.warnings.add(`${name} is not UTF-8, so some names are garbled. Save it as UTF-8.`);
    }
    yield record;
  }
  if (damagedCount === 0) return;
  const listed = `${damaged.join(", ")}${damagedCount > damaged.length ? ", …" : ""}`;
  run.warnings.add(`${name}: skipped ${plural(damagedCount, "damaged line")} (line ${listed}). The rest was read.`);
}

/** From the outermost section in. A path whose own line is lost still has its figures. */
export const namesOf = (paths: Map<number, string[]>, id: number) => paths.get(id) ?? [`(section ${id})`];

/** How far a file has got, and which of its sections were open there. */
export class FileProgress {
  last = 0;
  open: [path: number, start: number][] = [];

  note(record: RunRecord): void {
    this.last = Math.max(this.last, record.t + (record.type === "sample" || record.type === "section" ? record.d : 0));
    if (record.type === "open") this.open = record.sections;
    // The `open` record that says so may be in the part of the file that was lost.
    if (record.type === "section" && this.open.length > 0)
      this.open = this.open.filter(([, start]) => start !== record.t);
  }
}
