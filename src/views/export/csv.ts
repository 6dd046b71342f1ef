// One of a run's three tables as CSV. An unknown figure is an empty cell.

import { printable } from "../../base/printable.js";
import type { StoredRun } from "../../reader/files/run-folder.js";
import { keysOf, labelOf, type NamedRecord, readNamed } from "./named-records.js";

export const CSV_TABLES = ["sections", "samples", "metrics"] as const;
export type CsvTable = (typeof CSV_TABLES)[number];

type Cell = string | number | boolean | null | undefined;

/** A spreadsheet takes text that starts with one of these for a formula, unless an apostrophe comes first. */
function toCell(cell: Cell): string {
  if (typeof cell !== "string") return String(cell ?? "");
  const text = printable(cell).replace(/^\s*[=+\-@]/, "'$&");
  return /[",;]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

const toLine = (cells: Cell[]) => `${cells.map(toCell).join(",")}\r\n`;

/** The extras come last, so that the columns of the first release keep their places. */
function columnsOf(type: "sample" | "section", { files }: StoredRun): { keys: string[]; extras: string[] } {
  // At least one, since a slow driver's card is not in the header.
  const gpus = files.reduce((most, { header }) => Math.max(most, header.gpus.length), 1);
  const byFile = files.map(({ header }) => keysOf(type, header, gpus));
  return { keys: byFile[0]?.values ?? [], extras: [...new Set(byFile.flatMap(({ extras }) => extras))] };
}

function layoutOf(table: CsvTable, run: StoredRun): { head: string[]; rowsOf(record: NamedRecord): Cell[][] } {
  if (table === "metrics") {
    return {
      head: ["time_s", "phase", "step", "name", "value"],
      rowsOf: (record) =>
        record.type === "metrics"
          ? Object.entries(record.values).map(([name, value]) => [
              record.start,
              record.phase,
              record.step,
              name,
              Number(value),
            ])
          : [],
    };
  }
  if (table === "samples") {
    const keys = Object.values(columnsOf("sample", run)).flat();
    return {
      head: ["start_s", "duration_s", ...keys],
      rowsOf: (record) =>
        record.type === "sample" ? [[record.start, record.duration, ...keys.map((key) => record.values[key])]] : [],
    };
  }
  const { keys, extras } = columnsOf("section", run);
  return {
    head: ["section", "start_s", "duration_s", "finished", ...keys, "estimated", ...extras],
    rowsOf: (record) =>
      record.type === "section"
        ? [
            [
              record.names.join("/"),
              record.start,
              record.duration,
              record.finished,
              ...keys.map((key) => record.values[key]),
              record.estimated.join(" "),
              ...extras.map((key) => record.values[key]),
            ],
          ]
        : [],
  };
}

export function* toCsv(run: StoredRun, table: CsvTable): Generator<string> {
  const { head, rowsOf } = layoutOf(table, run);
  yield toLine(["process", ...head]);
  for (const file of run.files) {
    for (const record of readNamed(run, file)) for (const row of rowsOf(record)) yield toLine([labelOf(file), ...row]);
  }
}
