// The layout of a profiler's last state: a mapped file beside its run file, which has what that file still lacks, and
// which a kill leaves as it was. docs/run-format.md explains it. The addon's side is generated from this.
import { join } from "node:path";

export const STATE_VERSION = 2;

/** What the job's thread notes in its ring. A reader of a last state needs the first five kinds. */
export const NOTE_KIND = {
  begin: 1,
  backdate: 2,
  end: 3,
  call: 4,
  failedCall: 5,
  peak: 6,
  total: 7,
  peakCount: 8,
  highWater: 9,
} as const;

/** The cells of one note: its kind, its `unwaited`, its id, its time, and two values. */
export const NOTE_CELLS = 6;
export const NOTE_CAPACITY = 1024;

/** A checkpoint says how far the notes have become text, and which sections were open then. */
export const CHECKPOINT_CELL = { position: 0, isSummarizing: 1, openCount: 2, open: 4 } as const;
/** The cells of one open section: its slot, its path, its start, and which repeat it is. */
export const OPEN_CELLS = 4;
export const MAX_OPEN = 120;
export const CHECKPOINT_CELLS = CHECKPOINT_CELL.open + OPEN_CELLS * MAX_OPEN;

const FIRST_NOTE = 1024;

/** Positions among the float64 values of the file. */
export const STATE_CELL = {
  version: 0,
  step: 1,
  /** The run file's time 0, on the clock of the notes. */
  origin: 2,
  noteCount: 3,
  /** Twice the bytes of text so far, plus the number of the checkpoint that holds. One store commits both. */
  commit: 4,
  /** The bytes of text once the piece that is being copied is whole. */
  textReserved: 5,
  heap: 8,
  /** For each checkpoint, the offset and the length of its held lines. */
  heldText: 28,
  checkpoints: 32,
  notes: FIRST_NOTE,
  text: FIRST_NOTE + NOTE_CELLS * NOTE_CAPACITY,
} as const;

/** The end of the run file's text is kept in this many bytes, each at its offset in that file modulo this. */
export const TEXT_BYTES = 2 ** 17;
export const TEXT_END = 8 * STATE_CELL.text + TEXT_BYTES;
/** Two areas of this size follow, for the lines that wait for a driver's samples. An older state ends before them. */
export const HELD_TEXT_BYTES = 2 ** 20;
export const STATE_BYTES = TEXT_END + 2 * HELD_TEXT_BYTES;

/** `id` is that of the run file's header. */
export const stateFileIn = (folder: string, id: string) => join(folder, `${id.replace(/[^\w-]/g, "")}.state`);
