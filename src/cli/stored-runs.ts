// The commands that read runs.
import { createWriteStream, statSync } from "node:fs";
import { pipeline } from "node:stream/promises";
import { compareRuns, formatComparison, regressionsOf } from "../analysis/compare.js";
import { buildReport } from "../analysis/report.js";
import { RunModel } from "../analysis/run-model.js";
import { messageOf } from "../base/errors.js";
import { printable } from "../base/terminal.js";
import { toCpuProfile } from "../export/cpu-profile.js";
import { type CsvTable, toCsv } from "../export/csv.js";
import { toJson } from "../export/json.js";
import { toPerfetto } from "../export/perfetto.js";
import { writePage } from "../report/html.js";
import { formatReport } from "../report/text.js";
import { RunError } from "../run/lines.js";
import { RunFolder, type StoredRun } from "../run/run-folder.js";
import { complain, EXIT, printJson, styleFor, type Terminal, terminalSafe } from "./output.js";

const WRITE_CHARACTERS = 1 << 16;

function refuseToOverwrite({ files }: StoredRun, out: string | undefined): void {
  const target = out && statSync(out, { throwIfNoEntry: false });
  const isTarget = ({ path }: { path: string }) =>
    target && statSync(path).ino === target.ino && statSync(path).dev === target.dev;
  if (files.some(isTarget)) throw new RunError(`${out} is a file of the run itself. Choose another --out.`);
}

export function printReport(
  location: string,
  stream: Terminal,
  { json = false, out }: { json?: boolean; out?: string } = {},
): void {
  const model = new RunModel(location);
  refuseToOverwrite(model.run, out);
  const data = buildReport(model);
  if (json) printJson(data);
  else stream.write(`${formatReport(data, styleFor(stream))}\n`);
  try {
    const page = writePage(model, data, out);
    if (!json) stream.write(`\nReport: ${printable(page)}\n`);
  } catch (error) {
    // Whoever asks for data may well be reading a folder that is not theirs.
    if (!json || out) throw error;
    complain(messageOf(error));
  }
}

export function report(location: string, options: { json?: boolean; out?: string }): void {
  printReport(location, process.stdout, options);
}

export function compare(a: string, b: string, { threshold, json }: { threshold?: number; json?: boolean }): void {
  const comparison = compareRuns(new RunModel(a), new RunModel(b));
  const regressions = threshold === undefined ? [] : regressionsOf(comparison, threshold);
  if (json) printJson({ ...comparison, regressions });
  else console.log(formatComparison(comparison));
  if (regressions.length === 0) return;
  complain(
    `worse by more than ${threshold}%: ${regressions.map(({ section, figure }) => `${figure} of ${section}`).join(", ")}.`,
  );
  process.exitCode = EXIT.regression;
}

function* batched(pieces: Iterable<string>): Generator<string> {
  let batch = "";
  for (const piece of pieces) {
    batch += piece;
    if (batch.length < WRITE_CHARACTERS) continue;
    yield terminalSafe(batch);
    batch = "";
  }
  yield terminalSafe(batch);
}

export async function exportRun(
  location: string,
  { format, table, out }: { format: "perfetto" | "csv" | "json" | "cpuprofile"; table: CsvTable; out?: string },
): Promise<void> {
  const run = new RunFolder(location).scan();
  refuseToOverwrite(run, out);
  const pieces = {
    perfetto: toPerfetto,
    csv: toCsv,
    json: toJson,
    cpuprofile: () => toCpuProfile(new RunModel(location)),
  }[format](run, table);
  try {
    await pipeline(batched(pieces), out ? createWriteStream(out) : process.stdout);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EPIPE") return;
    throw error instanceof RunError ? error : new RunError(`The export cannot be written: ${messageOf(error)}.`);
  }
  for (const warning of run.warnings) complain(warning);
}
