// Runs side by side as rows with a cell for each run, which the terminal and the page lay out.

import { groupBy } from "../../base/group-by.js";
import { formatBytes, formatCount, formatJoules, formatMetric, formatRate, formatSeconds } from "../../base/units.js";
import { type Figure, formatFigure } from "../../figures/figure.js";
import { type Change, isRate } from "../../reader/compare/compare.js";
import { comparisonsOf, type SideBySide } from "../../reader/compare/side-by-side.js";
import type { Report } from "../../reader/report.js";
import { describeState } from "../sentences.js";

export interface RunCell {
  text: string;
  /** What it sorts by, where that is a number. */
  value?: number | null;
  figure?: Figure;
  /** Said of a winner. */
  mark?: string | false;
  /** Against the first run. */
  change?: Change;
}

export interface RunRow {
  label: string;
  /** Of a row of changes: its section, route or language model. */
  section?: string;
  cells: RunCell[];
}

export const SAME_SETTINGS = "The recorded settings are the same. The option config records yours.";
export const NO_WINNER = "No run is clearly fastest. One that ended badly or had more failures does not count.";

export function formatChange({ changePercent: percent }: Change): string {
  if (percent === null) return "new";
  return `${percent > 0 ? "+" : ""}${percent !== 0 && Math.abs(percent) < 0.05 ? percent.toPrecision(1) : percent.toFixed(1)}%`;
}

export const formatNoise = ({ noisePercent }: Change) => (noisePercent === null ? "?" : `±${noisePercent.toFixed(1)}%`);

function cellOf(kind: Change["figure"], figure: Figure | null): RunCell {
  if (!figure) return { text: "n/a", value: null };
  const ofAmount =
    kind === "energy" ? formatJoules : /^(time|p\d+|unread|inAll|firstByte)$/.test(kind) ? formatSeconds : formatBytes;
  const text = formatFigure(figure, isRate(kind) ? (rate) => `${formatRate(rate)}/s` : ofAmount);
  return { text, value: figure.value, figure };
}

function bestRowOf({ name, phase, better, values }: SideBySide["metrics"][number]): RunRow {
  const known = values.flatMap((each) => each?.best ?? []);
  const top = better === "lower" ? Math.min(...known) : Math.max(...known);
  const cells = values.map((each): RunCell => {
    if (each?.best == null) return { text: "n/a", value: null };
    const step = each.bestStep === null ? "" : ` at step ${formatCount(each.bestStep)}`;
    const mark = each.best === top && known.some((other) => other !== top) && "best";
    return { text: formatMetric(each.best) + step, value: each.best, mark };
  });
  return { label: `${name} (${phase}), best`, cells };
}

function lastRowOf({ name, phase, values }: SideBySide["metrics"][number]): RunRow {
  const cells = values.map((each) => ({
    text: each ? formatMetric(Number(each.last)) : "n/a",
    value: typeof each?.last === "number" ? each.last : null,
  }));
  return { label: `${name} (${phase}), last`, cells };
}

function changeRowsOf(all: SideBySide): RunRow[] {
  const ofRuns = comparisonsOf(all);
  const changes = ofRuns.flatMap((comparison, run) => comparison.changes.map((change) => ({ change, run })));
  return groupBy(changes, ({ change }) => change.section)
    .flatMap((ofSection) => groupBy(ofSection, ({ change }) => change.figure))
    .map((same) => {
      const { section, figure, a } = (same[0] as (typeof changes)[number]).change;
      const later = ofRuns.map((_, run) => {
        const change = same.find((each) => each.run === run)?.change;
        return { ...cellOf(figure, change?.b ?? null), change };
      });
      return { section, label: figure, cells: [cellOf(figure, a), ...later] };
    });
}

/** `outcome` says which run is fastest, and which is best by the metric that tells most: one of held-out data, if any. */
export function runRowsOf(all: SideBySide, reports: Report[]) {
  const judged = all.metrics.filter(({ better }) => better);
  const leading = judged.find(({ phase }) => phase !== "train") ?? judged[0];
  const outcome: RunRow[] = [
    { label: "State", cells: reports.map((report) => ({ text: describeState(report) })) },
    {
      label: "Findings",
      cells: reports.map(({ findings, unseen }) => ({
        text: findings.map(({ kind }) => kind).join(", ") || (unseen.length > 0 ? "none, not all checked" : "none"),
        value: findings.length,
      })),
    },
    ...all.standings.map(({ label, figure, values, fastest }) => ({
      label,
      cells: values.map((value, run) => ({
        ...cellOf(figure, value),
        mark: fastest.includes(run) && (fastest.length > 1 ? "joint fastest" : "fastest"),
      })),
    })),
    ...(leading ? [bestRowOf(leading)] : []),
  ];
  const settings = all.settings.map(({ name, values }): RunRow => {
    const cells = values.map((value) => ({
      text: String(value ?? "n/a"),
      ...(typeof value !== "string" && { value: value === null ? null : Number(value) }),
    }));
    return { label: name, cells };
  });
  const metrics = all.metrics.flatMap((metric) => [
    lastRowOf(metric),
    ...(metric.better && metric !== leading ? [bestRowOf(metric)] : []),
  ]);
  return { outcome, settings, metrics, changes: changeRowsOf(all) };
}

export const hasNoWinner = ({ standings }: SideBySide) => standings.every(({ fastest }) => fastest.length === 0);

/** The sections that only one of two runs has. */
export function describeUnmatched(all: SideBySide): string[] {
  const only = (whose: string, sections: string[]) =>
    sections.length > 0 ? `Only in ${whose}: ${sections.join(", ")}` : [];
  return comparisonsOf(all).flatMap(({ run, onlyInA, onlyInB }) =>
    [only(all.further.length > 0 ? `A, not in ${run}` : "A", onlyInA), only(run, onlyInB)].flat(),
  );
}
