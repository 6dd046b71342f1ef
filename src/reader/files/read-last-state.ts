// What a process that died has left in its last state: the end of its run file, and where it was.

import { closeSync, openSync, readFileSync, readSync } from "node:fs";
import { dirname } from "node:path";
import { toNanosecond } from "../../base/units.js";
import { UNWAITED_LETTERS } from "../../figures/grades.js";
import { decodeHeap, type HeapLevels } from "../../format/heap-cells.js";
import {
  CHECKPOINT_CELL,
  CHECKPOINT_CELLS,
  MAX_OPEN,
  NOTE_CAPACITY,
  NOTE_CELLS,
  NOTE_KIND,
  OPEN_CELLS,
  STATE_CELL,
  STATE_VERSION,
  stateFileIn,
  TEXT_BYTES,
  TEXT_END,
} from "../../format/last-state.js";
import { toLine } from "../../format/record-lines.js";
import type { FieldsOf } from "../../format/records.js";
import { SECTION_LAYOUT } from "../../format/value-layout.js";
import { placeInFirstState } from "./first-last-state.js";

export interface LastState {
  /** Oldest first. Null where too many were open. */
  open: { pathId: number; start: number; repeat: number }[] | null;
  /** Only a state of version 1 has these: the latest, whose records its run file may lack. */
  paths: Map<number, FieldsOf<"path">>;
  step: number | null;
  heap: HeapLevels | null;
}

// So many bytes at the end of a run file must match the state's text, or the file has been changed since.
const MATCHED_BYTES = 32;

const NO_FIGURES = SECTION_LAYOUT.values.host.map(() => null);

function bytesOfState(runFile: string, id: string): Uint8Array | null {
  try {
    const bytes = new Uint8Array(readFileSync(stateFileIn(dirname(runFile), id)));
    return bytes.length >= 8 * STATE_CELL.checkpoints && bytes.length % 8 === 0 ? bytes : null;
  } catch {
    return null;
  }
}

/**
 * Goes through the notes that had not become text. A section among them has its time, and no other figure.
 * `records` is null where some are lost all the same, as past the size limit.
 */
function replayNotes(cells: Float64Array): Pick<LastState, "open"> & { records: object[] | null } {
  const cell = (at: number) => cells[at] as number;
  const timeOf = (seconds: number) => toNanosecond(seconds - cell(STATE_CELL.origin));
  const checkpoint = STATE_CELL.checkpoints + (cell(STATE_CELL.commit) % 2) * CHECKPOINT_CELLS;
  const [from, to] = [cell(checkpoint + CHECKPOINT_CELL.position), cell(STATE_CELL.noteCount)];
  const openCount = cell(checkpoint + CHECKPOINT_CELL.openCount);
  // The oldest note may have been half overwritten by the next.
  if (!(from >= 0 && to - from < NOTE_CAPACITY && Number.isSafeInteger(to))) return { open: null, records: null };

  const open = new Map<number, { pathId: number; start: number; repeat: number }>();
  for (let index = 0; index < Math.min(openCount, MAX_OPEN); index++) {
    const [slot = 0, pathId = 0, start = 0, repeat = 0] = cells.subarray(
      checkpoint + CHECKPOINT_CELL.open + OPEN_CELLS * index,
    );
    open.set(slot, { pathId, start: timeOf(start), repeat });
  }
  const records: object[] = [];
  for (let position = from; position < to; position++) {
    const [kind, unwaited = 0, id = 0, time = 0, first = 0, second = 0] = cells.subarray(
      STATE_CELL.notes + NOTE_CELLS * (position % NOTE_CAPACITY),
    );
    const [t, span] = [timeOf(time), open.get(id)];
    if (kind === NOTE_KIND.begin && first >= 0) open.set(id, { pathId: first, start: t, repeat: second });
    if (kind === NOTE_KIND.backdate && span) span.start -= first;
    if (kind === NOTE_KIND.end && open.delete(id) && span && first >= 0) {
      const q = UNWAITED_LETTERS[unwaited] + "-".repeat(NO_FIGURES.length);
      records.push({ type: "section", t: span.start, d: toNanosecond(t - span.start), path: first, v: NO_FIGURES, q });
    }
    if (kind === NOTE_KIND.call || kind === NOTE_KIND.failedCall) {
      const row = [id, t, first, Number.isNaN(second) ? null : second, Number(kind === NOTE_KIND.failedCall)];
      records.push({ type: "calls", t: t + first, rows: [row] });
    }
  }
  const listed = [...open.values()].filter(({ start }) => Math.abs(start) < 1e10).sort((a, b) => a.start - b.start);
  return {
    open: openCount <= MAX_OPEN ? listed : null,
    records: cell(checkpoint + CHECKPOINT_CELL.isSummarizing) ? null : records,
  };
}

/** Null where there is none, or a damaged one. */
export function readLastState(runFile: string, id: string): LastState | null {
  const bytes = bytesOfState(runFile, id);
  if (!bytes) return null;
  const cells = new Float64Array(bytes.buffer);
  const isCurrent = cells[STATE_CELL.version] === STATE_VERSION && bytes.length >= TEXT_END;
  const place = isCurrent ? { open: replayNotes(cells).open, paths: new Map() } : placeInFirstState(bytes);
  const step = cells[STATE_CELL.step] as number;
  return (
    place && { ...place, step: Number.isNaN(step) ? null : step, heap: decodeHeap(cells.subarray(STATE_CELL.heap)) }
  );
}

/** What the run file would have gained after its `size` bytes, had its process lived. Null where that cannot be had. */
export function readLostEnd(runFile: string, id: string, size: number): Buffer | null {
  const bytes = bytesOfState(runFile, id);
  if (!bytes || bytes.length < TEXT_END) return null;
  const cells = new Float64Array(bytes.buffer);
  const [from, to] = [size - MATCHED_BYTES, Math.floor((cells[STATE_CELL.commit] as number) / 2)];
  const isKept = from >= 0 && to >= size && Math.max(to, cells[STATE_CELL.textReserved] as number) - from <= TEXT_BYTES;
  if (cells[STATE_CELL.version] !== STATE_VERSION || !isKept) return null;

  const ring = bytes.subarray(8 * STATE_CELL.text, TEXT_END);
  const text = Buffer.concat([ring.subarray(from % TEXT_BYTES), ring], to - from);
  const written = Buffer.alloc(MATCHED_BYTES);
  const file = openSync(runFile, "r");
  try {
    readSync(file, written, 0, MATCHED_BYTES, from);
  } finally {
    closeSync(file);
  }
  if (!written.equals(text.subarray(0, MATCHED_BYTES))) return null;
  const { records } = replayNotes(cells);
  const lines = records ? [...records, { type: "recovered", t: 0 }].map(toLine).join("") : "";
  const [offset = 0, length = 0] = cells.subarray(STATE_CELL.heldText + 2 * ((cells[STATE_CELL.commit] as number) % 2));
  const held = bytes.subarray(TEXT_END).subarray(offset, offset + length);
  return Buffer.concat([text.subarray(MATCHED_BYTES), held, Buffer.from(lines)]);
}
