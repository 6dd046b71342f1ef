// Whether a level that is known at some moments has kept rising to the end, by the step or by the second.
import { isStepName, modelLoadName } from "../../format/format.js";
import type { ProcessModel } from "../model/process-model.js";
import type { SectionStats } from "../model/section-stats.js";
import { median, type Row } from "../model/series.js";
import { isRoute } from "../model/serving.js";

export interface Point {
  seconds: number;
  bytes: number;
}

/** What growth is measured against: the repeats of a section, or else time. */
export interface Axis {
  section: SectionStats | null;
  from: number;
  to: number;
  /** It is the load on a server, which may lie idle afterwards. */
  isLoad?: boolean;
  /** It is the time of a process that has no sections to tell its work from its loading. */
  isAlone?: boolean;
  /** The repeats, or the seconds, up to a moment. */
  at(seconds: number): number;
}

export interface Rise {
  axis: Axis;
  bytesPerUnit: number;
  bytesPerSecond: number;
  grownBytes: number;
  seconds: number;
  lastBytes: number;
}

export interface Standard {
  minBytes: number;
  /** The levels are of resident memory, which wanders, and not what a collection left. */
  isSampled: boolean;
}

// A rise of resident memory must be this many times its wandering. TensorFlow's threads and malloc's arenas warm up by
// 100 MB in fits and starts, so over a short time or a few repeats a rise of about that size must be much cleaner.
const [CLARITY, WARM_UP_CLARITY, WARM_UP_BYTES] = [12, 60, 100 * 2 ** 20];
export const WARM_UP_SECONDS = 10;
const [WARM_UP_REPEATS, MIN_SAMPLED_SECONDS] = [30, 2.5];
const MIN_REPEATS = 8;
const BLOCKS = 32;
const MAX_AXES = 3;
export const MIN_POINTS = 4;
const MIN_SECONDS = { bySection: 1, byTime: 8 };
// Of the mean rate: what each quarter must reach, and the last tenth.
const [QUARTER_SHARE, END_SHARE] = [0.55, 0.3];

/** The lowest of each block, which temporaries do not raise. The last row may be of a process that is letting go. */
export function floorsOf(process: ProcessModel, levelOf: (row: Row) => number | null | undefined): Point[] {
  const { rows } = process.samples.memory;
  const points = rows.slice(0, -1).flatMap((row) => {
    const bytes = levelOf(row);
    return bytes == null ? [] : { seconds: row.end, bytes };
  });
  const size = Math.max(2, Math.ceil(points.length / BLOCKS));
  return Array.from({ length: Math.floor(points.length / size) }, (_, block) =>
    points
      .slice((points.length % size) + block * size)
      .slice(0, size)
      .reduce((a, b) => (b.bytes < a.bytes ? b : a)),
  );
}

/** Between the two nearest pairs, which are in order of their first number. */
function interpolate(pairs: [number, number][], x: number): number {
  const next = pairs.findIndex(([at]) => at >= x);
  if (next <= 0) return (pairs.at(next) as [number, number])[1];
  const [[x0, y0], [x1, y1]] = pairs.slice(next - 1, next + 1) as [[number, number], [number, number]];
  return y0 + ((y1 - y0) * (x - x0)) / (x1 - x0);
}

function axisOf(section: SectionStats): Axis {
  const { rows } = section.series;
  const from = rows[0]?.start ?? 0;
  const pairs: [number, number][] = [[from, 0]];
  let [count, to] = [0, from];
  for (const row of rows) {
    [count, to] = [count + row.count, Math.max(to, row.end)];
    pairs.push([to, count]);
  }
  return { section, from, to, at: (seconds) => interpolate(pairs, seconds) };
}

/** The sections of training steps and predictions, earliest first. */
export const workOf = ({ sections }: ProcessModel): Axis[] =>
  [...sections.values()]
    .filter(({ names, count }) => count > 0 && names.some((name) => isStepName(name) || /^predict\b/.test(name)))
    .map(axisOf)
    .sort((a, b) => a.from - b.from);

/** The sections that a server's clients cause, the most frequent first. */
export const loadsOf = ({ sections, serving }: ProcessModel): Axis[] =>
  [...sections.values()]
    .filter(({ names, count }) => names.length === 1 && count >= MIN_REPEATS)
    .filter(({ names }) => serving.servesMessages || isRoute(serving, names[0]))
    .sort((a, b) => b.count - a.count)
    .slice(0, MAX_AXES)
    .map((section) => ({ ...axisOf(section), isLoad: true }));

