// One chart, with a legend that shows the values under the cursor.
import type uPlot from "uplot";
import { type Chart, type Line, NON_FINITE_LABELS } from "./data.js";
import { colourOf, element, faded, seriesColour } from "./dom.js";
import { drawBand, drawLine, drawMarks, type Height, runsOf } from "./drawing.js";
import type { Plot, Range, Scene } from "./plot.js";
import { distanceTo, type Entry, entryAt, nearestTo } from "./rows.js";
import { FORMATS, valueAxisOf } from "./value-axis.js";

// Of the usual time between two logged values. In a longer pause a metric has no value.
const LONGEST_GAP = 20;

const nonFiniteOf = (entry: Entry) => NON_FINITE_LABELS[entry.value("nonFinite") ?? -1];

/** The same entry, placed by its steps. */
function byStep(entry: Entry): Entry[] {
  const first = entry.value("step");
  if (first === null) return [];
  const steps = (entry.value("lastStep") ?? first) - first;
  const at = (seconds: number) => first + (steps * (seconds - entry.start)) / (entry.end - entry.start || 1);
  return [{ ...entry, from: at(entry.from), to: at(entry.to) }];
}

/** With one more on each side, to which the line leads. */
function visible(entries: Entry[], [from, to]: Range): Entry[] {
  const [first, last] = [
    entries.findIndex((entry) => entry.to >= from),
    entries.findLastIndex((entry) => entry.from <= to),
  ];
  return first < 0 ? [] : entries.slice(Math.max(0, first - 1), last + 2);
}

/** A stretch lasts until the next finite value, or else to `end`. */
function nonFiniteStretches(entries: Entry[], end: number): { from: number; to: number; label: string }[] {
  const stretches: ReturnType<typeof nonFiniteStretches> = [];
  entries.forEach((entry, at) => {
    const kind = nonFiniteOf(entry);
    if (!kind) return;
    const isWhole = entry.value("value") === null;
    const [label, to] = isWhole ? [kind, entries[at + 1]?.from ?? Math.max(end, entry.to)] : [`some ${kind}`, entry.to];
    const last = stretches.at(-1);
    if (last?.label === label && last.to >= entry.from) last.to = to;
    else stretches.push({ from: entry.from, to, label });
  });
  return stretches;
}

/** Undefined where the line has no data. */
function entryUnder(chart: Chart, entries: Entry[], x: number, reach: number): Entry | undefined {
  const [first, last, nearest] = [entries[0], entries.at(-1), entryAt(entries, x) ?? nearestTo(entries, x)];
  if (!first || !last || !nearest) return undefined;
  const isBetween = chart.of === "metrics" && x > first.from && x < last.to;
  const usualGap = (last.to - first.from) / entries.reduce((sum, { count }) => sum + count, 0);
  const allowed =
    chart.of === "metrics"
      ? Math.max(reach, isBetween ? LONGEST_GAP * usualGap : 0)
      : chart.of === "samples"
        ? 1e-3
        : 0;
  return distanceTo(nearest, x) <= allowed ? nearest : undefined;
}

function stepAxisOf(entries: () => Entry[], all: () => Entry[], scene: Scene): NonNullable<Plot["steps"]> {
  const placed = (entry: Entry | undefined) => entry && byStep(entry)[0];
  const convert = (x: number, from: Entry | undefined, to: Entry | undefined) =>
    from && to
      ? to.from + (to.to - to.from) * Math.min(1, Math.max(0, (x - from.from) / (from.to - from.from) || 0))
      : 0;
  const at = (seconds: number) => {
    const entry = nearestTo(entries(), seconds);
    return convert(seconds, entry, placed(entry));
  };
  return {
    at,
    toSeconds(step) {
      const entry = nearestTo(visible(entries(), scene.range()).flatMap(byStep), step);
      return convert(
        step,
        entry,
        entries().find(({ value }) => value === entry?.value),
      );
    },
    range() {
      const [from, to] = scene.range();
      const within = all()
        .filter((entry) => entry.from >= from && entry.to <= to)
        .flatMap(byStep);
      const least = within.reduce((step, entry) => Math.min(step, entry.from), at(from));
      return [least, within.reduce((step, entry) => Math.max(step, entry.to), Math.max(at(to), least + 1))];
    },
  };
}

