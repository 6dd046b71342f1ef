// How far a value can be trusted, and why.
import { estimated, type Figure, measured, unavailable } from "./figure.js";

export const REASONS = {
  short: "Too short for the sensor, which refreshes every 100 to 200 ms, or for the sampling interval.",
  held: "No sample fell inside, so this is the one just before.",
  coarse: "Too short for the card's power sensors, or its power was changing too near the edges.",
  early:
    "The driver's finer samples of its last moments had not been read yet. The totals and the recorded run get them, unless the job is killed first.",
  lagging: "This card gives its power only as a mean over a second or so, so short sections cannot be told apart.",
  fromPower: "Integrated from power readings, because the card's energy counter gave none.",
  disputed:
    "The card's energy counter and its power readings disagree by more than 10%, so this rests on power. Another program that polls the counter, or instant power, can cause that.",
  summed:
    "Child processes are read only five times a second, so a brief one may be missed. Pages that they share may count more than once.",
  partial: "The sensor answered for only part of the time.",
  unsynchronized:
    "The GPU could not be waited for, so its work may lie partly outside. Either another library in the process uses CUDA, or the wait took longer than the option syncTimeoutMs allows.",
  sampledWaits:
    "The GPU had nothing left to do in the first repeats, so only a sample of the later ones waited for it. Its work may lie partly outside.",
  stopped: "The profiler had stopped.",
  silent: "The sensor gave no reading in this time.",
  wholeCard: "A MIG instance reports the power of its whole card.",
};

/**
 * Best first, each with its letter in a run file. The second letter is what goes into a section's `q`, where the
 * first release's reader takes no others.
 */
export const GRADES = [
  ["measured", "m", "m"],
  ["short", "s", "s"],
  ["held", "h", "h"],
  ["coarse", "c", "s"],
  ["early", "a", "s"],
  ["lagging", "l", "s"],
  ["fromPower", "p", "p"],
  ["disputed", "d", "p"],
  ["summed", "u", "g"],
  ["partial", "g", "g"],
  ["missing", "-", "-"],
] as const;

type GradeName = (typeof GRADES)[number][0];

/** A grade is its position in `GRADES`, so the worse of two is the greater. */
export const GRADE = Object.fromEntries(GRADES.map(([name], grade) => [name, grade])) as Record<GradeName, number>;

/** Why an edge that was to wait for the GPU did not. The worse of two is the greater. */
export const UNWAITED = { no: 0, sampled: 1, failed: 2 } as const;
/** In a run file, by that value. */
export const UNWAITED_LETTERS = "mes";

const REASONS_BY_GRADE = GRADES.map(([name]) => (name === "measured" || name === "missing" ? null : REASONS[name]));

export function gradedFigure(value: number, grade: number, whyMissing: string): Figure {
  if (grade === GRADE.measured) return measured(value);
  const reason = REASONS_BY_GRADE[grade];
  return reason ? estimated(value, reason) : unavailable(whyMissing);
}

/** A sensor that refreshes every 100 to 200 ms leaves too much unknown at the ends of a shorter span. */
export const MIN_MEASURED_SECONDS = 1;
export const MIN_COVERED_SHARE = 0.98;
/** A held reading casts doubt on a path's sampled peak where it is more than this many times as high. */
export const PEAK_TOLERANCE = 1.02;
/** Absorbs rounding, in spans not much longer than this. */
export const COVERAGE_SLACK_SECONDS = 1e-6;

/** The one definition of "partial". The addon's is generated from the same constants. */
export const isPartial = (coveredSeconds: number, seconds: number) =>
  coveredSeconds + COVERAGE_SLACK_SECONDS < MIN_COVERED_SHARE * seconds;
