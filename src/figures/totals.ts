// Adds up the ended sections of one path, in bounded memory. A live profiler and a stored run both use it.
import { combineTwo, type Rule, STATISTICS, type Statistic } from "./definitions.js";
import { GRADE, isPartial, PEAK_TOLERANCE } from "./grades.js";
import { Histogram } from "./histogram.js";
import { figureAt, firstFigureOf, gpuFigures, hostFigures, type Reading, type Uncounted } from "./reading.js";

// The cells: these, then five for each figure.
const [COUNT, SECONDS, MIN_SECONDS, MAX_SECONDS, WORST_UNWAITED, FIGURES] = [0, 1, 2, 3, 4, 5] as const;
/** `COVERED` is the time of the sections that had the figure, and `WEIGHT` the time that its mean rests on. */
const [VALUE, GRADE_PLUS_ONE, COVERED, WEIGHT, HIGHEST_HELD, CELLS] = [0, 1, 2, 3, 4, 5] as const;

const { held: HELD, missing: MISSING } = GRADE;

/** The rule of each figure by its position, as far as any reading has needed. */
const rules: Rule[] = [];

function countedOnce(statistic: Statistic, position: number, { seconds, cpuPercent, joules }: Uncounted) {
  if (statistic === "cpuMean") return cpuPercent;
  const ofGpu = joules[Math.floor((position - hostFigures.length) / gpuFigures.length)] ?? 0;
  if (statistic === "energy") return ofGpu;
  return statistic === "powerMean" ? ofGpu / (seconds || 1) : null;
}

export interface Durations {
  minSeconds: number;
  /** The quantiles are by nearest rank, within 0.4%. */
  p50Seconds: number;
  p95Seconds: number;
  p99Seconds: number;
  maxSeconds: number;
}

/** The durations of several sections. Each pair is a duration, within 0.4%, and how many had it. */
export interface Spread {
  minSeconds: number;
  maxSeconds: number;
  counts: [seconds: number, count: number][];
}

export class Totals {
  #cells = new Float64Array(FIGURES);
  readonly #durations = new Histogram();

  get count(): number {
    return this.#cells[COUNT] as number;
  }

  get seconds(): number {
    return this.#cells[SECONDS] as number;
  }

  /** With a `spread`, the reading is that of several sections taken as one. */
  add({ seconds, unwaited, figures, uncounted }: Reading, spread?: Spread): void {
    const figureCount = figures.length >> 1;
    if (this.#cells.length < FIGURES + CELLS * figureCount) this.#makeRoomFor(figureCount);
    while (rules.length < figureCount) rules.push(STATISTICS[figureAt(rules.length).statistic].repeats);
    const cells = this.#cells;

    for (let position = 0, at = FIGURES; position < figureCount; position++, at += CELLS) {
      const grade = figures[2 * position + 1] as number;
      if (grade === MISSING) continue;
      const once = uncounted && countedOnce(figureAt(position).statistic, position, uncounted);
      const value = once ?? (figures[2 * position] as number);
      const weight = once === null ? seconds : (uncounted as Uncounted).seconds;
      const rule = rules[position] as Rule;
      const before = (cells[at + GRADE_PLUS_ONE] as number) - 1;
      (cells[at + COVERED] as number) += seconds;
      (cells[at + WEIGHT] as number) += weight;

      // A held peak was sampled in some other section, so it gives way to any that was sampled in this one.
      const yields = (rule === "peak" || rule === "bits") && (grade === HELD) !== (before === HELD);
      if (grade === HELD && rule === "peak" && value > (cells[at + HIGHEST_HELD] as number))
        cells[at + HIGHEST_HELD] = value;
      if (before < 0 || (yields && before === HELD)) {
        cells[at + VALUE] = value;
        cells[at + GRADE_PLUS_ONE] = grade + 1;
      } else if (!yields) {
        if (grade > before) cells[at + GRADE_PLUS_ONE] = grade + 1;
        const sum = cells[at + VALUE] as number;
        if (rule !== "mean") cells[at + VALUE] = combineTwo(rule, sum, value);
        else if (value !== sum && weight > 0)
          cells[at + VALUE] = sum + ((value - sum) * weight) / (cells[at + WEIGHT] as number);
      }
    }

    const least = spread ? spread.minSeconds : seconds;
    const most = spread ? spread.maxSeconds : seconds;
    if (cells[COUNT] === 0 || least < (cells[MIN_SECONDS] as number)) cells[MIN_SECONDS] = least;
    if (most > (cells[MAX_SECONDS] as number)) cells[MAX_SECONDS] = most;
    if (unwaited > (cells[WORST_UNWAITED] as number)) cells[WORST_UNWAITED] = unwaited;
    (cells[SECONDS] as number) += seconds;
    if (spread) for (const [each, count] of spread.counts) this.#count(each, count);
    else this.#count(seconds, 1);
  }

  #count(seconds: number, count: number): void {
    this.#durations.add(seconds, count);
    (this.#cells[COUNT] as number) += count;
  }

  spread(): Spread {
    const { minSeconds, maxSeconds } = this.durations();
    return { minSeconds, maxSeconds, counts: this.#durations.list() };
  }

  /** For when the profiler turns to another card. */
  forgetGpus(): void {
    this.#cells.fill(0, FIGURES + CELLS * firstFigureOf(0));
  }

  /** The sections as if they were one. */
  reading(): Reading {
    const cells = this.#cells;
    const figures: number[] = [];
    for (let position = 0, at = FIGURES; at < cells.length; position++, at += CELLS) {
      let grade = (cells[at + GRADE_PLUS_ONE] as number) - 1;
      const hasGaps = !figureAt(position).noGaps && isPartial(cells[at + COVERED] as number, this.seconds);
      // CPU time is read late and then corrected, so its mean over overlapping repeats can come out just below 0.
      const value = Math.max(0, cells[at + VALUE] as number);
      // A repeat that had no sample began at a higher level, which may or may not have lasted into it.
      if ((cells[at + HIGHEST_HELD] as number) > PEAK_TOLERANCE * value) grade = Math.max(grade, GRADE.short);
      figures.push(value, grade < 0 ? MISSING : hasGaps ? Math.max(grade, GRADE.partial) : grade);
    }
    return { seconds: this.seconds, unwaited: cells[WORST_UNWAITED] as number, figures, uncounted: null };
  }

  durations(): Durations {
    const [minSeconds, maxSeconds] = [this.#cells[MIN_SECONDS] as number, this.#cells[MAX_SECONDS] as number];
    const at = (share: number) => {
      const rank = Math.ceil(share * this.count);
      if (rank <= 1 || rank >= this.count) return rank <= 1 ? minSeconds : maxSeconds;
      return Math.min(Math.max(this.#durations.atRank(rank), minSeconds), maxSeconds);
    };
    return { minSeconds, p50Seconds: at(0.5), p95Seconds: at(0.95), p99Seconds: at(0.99), maxSeconds };
  }

  #makeRoomFor(figureCount: number): void {
    const cells = new Float64Array(FIGURES + CELLS * figureCount);
    cells.set(this.#cells);
    this.#cells = cells;
  }
}
