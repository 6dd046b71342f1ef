// The levels of a thread's heap, from the cells that the addon keeps.

/** An array in which the addon keeps the levels of the thread's heap. */
export const HEAP_CELL = {
  usedBytes: 0,
  residentBytes: 1,
  limitBytes: 2,
  bufferBytes: 3,
  // Cell 4 is unused. The others keep their places, since the state that a killed job leaves is stored.
  fullCollections: 5,
  /** The rest are of the last full collection: its time on the sampler's clock, and what it left. */
  collectedAt: 6,
  keptBytes: 7,
  keptBufferBytes: 8,
  /** 1 where V8 collected all that it could, as it does before it gives up. */
  wasLastResort: 9,
} as const;

export type HeapLevels = Record<keyof typeof HEAP_CELL, number>;

export const HEAP_CELL_COUNT = Math.max(...Object.values(HEAP_CELL)) + 1;

/** Null where the addon has written none. */
export function decodeHeap(cells: Float64Array): HeapLevels | null {
  if (!((cells[HEAP_CELL.limitBytes] as number) > 0)) return null;
  return Object.fromEntries(Object.entries(HEAP_CELL).map(([name, cell]) => [name, cells[cell]])) as HeapLevels;
}
