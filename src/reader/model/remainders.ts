// The time that is in no section, so that rows add up: within each section that has others inside it, and in the run.
import { estimated, type Figure, measured, unavailable } from "../../figures/figure.js";
import type { ProcessModel } from "./process-model.js";
import { keyOfPath } from "./process-totals.js";
import type { SectionStats } from "./section-stats.js";

const OVERLAP = "Some of the sections beside it ran at the same time, so their time counts more than once.";

/** With the time so far of those that are still open. */
export const unfinishedSecondsOf = (section: SectionStats, { end }: ProcessModel) =>
  section.unfinished.reduce((sum, { start, until }) => sum + Math.max(0, (until ?? end) - start), 0);

/** By the section that it is part of, or null for the run. `listed` are the sections that have a row. */
export function remaindersOf(process: ProcessModel, listed: SectionStats[], runSeconds: number) {
  const rows = new Map(listed.map((section) => [keyOfPath(section.names), section]));
  const secondsOf = (section: SectionStats) => section.totalSeconds + unfinishedSecondsOf(section, process);
  const inside = new Map<SectionStats | null, SectionStats[]>([[null, []]]);
  for (const section of listed) {
    const outer =
      section.names.map((_, depth) => rows.get(keyOfPath(section.names.slice(0, depth)))).findLast(Boolean) ?? null;
    if (!inside.get(outer)?.push(section)) inside.set(outer, [section]);
  }
  return new Map(
    [...inside].map(([outer, sections]): [SectionStats | null, Figure] => {
      const total = outer ? secondsOf(outer) : runSeconds;
      const left = sections.reduce((rest, section) => rest - secondsOf(section), total);
      if (left < -0.001 * total) return [outer, unavailable(OVERLAP)];
      const overlaps = sections.reduce((sum, { overlapSeconds }) => sum + overlapSeconds, 0) > 0.001 * total;
      return [outer, overlaps ? estimated(Math.max(0, left), OVERLAP) : measured(Math.max(0, left))];
    }),
  );
}
