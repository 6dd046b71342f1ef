// The levels of a thread's heap, from the cells that the addon keeps.
import { HEAP_CELL } from "./exchange.js";

export type HeapLevels = Record<keyof typeof HEAP_CELL, number>;

export const HEAP_CELL_COUNT = Math.max(...Object.values(HEAP_CELL)) + 1;

/** Null where the addon has written none. */
export function decodeHeap(cells: Float64Array): HeapLevels | null {
  if (!((cells[HEAP_CELL.limitBytes] as number) > 0)) return null;
  return Object.fromEntries(Object.entries(HEAP_CELL).map(([name, cell]) => [name, cells[cell]])) as HeapLevels;
}
