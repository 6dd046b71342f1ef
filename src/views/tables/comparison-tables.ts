// The tables of runs side by side.

import { formatBytes, formatJoules, formatRate, formatSeconds } from "../../base/units.js";
import { formatFigure, measured } from "../../figures/figure.js";
import { type Change, isRate } from "../../reader/compare/compare.js";
import { experimentRows } from "../../reader/compare/experiments.js";
import type { SideBySide } from "../../reader/compare/side-by-side.js";
import { type ReportTable, table } from "./report-table.js";

export const formatChangePercent = (percent: number) =>
  `${percent > 0 ? "+" : ""}${percent !== 0 && Math.abs(percent) < 0.05 ? percent.toPrecision(1) : percent.toFixed(1)}%`;

export function formatChangeOf(change: Change, side: "a" | "b"): string {
  const { figure } = change;
  if (isRate(figure)) return formatFigure(change[side], (rate) => `${formatRate(rate)}/s`);
  return formatFigure(
    change[side],
    figure === "energy" ? formatJoules : /^(time|p\d+|unread|firstByte)$/.test(figure) ? formatSeconds : formatBytes,
  );
}

export function experimentTables(all: SideBySide): ReportTable[] {
  const { settings, metrics } = experimentRows(all);
  const tableOf = (title: string, heading: string, rows: typeof settings) =>
    table(title, rows, [
      { title: heading, text: ({ label }) => label },
      ...all.runs.map(({ name }, run) => ({
        title: name,
        text: ({ cells }: (typeof rows)[number]) => cells[run] as string,
      })),
    ]);
  return [tableOf("Settings that differ", "Setting", settings), tableOf("Metrics", "Metric", metrics)];
}

export const SAME_SETTINGS = "The recorded settings are the same. The option config records yours.";

export function changeTable({ run, changes }: SideBySide["further"][number]): ReportTable {
  const share = (title: string, key: "changePercent" | "noisePercent", format: (percent: number) => string) => ({
    title,
    figure: (change: Change) => (change[key] === null ? null : measured(change[key])),
    format,
  });
  return table(`${run} against A`, changes, [
    { title: "Section", text: ({ section }) => section },
    { title: "Figure", text: ({ figure }) => figure },
    { title: "A", text: (change) => formatChangeOf(change, "a") },
    { title: run, text: (change) => formatChangeOf(change, "b") },
    share("Change", "changePercent", formatChangePercent),
    share("Noise", "noisePercent", (percent) => `±${percent.toFixed(1)}%`),
    { title: "Verdict", text: ({ verdict }) => verdict },
  ]);
}
