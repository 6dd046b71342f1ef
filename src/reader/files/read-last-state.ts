import { readFileSync } from "node:fs";
import { dirname } from "node:path";
import { decodeHeap } from "../../format/heap-cells.js";
import {
  CELL_COUNT,
  FILE_BYTES,
  fileIn,
  type LastState,
  SLOT_CELLS,
  SLOTS,
  TEXT_START,
  UNLISTED,
  VERSION,
} from "../../format/last-state.js";
import type { FieldsOf } from "../../format/records.js";
import { HEAP } from "../model/collections.js";
import { STEP } from "../model/metric-stats.js";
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
