// One line at the bottom of a terminal, which makes way for whatever else is printed.

import { intercept, undoAll } from "../../../base/intercept.js";
import { printable } from "../../../base/printable.js";
import { clip, widthOf } from "../../../base/terminal.js";
import type { Undo } from "../../../probe/adapters/adapter-types.js";

export interface Terminal {
  isTTY?: boolean;
  columns?: number;
  write(text: string): unknown;
}

const ERASE = "\r\x1b[2K";
const MIN_BAR = 8;
const MAX_BAR = 24;

/** Later details are dropped first where the line is too narrow. `share` is null where the end is not known. */
export function layOut(head: string, share: number | null, details: string[], columns: number): string {
  const width = columns - 1;
  const barRoom = share === null ? 0 : MIN_BAR + 1;
  const shown = details.map(printable);
  const spare = () => width - widthOf(`${head} ${shown.join(" | ")}`);
  while (shown.length > 1 && spare() < barRoom) shown.pop();
  const cells = share === null || spare() < barRoom ? 0 : Math.min(spare() - 1, MAX_BAR);
  const done = Math.round(Math.min(share ?? 0, 1) * cells);
  const bar = cells > 0 ? `${"█".repeat(done)}${"░".repeat(cells - done)} ` : "";
  return clip(`${head} ${bar}${shown.join(" | ")}`, width);
}

export class ProgressBar {
  readonly #undos: Undo[] = [];
  #drawing = false;
  /** Someone has left the cursor in the middle of a line. */
  #lineIsTaken = false;
  #visible = false;

  constructor(readonly terminal: Terminal) {}

  draw(line: string): void {
    if (this.#undos.length === 0) this.#watchOutput();
    if (this.#lineIsTaken) return;
    this.#write(ERASE + line);
    this.#visible = true;
  }

  close(): void {
    this.#erase();
    this.#lineIsTaken = false;
    undoAll(this.#undos);
  }

  #erase(): void {
    if (this.#visible) this.#write(ERASE);
    this.#visible = false;
  }

  #write(text: string): void {
    this.#drawing = true;
    try {
      this.terminal.write(text);
    } finally {
      this.#drawing = false;
    }
  }

  #watchOutput(): void {
    const streams = new Set<Terminal>([this.terminal, process.stdout, process.stderr]);
    for (const stream of [...streams].filter((each) => each.isTTY)) {
      const undo = intercept(stream, "write", (next) => (...args) => {
        if (!this.#drawing && args[0]?.length > 0) {
          this.#erase();
          const last: unknown = args[0].at(-1);
          this.#lineIsTaken = last !== "\n" && last !== 10;
        }
        return next.apply(stream, args);
      });
      this.#undos.push(undo);
    }
    const erase = () => this.#erase();
    process.on("exit", erase);
    this.#undos.push(() => process.off("exit", erase));
  }
}
