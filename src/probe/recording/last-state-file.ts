// Makes a profiler's last state, in which the addon keeps what the run file still lacks.

import { closeSync, openSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, resolve } from "node:path";
import { RUN_DIR_VARIABLE } from "../../format/format.js";
import { HEAP_CELL_COUNT } from "../../format/heap-cells.js";
import { STATE_CELL, stateFileIn } from "../../format/last-state.js";
import { type RunFile, withEitherLink } from "./run-file.js";

function removeAll(names: string[]): void {
  try {
    for (const name of names) rmSync(name, { force: true });
  } catch {
    // A reader ignores the state of a file that was closed.
  }
}

/** Makes the first of `names`, and links the others to it. Null, with nothing left behind, where that fails. */
function mapAs(names: string[], { appender, origin }: RunFile): ArrayBuffer | null {
  const [name, ...others] = names as [string, ...string[]];
  try {
    const file = openSync(name, "wx+");
    const memory = appender.keepState(file, origin, names);
    closeSync(file);
    for (const other of memory ? others : []) withEitherLink((link) => link(name, other));
    if (memory) return memory;
  } catch {
    // A kill then loses the last half second.
  }
  removeAll(names);
  return null;
}

export class LastStateFile {
  readonly #cells: Float64Array;

  private constructor(
    memory: ArrayBuffer,
    private readonly names: string[],
  ) {
    this.#cells = new Float64Array(memory, 0, STATE_CELL.checkpoints);
  }

  /** Null where no state can be had. */
  static create(file: RunFile): LastStateFile | null {
    const launchers = process.env[RUN_DIR_VARIABLE];
    // The launcher's run links to the run file of a job that has a folder of its own.
    const folders = new Set([dirname(file.appender.path), ...(launchers ? [resolve(launchers)] : [])]);
    const beside = [...folders].map((folder) => stateFileIn(folder, file.id));
    // A folder on NFS, say, cannot be mapped safely. A launcher fetches the state from elsewhere as the job ends.
    for (const names of launchers ? [beside, [stateFileIn(tmpdir(), file.id), ...beside]] : [beside]) {
      const memory = mapAs(names, file);
      if (memory) return new LastStateFile(memory, names);
    }
    return null;
  }

  get heapCells(): Float64Array {
    return this.#cells.subarray(STATE_CELL.heap, STATE_CELL.heap + HEAP_CELL_COUNT);
  }

  setStep(step: number): void {
    this.#cells[STATE_CELL.step] = step;
  }

  remove(): void {
    removeAll(this.names);
  }
}
