// A running job for a terminal: as a screen, or as one line for a log.

import { printable } from "../../base/printable.js";
import { clip, wrap } from "../../base/terminal.js";
import { formatClock, formatMetric, formatSeconds } from "../../base/units.js";
import { type Column, formatTable } from "../../figures/table.js";
import type { Silences } from "../../reader/live-run.js";
import { longestPauseOf, type ProcessModel } from "../../reader/model/process-model.js";
import type { RunModel } from "../../reader/model/run-model.js";
import type { Report } from "../../reader/report.js";
import { cardFiguresOf, figuresOf } from "../latest-figures.js";
import { isHealthDetail } from "../page/charts.js";
import { commandOf, describeProcessState, describeState, describeWhen } from "../sentences.js";
import type { TextStyle } from "./summary-text.js";

const MAX_METRICS = 6;
const MAX_OPEN = 3;

/** The innermost, oldest first. Those of a worker that was terminated stay unfinished, but nothing is in them. */
function openSectionsOf({ sections, end, totals }: ProcessModel): string[] {
  const pause = totals.files.reduce((longest, { header }) => Math.max(longest, longestPauseOf(header)), 0);
  const open = [...sections.values()]
    .map(({ path, unfinished }) => ({
      path,
      unfinished: unfinished.filter(({ until }) => end - (until ?? end) < pause),
    }))
    .filter(({ unfinished }) => unfinished.length > 0);
  return open
    .filter(({ path }) => !open.some((inner) => inner.path.startsWith(`${path}/`)))
    .map(({ path, unfinished }) => {
      const seconds = unfinished.reduce((most, { start, until }) => Math.max(most, (until ?? end) - start), 0);
      // What is open is recorded five times a second, so a shorter age would be that of the record.
      const age = seconds >= 1 ? ` for ${formatSeconds(seconds)}` : "";
      return `${unfinished.length > 1 ? `${unfinished.length} × ` : ""}${path}${age}`;
    });
}

const shownOf = (model: RunModel) => (model.ranks.length > 0 ? model.ranks : model.processes);
const cardLabelOf = ({ card: { gpu } }: RunModel["cards"][number], place: number) => `GPU ${gpu.index ?? place}`;

/** Without the columns that are empty. */
function tableOf(rows: Record<string, string>[], leftColumns: number): string {
  const columns = Object.keys(rows[0] ?? {}).flatMap((title, index): Column<Record<string, string>>[] =>
    rows.some((row) => row[title]) ? [{ title, left: index < leftColumns, cell: (row) => row[title] || "n/a" }] : [],
  );
  return rows.length > 0 ? formatTable(rows, columns) : "";
}

/** What does not fit in `height` lines is cut from the end, so the findings' titles come early. */
export function formatScreen(
  model: RunModel,
  report: Report,
  silences: Silences,
  { width, bold, alarm }: TextStyle,
  height: number,
): string[] {
  const processes = shownOf(model);
  const state = `${describeState(report)}, ${formatClock(model.seconds, 0)}`;
  const ranks = processes.map((process) => {
    const own = report.processes.find(({ label }) => label === process.label);
    const ended =
      own && own.state !== "running" && !silences.has(process.label) ? `, ${describeProcessState(own)}` : "";
    return { process: process.label + ended, ...figuresOf(process, silences) };
  });
  const cards = model.cards.map((card, place) => ({
    GPU: `${cardLabelOf(card, place)}: ${clip(card.card.gpu.name, 20)}`,
    ...cardFiguresOf(card),
  }));
  const metrics = (processes.find((process) => process.metrics.length > 0)?.metrics ?? [])
    .filter(({ name }) => !isHealthDetail(name))
    .slice(0, MAX_METRICS)
    .map(({ name, phase, last }) => `${phase === "train" ? "" : `${phase}\u00a0`}${name}\u00a0${formatMetric(last)}`);
  const open = processes.flatMap((process) => {
    const sections = openSectionsOf(process).slice(0, MAX_OPEN);
    return sections.length > 0
      ? `${processes.length > 1 ? `${process.label} is in` : "In"} ${sections.join(", ")}`
      : [];
  });
  const plain = (text: string) => text.split("\n").map((line) => clip(line, width));
  const blocks = [
    [bold(clip(`${clip(printable(commandOf(report)), Math.max(10, width - state.length - 2))}: ${state}`, width))],
    report.findings.map(({ title, where }) => alarm(clip(printable(`! ${title}. ${describeWhen(where)}`), width))),
    plain(tableOf(ranks, 1)),
    cards.length > 0 ? plain(tableOf(cards, 1)) : [],
    metrics.length > 1 ? plain(wrap(printable(metrics.join(" | ")), width).replaceAll("\u00a0", " ")) : [],
    open.flatMap((line) => plain(printable(line))),
  ];
  const lines = blocks
    .filter((block) => block.length > 0)
    .flatMap((block) => ["", ...block])
    .slice(1);
  return lines.length <= height
    ? lines
    : [...lines.slice(0, height - 1), clip(`… ${lines.length - height + 1} more lines`, width)];
}

/** One for each rank and each GPU, without the time. */
export function formatLines(model: RunModel, silences: Silences): string[] {
  const pairs = (figures: Record<string, string>) =>
    Object.entries(figures).flatMap(([title, text]) => (text ? `${title} ${text}` : []));
  const ofProcess = (process: ProcessModel) => {
    const open = openSectionsOf(process).slice(0, MAX_OPEN);
    return `${process.label}: ${[...pairs(figuresOf(process, silences)), ...(open.length > 0 ? [`in ${open.join(", ")}`] : [])].join(" | ")}`;
  };
  const ofCards = model.cards.map(
    (card, place) => `${cardLabelOf(card, place)}: ${pairs(cardFiguresOf(card)).join(" | ")}`,
  );
  return [...shownOf(model).map(ofProcess), ...ofCards].filter((line) => !line.endsWith(": ")).map(printable);
}
