// Finds a run's files, as often as asked, and puts them on one clock.

import { readdirSync, type Stats, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { messageOf } from "../../base/errors.js";
import { FORMAT_NAME, FORMAT_VERSION } from "../../format/format.js";
import { claimsToBeHeader, damagedFieldOf, type Header } from "../../format/records.js";
import { LineCursor, parseLine, RunError } from "./lines.js";
import { isAlive, SILENCE_SECONDS } from "./liveness.js";
import { readLostEnd } from "./read-last-state.js";
import { startsOf } from "./run-clock.js";

const OWN_NAME = /^(rank|launcher)-\d+.*\.jsonl$/;
const HEADER_CHUNK_BYTES = 4096;

/** There is nothing to read, which for a job that is starting may change. */
export class EmptyRunError extends RunError {}

export interface StoredFile {
  path: string;
  /** With its `lostEnd`. */
  size: number;
  /** What a process that died had not yet written. It is read as the end of the file. */
  lostEnd: Buffer | null;
  modifiedMs: number;
  /** The same object in each scan, for as long as the file is the same. */
  header: Header;
  /** Where its `t` of 0 lies on the run's clock. */
  offsetSeconds: number;
}

export interface StoredRun {
  folder: string;
  startUnixSeconds: number;
  /** Launchers first, then by rank and by start. */
  files: StoredFile[];
  /** What was skipped, and why. An export adds what it skips. */
  warnings: Set<string>;
}

/** Null for a file whose header is not yet written. */
function readHeader(path: string, size: number): Header | null {
  for (const { text, number, isEnded } of new LineCursor(path, HEADER_CHUNK_BYTES).read(size)) {
    const header = parseLine(text);
    const damaged = (cause: string) =>
      new RunError(`${path}: the header on line ${number} is damaged: ${cause}. Restore the file from a copy.`);
    if (!claimsToBeHeader(header)) {
      if (!isEnded && '{"type":"header"'.startsWith(text.slice(0, 16))) return null;
      if (header === undefined && text.includes(`"${FORMAT_NAME}"`)) throw damaged("it is not valid JSON");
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
    const field = damagedFieldOf(header);
    if (field) throw damaged(`"${field}" is wrong or missing`);
    return header as Header;
  }
  return null;
}

function statOf(path: string): Stats {
  try {
    return statSync(path);
  } catch (error) {
    throw (error as NodeJS.ErrnoException).code === "ENOENT"
      ? new EmptyRunError(`There is no run at ${path}: it does not exist.`)
      : new RunError(`${path} cannot be read: ${messageOf(error)}.`);
  }
}

function lostEndOf(path: string, header: Header, { size, mtimeMs }: Stats): Buffer | null {
  const isSilent = Date.now() - mtimeMs > 1000 * (SILENCE_SECONDS + header.intervalSeconds);
  return isSilent || !isAlive(header) ? readLostEnd(path, header.id, size) : null;
}

const namesIn = (folder: string) => readdirSync(folder).sort(new Intl.Collator("en", { numeric: true }).compare);
const isAttempt = (name: string) => /^attempt-\d+$/.test(name);

/** Where later runs went, because the folder held one already. Null where there are none. */
export function latestAttemptIn(location: string): string | null {
  const latest = statOf(location).isDirectory() && namesIn(location).findLast(isAttempt);
  return latest ? join(location, latest) : null;
}

function listFiles(folder: string, warnings: Set<string>): string[] {
  const names = namesIn(folder);
  const own = names.filter((name) => OWN_NAME.test(name));
  const chosen = own.length > 0 ? own : names.filter((name) => name.endsWith(".jsonl"));
  const latest = names.findLast(isAttempt);
  if (latest) warnings.add(`This is the first run in its folder. The latest is in ${join(folder, latest)}.`);
  if (chosen.length > 0) return chosen.map((name) => join(folder, name));
  const example = names.findLast((name) => statSync(join(folder, name), { throwIfNoEntry: false })?.isDirectory());
  const hint = example ? ` If it holds several runs, name one, such as ${join(folder, example)}.` : "";
  throw new EmptyRunError(`There is no run in ${folder}: it has no rank-N.jsonl.${hint}`);
}

export class RunFolder {
  readonly #seen = new Map<string, { stats: Stats; header: Header | null }>();

  /** `location` is a run's folder, or one of its files. */
  constructor(private readonly location: string) {}

  /** The files as they are now. Their sizes are fixed, so that a file that still grows reads the same each time. */
  scan(): StoredRun {
    const { location } = this;
    const warnings = new Set<string>();
    const isFolder = statOf(location).isDirectory();
    const found = (isFolder ? listFiles(location, warnings) : [location]).flatMap((path) => {
      const stats = statOf(path);
      if (!stats.isFile()) throw new RunError(`${path} is not a regular file. Save the run to one first.`);
      const header = this.#headerOf(path, stats);
      if (!header) warnings.add(`${basename(path)} is empty, and was skipped.`);
      if (!header) return [];
      const lostEnd = lostEndOf(path, header, stats);
      return [{ path, size: stats.size + (lostEnd?.length ?? 0), lostEnd, modifiedMs: stats.mtimeMs, header }];
    });
    if (found.length === 0)
      throw new EmptyRunError(
        `The run at ${location} is empty: its job ended before anything was written, or its files were emptied.`,
      );

    const distinct = [...new Map(found.toReversed().map((file) => [file.header.id, file])).values()];
    for (const file of found)
      if (!distinct.includes(file)) warnings.add(`${basename(file.path)} is a copy of another file, and was skipped.`);
    const starts = startsOf(distinct.map(({ header }) => header));
    const startUnixSeconds = [...starts.values()].reduce((first, start) => Math.min(first, start));
    const files = distinct
      .map((file) => ({ ...file, offsetSeconds: (starts.get(file.header) as number) - startUnixSeconds }))
      .sort(
        (a, b) =>
          a.header.role.localeCompare(b.header.role) ||
          a.header.rank - b.header.rank ||
          a.offsetSeconds - b.offsetSeconds,
      );
    return { folder: isFolder ? location : dirname(location), startUnixSeconds, files, warnings };
  }

  /** A file that has changed may have been replaced, which only its header tells. */
  #headerOf(path: string, stats: Stats): Header | null {
    const before = this.#seen.get(path);
    if (before?.stats.size === stats.size && before.stats.ctimeMs === stats.ctimeMs) return before.header;
    const read = readHeader(path, stats.size);
    const header = before && isDeepStrictEqual(read, before.header) ? before.header : read;
    this.#seen.set(path, { stats, header });
    return header;
  }
}