/** The likeliest first. What grows before the work begins, or in a section that is long over, is data being loaded. */
export function axesOf(process: ProcessModel): Axis[] {
  const { sections, start, end } = process;
  // The loads of a model before its first run fill a pool.
  const models = [...process.serving.models, ...process.language.models];
  const fillings = models.flatMap(({ name, reloads }) => (reloads ? [] : modelLoadName(name)));
  const repeated = [...sections.values()]
    .filter(({ count, names }) => count >= MIN_REPEATS && !fillings.includes(names.at(-1) as string))
    .map(axisOf);
  const isStep = ({ section }: Axis) => isStepName(section?.names.at(-1) ?? "");
  const lastWork = workOf(process).reduce((latest, { to }) => Math.max(latest, to), start);
  const lasting = repeated.filter(
    ({ to }) => to >= lastWork - 0.01 * (end - start) && to > start + 0.8 * (end - start),
  );
  const byDepth = (a: Axis, b: Axis) => (a.section?.names.length ?? 0) - (b.section?.names.length ?? 0);
  const byTime: Axis = {
    section: null,
    from: lastWork,
    to: end,
    at: (seconds) => seconds,
    isAlone: sections.size === 0,
  };
  return [...repeated.filter(isStep), ...loadsOf(process), ...lasting.sort(byDepth).slice(0, MAX_AXES), byTime];
}

function riseOf(points: Point[], axis: Axis, { minBytes, isSampled }: Standard): Rise | null {
  const [first, last] = [points[0] as Point, points.at(-1) as Point];
  // What is given back later was no growth.
  const floorFrom = (index: number) => Math.min(...points.slice(index).map(({ bytes }) => bytes));
  const pairs = points.map(({ seconds }, index): [number, number] => [axis.at(seconds), floorFrom(index)]);
  const [from, length] = [axis.at(first.seconds), axis.at(last.seconds) - axis.at(first.seconds)];
  const seconds = Math.min(last.seconds, axis.to) - first.seconds;
  if (
    seconds < MIN_SECONDS[axis.section || (isSampled && axis.isAlone) ? "bySection" : "byTime"] ||
    (axis.section && length < MIN_REPEATS / 2)
  )
    return null;
  const levelAt = (share: number) => interpolate(pairs, from + share * length);
  const rateOf = (a: number, b: number) => (levelAt(b) - levelAt(a)) / (b - a);
  // The first quarter may hold a warm-up.
  const grownBytes = rateOf(0.25, 1);
  const offsets = points.flatMap(({ bytes }, index) => {
    const share = ((pairs[index] as [number, number])[0] - from) / length;
    return share < 0.25 ? [] : bytes - share * grownBytes;
  });
  const middle = median(offsets);
  const noise = isSampled ? median(offsets.map((offset) => Math.abs(offset - middle))) : 0;
  const keepsUp = (a: number, b: number, share: number) => rateOf(a, b) + (2 * noise) / (b - a) >= share * grownBytes;
  const isSteady =
    [0, 0.25, 0.5, 0.75].every((share) => keepsUp(share, share + 0.25, QUARTER_SHARE)) &&
    keepsUp(0.9, 1, END_SHARE) &&
    rateOf(0.75, 1) >= END_SHARE * grownBytes &&
    pairs.every(([x], index) => x - (pairs[index - 1]?.[0] ?? x) < 0.6 * length);
  const mayWarmUp = seconds < WARM_UP_SECONDS || (axis.section && axis.at(axis.to) < WARM_UP_REPEATS);
  const clarity = Math.max(CLARITY, mayWarmUp ? WARM_UP_CLARITY * Math.min(1, WARM_UP_BYTES / grownBytes) : 0);
  const isClear = grownBytes >= Math.max(minBytes, noise * clarity);
  if (!isSteady || !isClear || (isSampled && seconds < MIN_SAMPLED_SECONDS)) return null;
  return {
    axis,
    bytesPerUnit: grownBytes / length,
    bytesPerSecond: grownBytes / seconds,
    grownBytes,
    seconds,
    lastBytes: levelAt(1),
  };
}

/** What leaks is often freed as the loop, or the job, ends. */
function isLettingGo(points: Point[], { from, to }: Axis): boolean {
  const [first, last] = [points[0], points.at(-1)];
  const highest = points.reduce((most, { bytes }) => Math.max(most, bytes), 0);
  return Boolean(
    first && last && last.seconds > to - 0.05 * (to - from) && last.bytes < 0.8 * highest + 0.2 * first.bytes,
  );
}

/** Over all of an axis, or a late part of it. `points` are in order of time. */
export function steadyRise(points: Point[], axes: Axis[], standard: Standard): Rise | null {
  for (const axis of axes) {
    // The first after its end may be the only one that tells how it ended.
    const after = points.findIndex(({ seconds }) => seconds >= axis.to);
    const within = points.slice(0, after < 0 ? undefined : after + 1).filter(({ seconds }) => seconds >= axis.from);
    while (isLettingGo(within, axis)) within.pop();
    for (const share of [0, 0.25, 0.5, 0.7]) {
      const late = within.filter(({ seconds }) => seconds >= axis.from + share * (axis.to - axis.from));
      const rise = late.length >= MIN_POINTS ? riseOf(late, axis, standard) : null;
      if (!rise) continue;
      const isLow = ({ bytes }: Point) => bytes < rise.lastBytes - rise.grownBytes / 2;
      // One tooth of a saw rises too, but not above the teeth before it. What an idle server gives back was a cache.
      const wasGivenBack = axis.isLoad && points.slice(after < 0 ? Infinity : after + 1).some(isLow);
      if (within.slice(0, -late.length).every(isLow) && !wasGivenBack) return rise;
    }
  }
  return null;
}
