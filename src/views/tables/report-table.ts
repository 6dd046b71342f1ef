import type { Figure } from "../../figures/figure.js";
import type { ProcessReport } from "../../reader/process-report.js";

/**
 * A cell whose figure is null stays empty. `sortedText` is for a text that makes sense only in the first order, and
 * `wholeText` is what a shortened one stands for.
 */
export type ReportColumn<Row> =
  | { title: string; text(row: Row): string; sortedText?(row: Row): string; wholeText?(row: Row): string }
  | { title: string; figure(row: Row): Figure | null; format(value: number): string };

export interface ReportTable<Row = unknown> {
  title: string;
  rows: Row[];
  columns: ReportColumn<Row>[];
}

export const table = <Row>(title: string, rows: Row[], columns: (ReportColumn<Row> | false)[]): ReportTable =>
  ({ title, rows, columns: columns.filter((column) => column !== false) }) as ReportTable;

type Of<Row> = Row & { process: string };

export function gather<Row>(processes: ProcessReport[], rowsOf: (process: ProcessReport) => Row[]) {
  const rows = processes.flatMap((process) =>
    rowsOf(process).map((row): Of<Row> => ({ ...row, process: process.label })),
  );
  const several = new Set(rows.map((row) => row.process)).size > 1;
  return [rows, several && { title: "Process", text: (row: Of<Row>) => row.process }] as const;
}

export const inThread = (name: string, thread: number) => (thread > 0 ? `worker ${thread}: ${name}` : name);
