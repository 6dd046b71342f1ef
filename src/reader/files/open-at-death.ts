// The sections that are open where a file ends, from the last state of its process where that has died.
import { type LastState, readLastState } from "./read-last-state.js";
import type { RecordCursor } from "./record-cursor.js";
import type { StoredFile } from "./run-folder.js";

const MAX_DEPTH = 200;

export interface OpenSection {
  pathId: number;
  names: string[];
  start: number;
  /** Which of its path's repeats it is. Null where only the run file tells of it. */
  repeat: number | null;
}

/** Oldest first. `cursor` has read the whole file. */
export function openAtDeath(
  { path, header }: Pick<StoredFile, "path" | "header">,
  cursor: RecordCursor,
  isDead: boolean,
): { open: OpenSection[]; state: LastState | null } {
  const state = isDead ? readLastState(path, header.id) : null;
  const namesOf = (id: number, depth = 0): string[] => {
    const known = depth < MAX_DEPTH ? state?.paths.get(id) : undefined;
    return known
      ? [...(known.parent === null ? [] : namesOf(known.parent, depth + 1)), known.name]
      : cursor.namesOf(id);
  };
  const open = state?.open ?? cursor.open.map(([pathId, start]) => ({ pathId, start, repeat: null }));
  return { open: open.map((section) => ({ ...section, names: namesOf(section.pathId) })), state };
}
