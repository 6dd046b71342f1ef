// The loaded models of all runtimes.
import { undoAll } from "../../base/intercept.js";
import type { Undo } from "./adapter-types.js";
import type { CopyWatch, ListenToSession } from "./inference-types.js";
import { adapters, firstAnswer } from "./registry.js";

export function watchSessions(listen: ListenToSession): Undo {
  const undos = adapters().flatMap(({ inference }) => inference?.watch(listen) ?? []);
  return () => undoAll(undos);
}

export const watchFileCopies = (): CopyWatch[] =>
  adapters().flatMap(({ inference }) => inference?.watchFileCopies?.() ?? []);

/** Why a runtime that the job has loaded is not followed. */
export const inferenceGap = () => firstAnswer(({ inference }) => inference?.gap());
