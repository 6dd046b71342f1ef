// The last state of version 1, which runs of tensorglass 0.1.0 have. It tells only where its process was.
import type { FieldsOf } from "../../format/records.js";
import { parseLine } from "./lines.js";

const [UNLISTED, SLOTS, CELL_COUNT, FILE_BYTES] = [2, 32, 512, 32_768];
/** The path's id plus one, or 0 for a free slot; the start; and which repeat it is. */
const SLOT_CELLS = 3;

/** Null for a state of another version, or a damaged one. */
export function placeInFirstState(bytes: Uint8Array) {
  const cells = new Float64Array(bytes.buffer);
  if (bytes.length !== FILE_BYTES || cells[0] !== 1) return null;
  const open = Array.from({ length: (CELL_COUNT - SLOTS) / SLOT_CELLS }, (_, slot) => {
    const [path = 0, start = 0, repeat = 0] = cells.subarray(SLOTS + SLOT_CELLS * slot);
    return { pathId: path - 1, start, repeat };
  }).filter(({ pathId, start }) => pathId >= 0 && Math.abs(start) < 1e10);
  const lines = new TextDecoder().decode(bytes.subarray(8 * CELL_COUNT)).match(/\{[^\0\n]*\n/g) ?? [];
  const paths = lines.flatMap((line) => (parseLine(line) as FieldsOf<"path"> | undefined) ?? []);
  return {
    open: cells[UNLISTED] === 0 ? open.sort((a, b) => a.start - b.start) : null,
    paths: new Map(paths.map((path) => [path.id, { ...path, name: String(path.name) }])),
  };
}
