// Which of a thread's recordings get what belongs to the whole thread, so that a run has it once.
import type { Undo } from "../base/listeners.js";
import { sharedByCopies } from "../base/shared-by-copies.js";

interface Candidate {
  hasOwnFolder: boolean;
  /** Is called again whenever candidates come or go. */
  setChosen(isChosen: boolean): void;
}

/** Each that has a folder of its own is chosen, since the launcher's run links to it. With none, the oldest is. */
export function offerToWrite(topic: "stacks" | "heap", candidate: Candidate): Undo {
  const all = sharedByCopies(`writers of ${topic}.1`, () => new Set<Candidate>());
  const choose = () => {
    const inOwnFolders = [...all].filter(({ hasOwnFolder }) => hasOwnFolder);
    const chosen = inOwnFolders.length > 0 ? inOwnFolders : [...all].slice(0, 1);
    for (const each of all) if (!chosen.includes(each)) each.setChosen(false);
    for (const each of chosen) each.setChosen(true);
  };
  all.add(candidate);
  choose();
  return () => {
    if (!all.delete(candidate)) return;
    candidate.setChosen(false);
    choose();
  };
}
