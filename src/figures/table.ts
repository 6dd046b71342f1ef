import { printable } from "../base/printable.js";
import { clip, widthOf, wrap } from "../base/terminal.js";
import { type Figure, formatFigure } from "./figure.js";

export interface Column<Row> {
  title: string;
  cell(row: Row): string;
  left?: boolean;
  /** For the notes under the table. */
  figure?(row: Row): Figure | null;
}

const MAX_CELL_WIDTH = 60;
const NOTE_WIDTH = 100;

export function figureColumn<Row>(
  title: string,
  figure: (row: Row) => Figure | null,
  format: (value: number) => string,
): Column<Row> {
  const cell = (row: Row) => {
    const shown = figure(row);
    return shown ? formatFigure(shown, format) : "";
  };
  return { title, figure, cell };
}

/** One line for each reason why figures are estimated or unavailable, with the columns it concerns. */
function notes<Row>(rows: readonly Row[], columns: Column<Row>[], mark: string, quality: string): string[] {
  const titlesByReason = new Map<string, Set<string>>();
  for (const column of columns) {
    for (const row of rows) {
      const figure = column.figure?.(row);
      if (!figure?.reason || figure.quality !== quality) continue;
      titlesByReason.set(figure.reason, (titlesByReason.get(figure.reason) ?? new Set<string>()).add(column.title));
    }
  }
  return [...titlesByReason].map(([reason, titles]) =>
    wrap(`${mark} ${quality} (${[...titles].join(", ")}): ${printable(reason)}`, NOTE_WIDTH, "    "),
  );
}

export function formatTable<Row>(rows: readonly Row[], columns: Column<Row>[]): string {
  const padded = columns.map((column) => {
    const cells = [column.title, ...rows.map((row) => clip(printable(column.cell(row)), MAX_CELL_WIDTH))];
    const width = cells.reduce((widest, cell) => Math.max(widest, widthOf(cell)), 0);
    cells.splice(1, 0, "-".repeat(width));
    return cells.map((cell) => {
      const gap = " ".repeat(width - widthOf(cell));
      return column.left ? cell + gap : gap + cell;
    });
  });
  const lines = Array.from({ length: rows.length + 2 }, (_, line) =>
    padded
      .map((cells) => cells[line])
      .join("  ")
      .trimEnd(),
  );
  return [...lines, ...notes(rows, columns, "~  ", "estimated"), ...notes(rows, columns, "n/a", "unavailable")].join(
    "\n",
  );
}
