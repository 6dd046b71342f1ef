// What a process was doing as it died. The run file lags by half a second, so this is kept in a small mapped file beside
// it, which a kill leaves as it was. docs/run-format.md has the layout.
import { closeSync, linkSync, openSync, readFileSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { decodeHeap, HEAP_CELL_COUNT, type HeapLevels } from "../addon/heap.js";
import { native } from "../addon/load.js";
import { RUN_DIR_VARIABLE } from "./format.js";
import type { FieldsOf } from "./records.js";

const [VERSION, STEP, UNLISTED, HEAP, SLOTS, CELL_COUNT] = [0, 1, 2, 8, 32, 512];
/** The path's id plus one, or 0 for a free slot; the start; and which repeat it is. */
const SLOT_CELLS = 3;
const TEXT_START = 8 * CELL_COUNT;
const HALF_BYTES = 14_336;
const FILE_BYTES = TEXT_START + 2 * HALF_BYTES;

const fileIn = (folder: string, id: string) => join(folder, `${id.replace(/[^\w-]/g, "")}.state`);

export interface LastState {
  /** Oldest first. Null where too many were open. */
  open: { pathId: number; start: number; repeat: number }[] | null;
  /** The latest, whose records the run file may lack. */
  paths: Map<number, FieldsOf<"path">>;
  step: number | null;
  heap: HeapLevels | null;
}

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

/** Null where there is none, or a damaged one. */
export function readLastState(runFile: string, id: string): LastState | null {
  try {
    const bytes = new Uint8Array(readFileSync(fileIn(dirname(runFile), id)));
    const cells = new Float64Array(bytes.buffer, 0, CELL_COUNT);
    if (bytes.length !== FILE_BYTES || cells[VERSION] !== 1) return null;
    const open = Array.from({ length: (CELL_COUNT - SLOTS) / SLOT_CELLS }, (_, slot) => {
      const [path = 0, start = 0, repeat = 0] = cells.subarray(SLOTS + SLOT_CELLS * slot);
      return { pathId: path - 1, start, repeat };
    }).filter(({ pathId, start }) => pathId >= 0 && Math.abs(start) < 1e10);
    const lines = new TextDecoder().decode(bytes.subarray(TEXT_START)).match(/\{[^\0\n]*\n/g) ?? [];
    const paths = lines.map((line): FieldsOf<"path"> => JSON.parse(line));
    return {
      open: cells[UNLISTED] === 0 ? open.sort((a, b) => a.start - b.start) : null,
      paths: new Map(paths.map((path) => [path.id, { ...path, name: String(path.name) }])),
      step: Number.isNaN(cells[STEP]) ? null : (cells[STEP] as number),
      heap: decodeHeap(cells.subarray(HEAP)),
    };
  } catch {
    return null;
  }
}
