import { closeSync, linkSync, openSync, rmSync } from "node:fs";
import { RUN_DIR_VARIABLE } from "../../format/format.js";
import { HEAP_CELL_COUNT } from "../../format/heap-cells.js";
import {
  CELL_COUNT,
  FILE_BYTES,
  fileIn,
  HALF_BYTES,
  HEAP,
  SLOT_CELLS,
  SLOTS,
  STEP,
  TEXT_START,
  UNLISTED,
  VERSION,
} from "../../format/last-state.js";
import type { FieldsOf } from "../../format/records.js";
import { native } from "../addon/load.js";
export class LastStateFile {
  readonly #cells: Float64Array;
  readonly #text: Buffer;
  #textEnd = 0;

  private constructor(
    memory: ArrayBuffer,
    private readonly names: string[],
  ) {
    this.#cells = new Float64Array(memory, 0, CELL_COUNT);
    this.#text = Buffer.from(memory, TEXT_START);
    this.#cells.set([1, Number.NaN], VERSION);
  }

  /** `id` is that of the run file's header. Null where the file cannot be had, which only costs precision. */
  static create(folder: string, id: string): LastStateFile | null {
    const names: string[] = [];
    let memory: ArrayBuffer | null | undefined;
    try {
      const file = openSync(fileIn(folder, id), "wx+");
      names.push(fileIn(folder, id));
      memory = native().addon?.mapFile(file, FILE_BYTES);
      closeSync(file);
      // The launcher's run links to the run file of a job that has a folder of its own.
      const launchers = fileIn(process.env[RUN_DIR_VARIABLE] || folder, id);
      if (launchers !== names[0]) linkSync(fileIn(folder, id), launchers);
      names.push(launchers);
    } catch {
      // What has been made so far is used, or removed below.
    }
    if (memory) return new LastStateFile(memory, names);
    removeAll(names);
    return null;
  }

  get heapCells(): Float64Array {
    return this.#cells.subarray(HEAP, HEAP + HEAP_CELL_COUNT);
  }

  /** Two halves take turns, so that the latest paths are always there. */
  addPath(path: FieldsOf<"path">): void {
    const line = Buffer.from(`${JSON.stringify(path)}\n`);
    const half = this.#textEnd >= HALF_BYTES ? 1 : 0;
    if (this.#textEnd + line.length >= (half + 1) * HALF_BYTES) {
      this.#textEnd = (1 - half) * HALF_BYTES;
      this.#text.fill(0, this.#textEnd, this.#textEnd + HALF_BYTES);
    }
    this.#textEnd += line.copy(this.#text, this.#textEnd);
  }

  begin(slot: number, pathId: number, start: number, repeat: number): void {
    const cells = this.#cells;
    const at = SLOTS + SLOT_CELLS * slot;
    if (at >= CELL_COUNT) {
      (cells[UNLISTED] as number)++;
      return;
    }
    cells[at + 1] = start;
    cells[at + 2] = repeat;
    cells[at] = pathId + 1;
  }

  end(slot: number): void {
    const at = SLOTS + SLOT_CELLS * slot;
    if (at < CELL_COUNT) this.#cells[at] = 0;
    else (this.#cells[UNLISTED] as number)--;
  }

  setStep(step: number): void {
    this.#cells[STEP] = step;
  }

  remove(): void {
    removeAll(this.names);
  }
}

function removeAll(names: string[]): void {
  try {
    for (const name of names) rmSync(name, { force: true });
  } catch {
    // A reader ignores the state of a file that was closed.
  }
}
