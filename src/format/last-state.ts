import { join } from "node:path";
import type { HeapLevels } from "./heap-cells.js";
import type { FieldsOf } from "./records.js";

export const [VERSION, STEP, UNLISTED, HEAP, SLOTS, CELL_COUNT] = [0, 1, 2, 8, 32, 512];
/** The path's id plus one, or 0 for a free slot; the start; and which repeat it is. */
export const SLOT_CELLS = 3;
export const TEXT_START = 8 * CELL_COUNT;
export const HALF_BYTES = 14_336;
export const FILE_BYTES = TEXT_START + 2 * HALF_BYTES;

export const fileIn = (folder: string, id: string) => join(folder, `${id.replace(/[^\w-]/g, "")}.state`);

export interface LastState {
  /** Oldest first. Null where too many were open. */
  open: { pathId: number; start: number; repeat: number }[] | null;
  /** The latest, whose records the run file may lack. */
  paths: Map<number, FieldsOf<"path">>;
  step: number | null;
  heap: HeapLevels | null;
}
