// What `compare --threshold` fails a run for.
import { RunError } from "../files/lines.js";
import type { Change, Comparison } from "./compare.js";
import type { Fault } from "./faults.js";
import { WHOLE_RUN } from "./sides.js";

const MAX_NAMES_TOLD = 12;

export interface Gate {
  thresholdPercent: number;
  /** Each is a part of a name, in which `*` stands for any text. With none, all that repeats counts. */
  only: string[];
}

function matches(name: string, pattern: string): boolean {
  let from = 0;
  return pattern.split("*").every((part) => {
    const at = name.indexOf(part, from);
    from = at + part.length;
    return at >= 0;
  });
}

/** A pattern that matches nothing would let every run pass. `names` are those of the baseline. */
export function checkPatterns({ only }: Gate, names: string[]): void {
  const unmatched = only.find((pattern) => !names.some((name) => matches(name, pattern)));
  if (unmatched === undefined) return;
  const told = `${names.slice(0, MAX_NAMES_TOLD).join(", ")}${names.length > MAX_NAMES_TOLD ? ", …" : ""}`;
  throw new RunError(
    `--only "${unmatched}" matches no section and no route of the baseline. Give a part of one of these: ${told}`,
  );
}

/** The whole run's peak of memory is that of all its repeats. Its time and energy count where a job has nothing else. */
function countsByDefault({ section, figure, isOnce }: Change, hasRepeats: boolean): boolean {
  if (section !== WHOLE_RUN) return !isOnce;
  return !hasRepeats || (figure !== "time" && figure !== "energy");
}

export function failuresAt({ thresholdPercent, only }: Gate, { changes, faults, onlyInA }: Comparison) {
  const isNamed = (section: string | null) => section !== null && only.some((pattern) => matches(section, pattern));
  const hasRepeats = changes.some(({ isOnce }) => !isOnce);
  const counts = (change: Change) => (only.length > 0 ? isNamed(change.section) : countsByDefault(change, hasRepeats));
  const missing = onlyInA
    .filter(isNamed)
    .map((section): Fault => ({ kind: "otherWork", section, message: `has no ${section}.` }));
  return {
    regressions: changes.filter(
      (change) =>
        counts(change) &&
        change.verdict.endsWith("worse") &&
        Math.abs(change.changePercent ?? Infinity) > thresholdPercent,
    ),
    faults: [
      ...faults.filter(({ kind, section }) => only.length === 0 || kind === "badEnd" || isNamed(section)),
      ...missing,
    ],
  };
}
