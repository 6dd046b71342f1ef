// The moments of a process that are worth a look, and that thinning must keep exact.

import { formatBytes, formatSeconds } from "../../base/units.js";
import { gpuSampleIndex, hostSampleIndex } from "../../format/value-layout.js";
import type { Where } from "../../reader/checks/locate.js";
import type { ProcessModel } from "../../reader/model/process-model.js";
import {
  ALLOCATED_PEAK,
  CARD_PEAK,
  HOST_PEAK,
  SECONDS,
  type SectionStats,
  TENSOR_PEAK,
} from "../../reader/model/section-stats.js";
import { median, type Row } from "../../reader/model/series.js";
import type { Moment } from "./browser/data.js";
import type { ProcessCharts } from "./charts.js";

const MAX_OF_ONE_KIND = 3;
const MIN_REPEATS = 5;
const NEIGHBOURS = 6;
const SAMPLE_SECONDS = 0.2;
// What led to a job's end takes longer than a few short steps, and is sampled only so often.
const LAST_SECONDS = 5;
// Of the usual duration, and of the memory beside it.
const [SLOW, SPIKE] = [1.5, 1.1];

interface Span {
  label: string;
  start: number;
  end: number;
}

function highestRows(rows: Row[], channel: number): { row: Row; index: number; max: number; at: number }[] {
  return rows
    .map((row, index) => ({ row, index, max: row.max(channel) as number, at: row.maxAt(channel) as number }))
    .filter(({ max }) => max !== null)
    .sort((a, b) => b.max - a.max);
}

/** The slowest, and the next ones that are far slower than usual. */
function slowest({ series, names }: SectionStats): (Span & { isSlow: boolean; excess: number })[] {
  const usual = median(series.means(SECONDS));
  return highestRows(series.rows, SECONDS)
    .slice(0, MAX_OF_ONE_KIND)
    .map(({ max, at }, place) => ({
      label: `${place === 0 ? "Slowest" : "Slow"} ${names.at(-1)?.slice(0, 40)}: ${formatSeconds(max)}`,
      start: at,
      end: at + max,
      isSlow: max >= SLOW * usual,
      excess: max - usual,
    }))
    .filter(({ isSlow }, place) => isSlow || place === 0);
}

/** The highest, unless the level never changes; and the next ones that rise above both sides. */
function peaks(title: string, process: ProcessModel, channel: number, step: SectionStats | undefined, inStep: number) {
  const { rows } = process.samples.series;
  const all = highestRows(rows, channel);
  if (all[0]?.max === all.at(-1)?.max) return [];
  const isSpike = ({ index, max }: (typeof all)[number]) =>
    [-2, 2].every((side) => max >= SPIKE * (rows[index + side]?.max(channel) ?? Infinity));
  const chosen = all.filter((each, place) => place === 0 || isSpike(each)).slice(0, 3 * MAX_OF_ONE_KIND);
  const steps = highestRows(step?.series.rows ?? [], inStep);
  return chosen
    .filter(({ index }, place) => chosen.slice(0, place).every((higher) => Math.abs(higher.index - index) > 2))
    .slice(0, MAX_OF_ONE_KIND)
    .map(({ max, at }, place): Span => {
      // A step's own peak is exact, and says which of the steps in that sample it was.
      const own = steps.find((each) => each.max >= max && each.at >= at && each.at < at + SAMPLE_SECONDS);
      const seconds = Math.min(SAMPLE_SECONDS, own?.row.min(SECONDS) ?? Infinity);
      const start = own?.at ?? at;
      return {
        label: `${place === 0 ? "Peak" : "Spike"} of ${title}: ${formatBytes(max)}`,
        start,
        end: start + seconds,
      };
    });
}

function memoryPeaks(process: ProcessModel, step: SectionStats | undefined): Span[] {
  const kind = process.cards.some(({ levels }) => levels.allocated.peak !== null) ? "allocated" : "cardMemory";
  const [card] = process.cards.toSorted((a, b) => (b.levels[kind].peak ?? 0) - (a.levels[kind].peak ?? 0));
  const inStep = kind === "allocated" ? ALLOCATED_PEAK : CARD_PEAK;
  return [
    ...(card
      ? peaks(
          kind === "allocated" ? "allocated GPU memory" : "the card's memory",
          process,
          gpuSampleIndex(card.index, kind),
          step,
          inStep,
        )
      : []),
    ...peaks("tensors", process, hostSampleIndex("tensors"), step, TENSOR_PEAK),
    ...peaks("host memory", process, hostSampleIndex("hostMemory"), step, HOST_PEAK),
  ];
}

/** What to show of a time: it, and a few steps on each side. */
function surroundingsOf({ process, steps }: ProcessCharts, start: number, end: number): Omit<Moment, "label"> {
  const { totalSeconds = SAMPLE_SECONDS, count = 1 } = steps.section?.count ? steps.section : {};
  const margin = Math.max((NEIGHBOURS * totalSeconds) / count, (end - start) / 2);
  const before = start >= process.end ? Math.max(margin, LAST_SECONDS) : margin;
  return { from: Math.max(0, start - before), to: Math.min(process.end, end + margin), at: (start + end) / 2 };
}

/** The most telling first. */
export function momentsOf(charts: ProcessCharts, named: Where[]): Moment[] {
  const { process, steps } = charts;
  const ofFindings = named
    .filter((where) => where.process === process.label && where.startSeconds === where.endSeconds)
    .map(({ startSeconds }) => ({ label: "", start: startSeconds, end: startSeconds }));
  const nonFinite = process.metrics
    .flatMap(({ name, marks: [first] }) =>
      first ? { label: `First ${first.value} of ${name.slice(0, 40)}`, start: first.seconds, end: first.seconds } : [],
    )
    .sort((a, b) => a.start - b.start)
    .slice(0, 1);
  const ofSteps = steps.section && steps.section.count > 1 ? slowest(steps.section) : [];
  const ofOthers = [...process.sections.values()]
    .filter((section) => section !== steps.section && section.count >= MIN_REPEATS)
    .flatMap((section) => (section.totalSeconds > 0.01 * process.seconds ? slowest(section).slice(0, 1) : []))
    .filter(({ isSlow }) => isSlow)
    .sort((a, b) => b.excess - a.excess)
    .filter(({ start, end }, place, all) =>
      [...ofSteps, ...all.slice(0, place)].every((other) => other.end <= start || other.start >= end),
    )
    .slice(0, MAX_OF_ONE_KIND);
  const memory = memoryPeaks(process, steps.section);
  const isFirst = ({ label }: Span) => /^(Slowest|Peak)/.test(label);
  const extremes = [...ofSteps, ...memory, ...ofOthers];
  const end = { label: process.state === "running" ? "Now" : "The end", start: process.end, end: process.end };
  const spans = [
    ...ofFindings,
    ...nonFinite,
    ...extremes.filter(isFirst),
    end,
    ...extremes.filter((each) => !isFirst(each)),
  ];
  return [
    ...charts.requests.moments,
    ...spans.map(({ label, start, end }) => ({ label, ...surroundingsOf(charts, start, end) })),
  ];
}
