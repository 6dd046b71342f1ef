// An adapter's hooks run inside the job's own calls, where a fault of ours must not surface.
import { messageOf } from "../../base/errors.js";
import { warnOnce } from "../../base/logger.js";
import { printable } from "../../base/printable.js";

export const LANGUAGE_MODELS = "language models";

const warn = warnOnce(undefined);

/** For a path that is too frequent to make a closure for `shielded`. */
export function noteFault(subject: string, error: unknown): void {
  warn(subject, `Figures of ${subject} are incomplete, and the job goes on: ${printable(messageOf(error))}`);
}

/** Runs `observe`. If it throws, says once for each `subject` that its figures are incomplete, and gives undefined. */
export function shielded<T>(subject: string, observe: () => T): T | undefined {
  try {
    return observe();
  } catch (error) {
    noteFault(subject, error);
    return undefined;
  }
}
