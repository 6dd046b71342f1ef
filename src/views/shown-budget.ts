// The one budget that stands for a run, as the terminal and the page show it.
import { formatSeconds } from "../base/units.js";
import { SMALLER_PARTS } from "../reader/budget/time-budget.js";
import type { ProcessReport } from "../reader/process-report.js";
import type { Report } from "../reader/report.js";

const MIN_SHARE = 0.02;
const SUBJECTS = { loop: "the loop's", requests: "the requests'", run: "the job's" };

const secondsOf = ({ timeBudget }: ProcessReport) => timeBudget.reduce((sum, { seconds }) => sum + seconds, 0);

/** The one that does the work: not a cluster's primary, nor a child that lives for a moment. */
export function mainProcessOf({ processes, durationSeconds }: Report): ProcessReport {
  const ranks = processes.filter(({ rank }) => rank !== null).sort((a, b) => secondsOf(b) - secondsOf(a));
  return (
    ranks.find(({ timeBudgetOf }) => timeBudgetOf !== "run") ??
    ranks.find((rank) => rank.durationSeconds > durationSeconds / 2) ??
    (processes[0] as ProcessReport)
  );
}

/** With at most `limit` parts, of which the last may stand for several. Null where no time is known. */
export function shownBudgetOf(report: Report, limit: number) {
  const process = mainProcessOf(report);
  const total = secondsOf(process);
  if (!(total > 0)) return null;
  const large = process.timeBudget
    .filter(({ name, seconds }) => seconds >= MIN_SHARE * total && name !== SMALLER_PARTS)
    .slice(0, limit - 1);
  const rest = { name: SMALLER_PARTS, seconds: large.reduce((left, { seconds }) => left - seconds, total) };
  const isOneOfSeveral = report.processes.filter(({ rank }) => rank !== null).length > 1 && process.rank !== null;
  return {
    title: `Where ${SUBJECTS[process.timeBudgetOf]} ${formatSeconds(total)} went${isOneOfSeveral ? ` in ${process.label}` : ""}, estimated`,
    parts: [...large, ...(rest.seconds >= 0.005 * total ? [rest] : [])].map((part) => ({
      ...part,
      share: part.seconds / total,
    })),
  };
}
