// Which of a thread's recordings get what belongs to the whole thread, so that a run has it once.
import type { Undo } from "../../base/listeners.js";
import { sharedByCopies } from "../../base/shared-by-copies.js";

interface Candidate {
  /** As one with a folder of its own is, which the launcher's run links to. */
  isPreferred: boolean;
  /** Is called again whenever candidates come or go. */
  setChosen(isChosen: boolean): void;
}

/** Each preferred candidate is chosen. With none, the oldest is. */
export function offerToWrite(topic: "stacks" | "heap", candidate: Candidate): Undo {
  const all = sharedByCopies(`writers of ${topic}.1`, () => new Set<Candidate>());
  const choose = () => {
    const preferred = [...all].filter(({ isPreferred }) => isPreferred);
    const chosen = preferred.length > 0 ? preferred : [...all].slice(0, 1);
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
