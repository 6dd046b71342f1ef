// The commands that read runs.
import { createWriteStream, statSync } from "node:fs";
import { pipeline } from "node:stream/promises";
import { messageOf } from "../base/errors.js";
import { printable } from "../base/printable.js";
import { comparedRunOf } from "../reader/compare/compare.js";
import { faultLinesOf, sideBySideOf } from "../reader/compare/side-by-side.js";
import { RunError } from "../reader/files/lines.js";
import { latestAttemptIn, RunFolder, type StoredRun } from "../reader/files/run-folder.js";
import { followLatestAttempt } from "../reader/live-run.js";
import { RunModel } from "../reader/model/run-model.js";
import { buildReport } from "../reader/report.js";
import { toCpuProfile } from "../views/export/cpu-profile.js";
import { type CsvTable, toCsv } from "../views/export/csv.js";
import { toJson } from "../views/export/json.js";
import { toPerfetto } from "../views/export/perfetto.js";
import { renderComparison } from "../views/page/comparison-page.js";
import { writePage } from "../views/page/html.js";
import { savePage } from "../views/page/markup.js";
import { PageServer } from "../views/page/server.js";
import { formatSideBySide } from "../views/terminal/comparison-text.js";
import { formatReport } from "../views/terminal/report-text.js";
import { complain, EXIT, printJson, styleFor, type Terminal, terminalSafe } from "./output.js";

const WRITE_CHARACTERS = 1 << 16;

function refuseToOverwrite({ files }: StoredRun, out: string | undefined): void {
  const target = out && statSync(out, { throwIfNoEntry: false });
  const isTarget = ({ path }: { path: string }) =>
    target && statSync(path).ino === target.ino && statSync(path).dev === target.dev;
  if (files.some(isTarget)) throw new RunError(`${out} is a file of the run itself. Choose another --out.`);
}

export function printReport(
  model: RunModel,
  stream: Terminal,
  { json = false, out, full }: { json?: boolean; out?: string; full?: boolean | undefined } = {},
): void {
  refuseToOverwrite(model.run, out);
  const data = buildReport(model);
  if (json) printJson(data);
  else stream.write(`${formatReport(data, styleFor(stream), full)}\n`);
  try {
    const page = writePage(model, data, out);
    if (!json) stream.write(`\nReport: ${printable(page)}\n`);
  } catch (error) {
    // Whoever asks for data may well be reading a folder that is not theirs.
    if (!json || out) throw error;
    complain(messageOf(error));
  }
}

/** With `serve`, the server keeps the process alive. */
export async function report(
  location: string,
  options: { json?: boolean; out?: string; serve?: number; full?: boolean },
): Promise<void> {
  if (options.serve === undefined) return printReport(new RunModel(location), process.stdout, options);
  const latestRun = followLatestAttempt(location);
  printReport(latestRun().model, process.stdout, options);
  const server = new PageServer();
  server.serve(latestRun);
  complain(`the page is at ${await server.listen(options.serve)} until Ctrl-C.`);
}

export function compare(
  a: string,
  others: string[],
  { threshold, only = [], json, out }: { threshold?: number; only?: string[]; json?: boolean; out?: string },
): void {
  if (only.length > 0 && threshold === undefined)
    throw new RunError("--only limits the gate, so it needs --threshold, such as --threshold 10.");
  // A gate on an earlier attempt would pass a build that it has never seen.
  for (const location of threshold === undefined ? [] : others) {
    const latest = latestAttemptIn(location);
    if (latest)
      throw new RunError(
        `${location} was used for several runs, and the gate would judge the first. Name the latest, ${latest}, or record into a new folder.`,
      );
  }
  const locations = [a, ...others];
  const models = locations.map((location) => new RunModel(location));
  for (const { run } of models) refuseToOverwrite(run, out);
  const runs = models.map(comparedRunOf);
  const all = sideBySideOf(runs, locations, threshold === undefined ? null : { thresholdPercent: threshold, only });
  if (json) printJson(all);
  else
    console.log(
      formatSideBySide(
        all,
        runs.map((run) => run.report),
      ),
    );
  const page = out && savePage(renderComparison(runs, all), out);
  if (page && !json) console.log(`\nPage: ${printable(page)}`);
  if (threshold === undefined) return;
  const faults = faultLinesOf(all);
  const worse = all.regressions.map(
    ({ section, figure, run }) => `${figure} of ${section}${others.length > 1 ? ` in ${run}` : ""}`,
  );
  for (const line of faults) complain(line);
  if (worse.length > 0) complain(`worse by more than ${threshold}%: ${worse.join(", ")}.`);
  if (faults.length + worse.length > 0) process.exitCode = EXIT.regression;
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
