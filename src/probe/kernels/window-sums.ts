// Adds up the windows of sampled tracing, and scales them up to the whole run.

import { type KernelData, type KernelSums, NO_COUNTS } from "../../figures/kernel-profile.js";
import { START_UP } from "../../format/format.js";
import type { Path } from "../sections/paths.js";
import type { PathRepeats, RepeatCounts } from "./repeat-counts.js";
import { byLongest } from "./section-account.js";

const MAX_KERNEL_ROWS = 1000;
const [MAX_NAMED, MIN_NAMED_SHARE] = [5, 0.05];

/** Joins the rows that have one key. */
function mergeRows<Row>(rows: Row[], keyOf: (row: Row) => unknown, add: (a: Row, b: Row) => Row): Row[] {
  const merged = new Map<unknown, Row>();
  for (const row of rows) {
    const known = merged.get(keyOf(row));
    merged.set(keyOf(row), known ? add(known, row) : row);
  }
  return [...merged.values()];
}

/** Adds the numbers of two objects of one shape, and keeps the rest of the first. */
function addNumbers<T extends object>(a: T, b: T): T {
  const entries = Object.entries(a).map(([key, value]) => [
    key,
    typeof value === "number" ? value + Number(Reflect.get(b, key)) : value,
  ]);
  return Object.fromEntries(entries);
}

const addSums = <T extends KernelSums>(a: T, b: T): T => ({
  ...addNumbers(a, b),
  byKind: a.byKind.map((each, at) => each + (b.byKind[at] as number)),
});

export function addWindow(sum: KernelData | null, window: KernelData): KernelData {
  const { counts = NO_COUNTS, total, sections = [], kernels = [] } = sum ?? {};
  const byPath = ({ path }: { path: string | null }) => path;
  const allKernels = mergeRows(
    [...kernels, ...window.kernels],
    ({ name }) => name,
    (a, b) => ({
      ...addNumbers(a, b),
      sections: mergeRows([...a.sections, ...b.sections], byPath, addNumbers).sort(byLongest),
    }),
  );
  return {
    error: window.error,
    counts: addNumbers(counts, window.counts),
    total: total && window.total ? addSums(total, window.total) : window.total,
    sections: mergeRows([...sections, ...window.sections], byPath, addSums),
    kernels: allKernels.sort(byLongest).slice(0, MAX_KERNEL_ROWS),
  };
}

const isTraced = ({ traced, isCut }: PathRepeats) => traced.count > 0 && !isCut;
const isWithin = (inner: Path | null, outer: Path): boolean =>
  inner !== null && (inner.text === outer.text || isWithin(inner.parent, outer));

/**
 * Tracing slows the host and hardly the GPU, so the traced repeats count as long as the others are, unless their work
 * alone took longer. A rare long kernel that falls into a window must not fill more time than its section ever had.
 */
function scaleSums(sums: KernelSums, { all, traced }: PathRepeats): { sums: KernelSums; factor: number } {
  const untracedSeconds = all.seconds - traced.seconds;
  const asUntraced =
    all.count > traced.count ? (untracedSeconds * traced.count) / (all.count - traced.count) : traced.seconds;
  const seconds = untracedSeconds + Math.max(asUntraced, sums.busySeconds);
  const factor = Math.min(all.count / traced.count, seconds / sums.busySeconds || Infinity);
  const count = (each: number) => Math.round(factor * each);
  const idleSeconds = Math.max(0, seconds - factor * sums.busySeconds);
  const [kernels = 0, graphKernels = 0] = [sums.byKind[0], sums.graphKernels];
  return {
    factor,
    sums: {
      busySeconds: factor * sums.busySeconds,
      idleSeconds,
      shortGapSeconds: Math.min(factor * sums.shortGapSeconds, idleSeconds),
      launches: count(sums.launches),
      // Rounding must not make up a launch with no record.
      kernelLaunches: Math.max(
        0,
        count(kernels) - count(graphKernels) + count(sums.kernelLaunches - kernels + graphKernels),
      ),
      graphKernels: count(graphKernels),
      untimed: count(sums.untimed),
      byKind: sums.byKind.map((each, at) => (at % 3 === 1 ? factor * each : count(each))),
    },
  };
}

/** The outermost sections that have a share of the time, and of which no part was traced. */
function leftOutOf(all: PathRepeats[]): string[] {
  const traced = all.filter(isTraced);
  const least = MIN_NAMED_SHARE * traced.reduce((most, each) => Math.max(most, each.all.seconds), 0);
  const untraced = all.filter(
    ({ path, all }) =>
      all.seconds >= least &&
      path.name !== START_UP &&
      !traced.some((each) => isWithin(each.path, path) || isWithin(path, each.path)),
  );
  const outermost = untraced.filter(({ path }) => !untraced.some((each) => isWithin(path.parent, each.path)));
  return outermost
    .sort((a, b) => b.all.seconds - a.all.seconds)
    .slice(0, MAX_NAMED)
    .map(({ path }) => path.text);
}

/** Each section is scaled by its own repeats. Work that lay in no traced repeat is left out. `steps` began the windows. */
export function scaleUp(sum: KernelData, { paths }: RepeatCounts, steps: PathRepeats[]): KernelData {
  const scaled = sum.sections.flatMap(({ path, ...sums }) => {
    const repeats = path === null ? undefined : paths.get(path);
    return repeats && isTraced(repeats) ? { path: repeats.path, ...scaleSums(sums, repeats) } : [];
  });
  const outermost = scaled.filter(({ path }) => !scaled.some((each) => isWithin(path.parent, each.path)));
  const factors = new Map<string | null, number>(
    [...paths.values()].flatMap(({ path }) =>
      outermost.filter((each) => isWithin(path, each.path)).map(({ factor }) => [path.text, factor]),
    ),
  );
  const kernels = sum.kernels.flatMap(({ name, sections: launchers }) => {
    const sections = launchers.flatMap(({ path, calls, seconds }) => {
      const factor = factors.get(path);
      return factor ? { path, calls: Math.round(factor * calls), seconds: factor * seconds } : [];
    });
    if (sections.length === 0) return [];
    const { calls, seconds } = sections.reduce(addNumbers);
    return { name, calls, seconds, sections: sections.sort(byLongest) };
  });
  const countOf = (key: "traced" | "all") => steps.reduce((count, each) => count + each[key].count, 0);
  return {
    ...sum,
    total: outermost.length > 0 ? outermost.map(({ sums }) => sums).reduce(addSums) : null,
    sections: scaled.map(({ path, sums }) => ({ path: path.text, ...sums })),
    kernels: kernels.sort(byLongest),
    sampled: {
      paths: steps.map(({ path }) => path.text),
      tracedSteps: countOf("traced"),
      steps: countOf("all"),
      leftOut: leftOutOf([...paths.values()]),
    },
  };
}
