// An adapter's hooks run inside the job's own calls, where a fault of ours must not surface.
import { messageOf } from "../base/errors.js";
import { warnOnce } from "../base/logger.js";
import { printable } from "../base/terminal.js";

const warn = warnOnce(undefined);

/** Runs `observe`. If it throws, says once for each `subject` that its figures are incomplete, and gives undefined. */
export function shielded<T>(subject: string, observe: () => T): T | undefined {
  try {
    return observe();
  } catch (error) {
    warn(subject, `Figures of ${subject} are incomplete, and the job goes on: ${printable(messageOf(error))}`);
    return undefined;
  }
}
