// One of a run's three tables as CSV. An unknown figure is an empty cell.

import { printable } from "../base/terminal.js";
import type { StoredRun } from "../run/run-folder.js";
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

function layoutOf(table: CsvTable, gpus: number): { head: string[]; rowsOf(record: NamedRecord): Cell[][] } {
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
    const keys = keysOf("sample", gpus);
    return {
      head: ["start_s", "duration_s", ...keys],
      rowsOf: (record) =>
        record.type === "sample" ? [[record.start, record.duration, ...keys.map((key) => record.values[key])]] : [],
    };
  }
  const keys = keysOf("section", gpus);
  return {
    head: ["section", "start_s", "duration_s", "finished", ...keys, "estimated"],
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
            ],
          ]
        : [],
  };
}

export function* toCsv(run: StoredRun, table: CsvTable): Generator<string> {
  // At least one, since a slow driver's card is not in the header.
  const gpus = run.files.reduce((most, { header }) => Math.max(most, header.gpus.length), 1);
  const { head, rowsOf } = layoutOf(table, gpus);
  yield toLine(["process", ...head]);
  for (const file of run.files) {
    for (const record of readNamed(run, file)) for (const row of rowsOf(record)) yield toLine([labelOf(file), ...row]);
  }
}