export function chartPlot(chart: Chart, index: number, scene: Scene): Plot {
  const { id, title, unit, lines, isStacked } = chart;
  const format = FORMATS[unit];
  const isLog = scene.isLog && chart.of !== "samples";
  const colours = lines.map((_, line) => seriesColour(lines.length === 1 && unit !== "number" ? index : line));
  const alarm = colourOf("high");
  const stepping =
    scene.isByStep &&
    chart.of === "metrics" &&
    lines.find((line) => scene.entriesOf(line).some((entry) => byStep(entry)[0]));
  const steps = stepping
    ? stepAxisOf(
        () => scene.entriesOf(stepping),
        () => lines.flatMap(scene.entriesOf),
        scene,
      )
    : undefined;
  const canHide = lines.length > 1 && !isStacked;
  const isHidden = ({ label }: Line) => canHide && scene.hidden.includes(label);
  const placed = (line: Line) =>
    isHidden(line) ? [] : steps ? scene.entriesOf(line).flatMap(byStep) : scene.entriesOf(line);
  const xRange = steps?.range ?? scene.range;

  // uPlot finds no ticks for a value of more than 17 digits, as a loss that diverges has.
  let magnitude = 1;
  const scaled = (value: number) => (!isLog ? value / magnitude : value > 0 ? Math.log10(value) : null);
  /** `part` is the extreme of a merged entry, or nothing for its value. */
  const heightOf =
    (at: number, part = ""): Height =>
    (entry) => {
      const { column } = lines[at] as Line;
      const below = isStacked ? lines.slice(0, at).reduce((sum, line) => sum + (entry.value(line.column) ?? 0), 0) : 0;
      const own = entry.value(column);
      return own === null ? null : (scaled(below + (entry.value(column + part) ?? own)) ?? scaled(own));
    };

  const yRange = (): Range => {
    let [low, high] = [Infinity, -Infinity];
    magnitude = 1;
    const [from, to] = xRange();
    lines.forEach((line, at) => {
      const [lowOf, highOf, near] = [heightOf(at, " low"), heightOf(at, " high"), visible(placed(line), [from, to])];
      const within = near.filter((entry) => entry.to >= from && entry.from <= to);
      for (const entry of within.length > 1 ? within : near)
        [low, high] = [Math.min(low, lowOf(entry) ?? low), Math.max(high, highOf(entry) ?? high)];
    });
    if (high < low) return [0, 1];
    if ((unit !== "number" || chart.of === "samples") && !isLog)
      return [0, Math.max(unit === "percent" ? 100 : 0, 1.05 * high) || 1];
    const power = Math.floor(Math.log10(Math.max(-low, high)));
    if (!isLog && Number.isFinite(power) && Math.abs(power) > 6) magnitude = 10 ** power;
    [low, high] = [low / magnitude, high / magnitude];
    const margin = 0.08 * (high - low || Math.abs(high) || 1);
    return [low >= 0 && !isLog ? Math.max(0, low - margin) : low - margin, high + margin];
  };

  const marking = lines.filter((line) => placed(line).some(nonFiniteOf));
  const draw = (plot: uPlot) =>
    lines.forEach((line, at) => {
      const [entries, colour, height] = [visible(placed(line), xRange()), colours[at] as string, heightOf(at)];
      for (const run of runsOf(entries, height, chart.of !== "samples")) {
        if (isStacked)
          drawBand(plot, run, (entry) => (at > 0 && heightOf(at - 1)(entry)) || 0, height, faded(colour, 0.3));
        else if (run.some((entry) => entry.value(`${line.column} high`) !== null))
          drawBand(plot, run, heightOf(at, " low"), heightOf(at, " high"), faded(colour, 0.3));
        else if (lines.length === 1 && chart.of === "samples") drawBand(plot, run, () => 0, height, faded(colour, 0.1));
        drawLine(plot, run, height, colour, line.estimated ?? false);
      }
      const marks = nonFiniteStretches(placed(line), steps ? 0 : (line.end ?? scene.view.end));
      // Beside other lines, a mark must say whose it is, and leave them in sight.
      if (lines.length === 1) drawMarks(plot, marks, alarm, null);
      else
        drawMarks(
          plot,
          marks.map((mark) => ({ ...mark, label: `${line.label}: ${mark.label}` })),
          colour,
          marking.indexOf(line),
        );
    });

  const values = lines.map(() => element("value"));
  const point = (x: number | null, reach: number) =>
    lines.forEach((line, at) => {
      const entry = x === null ? undefined : entryUnder(chart, placed(line), x, reach);
      const value = entry?.value(line.column) ?? null;
      const mark = line.estimated ? "~" : entry?.value(`${line.column} high`) != null ? "mean " : "";
      (values[at] as HTMLElement).textContent = !entry
        ? ""
        : value === null
          ? (nonFiniteOf(entry) ?? "n/a")
          : mark + format(value);
    });

  const keys = lines.map(({ label }, line) => {
    const swatch = element("swatch");
    swatch.style.background = colours[line] as string;
    const key = element(
      "key",
      swatch,
      Object.assign(element("label", label), { title: label }),
      values[line] as HTMLElement,
    );
    if (!canHide) return key;
    const button = Object.assign(document.createElement("button"), { type: "button", className: "key" });
    button.ariaPressed = String(!scene.hidden.includes(label));
    button.append(...key.children);
    button.addEventListener("click", () => scene.toggle(label));
    return button;
  });
  const all = lines.flatMap(scene.entriesOf);
  const kinds = [...new Set(all.flatMap((entry) => nonFiniteOf(entry) ?? []))];
  const hasUndrawn =
    isLog && lines.some((line) => scene.entriesOf(line).some((entry) => (entry.value(line.column) ?? 1) <= 0));
  const notes = [kinds.length > 0 && `marked: ${kinds.join(", ")}`, hasUndrawn && "0 or less is not drawn"].flatMap(
    (note) => (note ? element("key marks", note) : []),
  );
  return {
    id,
    title,
    side: element("side", element("title", title), ...(isStacked ? keys.reverse() : keys), ...notes),
    height: Math.max(chart.of === "metrics" ? 150 : 104, 30 + 18 * (lines.length + notes.length)),
    yRange,
    yAxis: valueAxisOf(unit, (tick) => (isLog ? 10 ** tick : tick * magnitude), isLog),
    steps,
    draw,
    point,
  };
}
