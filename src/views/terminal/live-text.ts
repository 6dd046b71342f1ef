// A running job for a terminal: as a screen, or as one line for a log.

import { printable } from "../../base/printable.js";
import { clip, wrap } from "../../base/terminal.js";
import {
  formatBytes,
  formatClock,
  formatCount,
  formatLarge,
  formatMetric,
  formatPercent,
  formatRate,
  formatSeconds,
  formatWatts,
  percent,
} from "../../base/units.js";
import { type Column, formatTable } from "../../figures/table.js";
import { sumOver } from "../../reader/budget/card-use.js";
import { CONTEXT_SHARE, OUTPUT_TOKENS, workSecondsOf } from "../../reader/model/language.js";
import { longestPauseOf, type ProcessModel } from "../../reader/model/process-model.js";
import type { RunModel } from "../../reader/model/run-model.js";
import { Steps } from "../../reader/model/steps.js";
import type { Report } from "../../reader/report.js";
import { isHealthDetail } from "../page/charts.js";
import { commandOf, describeProcessState, describeState, describeWhen } from "../sentences.js";
import type { TextStyle } from "./summary-text.js";

const RECENT_SECONDS = 10;
const MAX_METRICS = 6;
const MAX_OPEN = 3;

const orNone = (value: number | null | undefined, format: (value: number) => string) =>
  value == null ? "" : format(value);

/** The latest step that ended, and how many have ended each second of late. A job that stalls falls to 0. */
function paceOf(process: ProcessModel): { step: number | null; perSecond: number | null } {
  const steps = new Steps(process);
  const ranges = steps.source ? steps.rangesOf(steps.source.series.rows) : [];
  const last = ranges.at(-1);
  const first = ranges.findLast(({ end }) => end <= process.end - RECENT_SECONDS) ?? ranges[0];
  if (!first || !last || ranges.length < 2) return { step: last?.last ?? null, perSecond: null };
  // Where steps take longer than the recent time, the last two tell.
  const from = first === last ? (ranges.at(-2) as typeof last) : first;
  const usual = (last.end - from.end) / (last.last - from.last);
  const until = process.end - last.end > 2 * usual + 1 ? process.end : last.end;
  return { step: last.last, perSecond: last.last > from.last ? (last.last - from.last) / (until - from.end) : null };
}

const lossOf = ({ metrics }: ProcessModel) =>
  metrics.find(({ name, phase }) => name === "loss" && phase === "train") ??
  metrics.find(({ name }) => /loss/i.test(name));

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

/** Of the model that has worked most. The rate is of all its sequences together, over the recent time. */
function tokenFiguresOf({ language, end }: ProcessModel): Record<string, string> {
  const [model] = language.models.toSorted((a, b) => workSecondsOf(b) - workSecondsOf(a));
  const [totals, rows] = [model?.tokens.totals, model?.series.rows ?? []];
  const span = { start: Math.max(end - RECENT_SECONDS, rows[0]?.start ?? end), end };
  const last = rows.findLast((row) => row.max(CONTEXT_SHARE) !== null);
  return {
    generations: orNone(totals?.count, formatCount),
    tokens: orNone(totals?.outputTokens, formatCount),
    "tokens/s":
      span.end > span.start
        ? formatRate(sumOver(rows, (row) => row.sum(OUTPUT_TOKENS), span) / (span.end - span.start))
        : "",
    "first token": orNone(totals?.firstToken.quantiles()?.p50Seconds, formatSeconds),
    context: orNone(last?.max(CONTEXT_SHARE), percent),
  };
}

/** By title. What is unknown is empty. */
function latestFiguresOf(process: ProcessModel): Record<string, string> {
  const { step, perSecond } = paceOf(process);
  const { host } = process.samples;
  const [requests] = process.serving.requests;
  const { batchSize } = Object.fromEntries([...process.totals.config.found, ...process.totals.config.given]);
  return {
    step: orNone(step, formatCount),
    loss: orNone(lossOf(process)?.last, formatMetric),
    "steps/s": orNone(perSecond, (rate) => (rate < 1 ? rate.toPrecision(2) : formatLarge(rate))),
    "samples/s": typeof batchSize === "number" ? orNone(perSecond, (rate) => `~${formatLarge(rate * batchSize)}`) : "",
    requests: orNone(requests?.count, formatCount),
    failed: orNone(requests?.failed || null, formatCount),
    "p95 so far": orNone(requests?.p95Seconds, formatSeconds),
    ...tokenFiguresOf(process),
    CPU: orNone(host.cpu.last, formatPercent),
    host: orNone(host.hostMemory.last || null, formatBytes),
    tensors: orNone(host.tensors.last, formatBytes),
  };
}

/** By a process's label: for how long its file has not grown, where that is longer than it should be. */
export type Silences = Map<string, number>;

/** Of a process that is silent, or over, only what cannot be stale. */
function figuresOf(process: ProcessModel, silences: Silences): Record<string, string> {
  const seconds = silences.get(process.label);
  const stale: Record<string, string> =
    seconds === undefined && process.state === "running"
      ? {}
      : { "steps/s": "", "samples/s": "", "tokens/s": "", CPU: "" };
  return { ...latestFiguresOf(process), ...stale, "silent for": orNone(seconds, (each) => `${Math.round(each)} s`) };
}

function cardFiguresOf({ card: { levels, gpu }, views }: RunModel["cards"][number]): Record<string, string> {
  const allocated = views.flatMap((view) => view.card.levels.allocated.last ?? []);
  return {
    util: orNone(levels.utilization.last, formatPercent),
    memory: orNone(
      levels.cardMemory.last,
      (bytes) => formatBytes(bytes) + orNone(gpu.totalBytes, (all) => ` / ${formatBytes(all)}`),
    ),
    allocated: orNone(allocated.length > 0 ? allocated.reduce((sum, bytes) => sum + bytes) : null, formatBytes),
    power: orNone(levels.power.last, formatWatts),
    heat: orNone(levels.temperature.last, (celsius) => `${celsius} °C`),
  };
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
