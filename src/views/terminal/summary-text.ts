// The report on one screen: the outcome, the settings, the budget, the findings, and what was not checked.
import { printable } from "../../base/printable.js";
import { clip, widthOf, wrap } from "../../base/terminal.js";
import { formatSeconds, percent } from "../../base/units.js";
import { formatFigure } from "../../figures/figure.js";
import type { Report } from "../../reader/report.js";
import {
  commandOf,
  describeGenerations,
  describeRequests,
  describeState,
  describeWhen,
  headline,
  isStateGood,
  manualOf,
  settingsOf,
  verdictOf,
} from "../sentences.js";
import { shownBudgetOf } from "../shown-budget.js";

export interface TextStyle {
  width: number;
  bold(text: string): string;
  alarm(text: string): string;
}

const MAX_WIDTH = 100;
/** With the lines that `run` and `report` put around it, 35. */
const MAX_LINES = 32;
const [MAX_PARTS, BAR_WIDTH] = [6, 24];

/** A word that is longer than a line, such as a path, is left whole. */
export function paragraphOf(text: string, width: number, first = "", others = " ".repeat(first.length)): string {
  return first + wrap(printable(text), width - first.length, "").replaceAll("\n", `\n${others}`);
}

/** Lines wrap between items, and not inside one. */
const listOf = (items: string[], width: number) =>
  paragraphOf(items.map((item) => item.replaceAll(" ", "\u00a0")).join(" | "), width)
    .replace(/ \|\n|\n\| /g, "\n")
    .replaceAll("\u00a0", " ");

function headOf(report: Report, { width, bold, alarm }: TextStyle): string {
  const { processes, gpus, gpuError, warnings } = report;
  const state = describeState(report);
  const figures = headline(report)
    .filter(({ figure }) => figure.value !== null)
    .map(({ title, figure, format }) => `${title} ${formatFigure(figure, format)}`);
  const ranks = processes.filter(({ rank }) => rank !== null);
  const open = ranks.flatMap(({ label, sections }) =>
    sections
      .filter(({ unfinished }) => unfinished > 0)
      .map(({ path }) => (ranks.length > 1 ? `${path} (${label})` : path)),
  );
  return [
    `${bold(clip(printable(commandOf(report)), Math.max(20, width - state.length - 2)))}: ${isStateGood(report) ? state : alarm(state)}`,
    ...[figures, settingsOf(report), describeRequests(report), ...describeGenerations(report)].map((items) =>
      listOf(items, width),
    ),
    gpuError && paragraphOf(gpus.length > 0 ? gpuError : `No GPU figures. ${gpuError}`, width),
    open.length > 0 && paragraphOf(`Unfinished: ${open.slice(-10).join(", ")}`, width),
    ...warnings.map((warning) => paragraphOf(`Note: ${warning}`, width)),
  ]
    .filter(Boolean)
    .join("\n");
}

function barsOf(report: Report, { width, bold }: TextStyle): string | null {
  const budget = shownBudgetOf(report, MAX_PARTS);
  if (!budget) return null;
  const barWidth = Math.min(BAR_WIDTH, Math.floor(width / 4));
  const names = budget.parts.map(({ name }) => clip(printable(name), Math.max(10, width - barWidth - 20)));
  const nameWidth = Math.max(...names.map(widthOf));
  const rows = budget.parts.map(({ share, seconds }, index) => {
    const name = names[index] as string;
    const bar = "█".repeat(Math.max(1, Math.round(share * barWidth))).padEnd(barWidth);
    return `  ${name}${" ".repeat(nameWidth - widthOf(name))}  ${bar} ${percent(share).padStart(4)} ${formatSeconds(seconds).padStart(8)}`;
  });
  return [bold(paragraphOf(`${budget.title}:`, width)), ...rows].join("\n");
}

/** Past the first `detailed`, only their titles. */
function findingsOf({ findings }: Report, { width, alarm }: TextStyle, detailed: number): string[] {
  const titles = findings.map(({ title }, index) => alarm(paragraphOf(title, width, `${index + 1}. `)));
  const whole = findings
    .slice(0, detailed)
    .map(({ kind, evidence, advice, where }, index) =>
      [
        titles[index],
        paragraphOf(`${evidence} ${describeWhen(where)}`, width, "   "),
        paragraphOf(`Try: ${advice} See ${manualOf(kind)}`, width, "   "),
      ].join("\n"),
    );
  const others = titles.slice(detailed);
  return others.length > 0
    ? [...whole, `${others.join("\n")}\n   --full has the evidence and the advice for these.`]
    : whole;
}

/** `isWhole` gives every finding in full, however long that is. */
export function formatSummary(report: Report, given: TextStyle, isWhole: boolean): string {
  const style = { ...given, width: Math.min(given.width, MAX_WIDTH) };
  const { findings, unseen } = report;
  const unchecked = unseen.map((reason) => paragraphOf(reason, style.width, "- "));
  const textOf = (detailed: number) =>
    [
      headOf(report, style),
      barsOf(report, style),
      ...findingsOf(report, style, detailed),
      [findings.length === 0 ? verdictOf(report) : unseen.length > 0 && "Not checked:", ...unchecked]
        .filter(Boolean)
        .join("\n"),
    ]
      .filter(Boolean)
      .join("\n\n");
  let detailed = findings.length;
  while (!isWhole && detailed > 1 && textOf(detailed).split("\n").length > MAX_LINES) detailed--;
  return textOf(detailed);
}
