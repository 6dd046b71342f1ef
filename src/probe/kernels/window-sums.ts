// Adds up the windows of sampled tracing, and scales them up to the whole run.

import { type KernelData, type KernelSums, NO_COUNTS, type SampledSteps } from "../../figures/kernel-profile.js";
import { byLongest } from "./section-account.js";

const MAX_KERNEL_ROWS = 1000;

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
    sections: mergeRows([...sections, ...window.sections], byPath, addSums).sort(
      (a, b) => Number(a.path === null) - Number(b.path === null),
    ),
    kernels: allKernels.sort(byLongest).slice(0, MAX_KERNEL_ROWS),
  };
}

/**
 * Tracing slows the host and hardly the GPU, so idle time is what the GPU's time leaves of `untracedSecondsOf`: how long
 * the traced part of a path would have taken without it. That takes undefined for all of the traced time.
 */
export function scaleUp(
  sum: KernelData,
  sampled: SampledSteps,
  untracedSecondsOf: (path?: string | null) => number,
): KernelData {
  const factor = sampled.steps / sampled.tracedSteps;
  const count = (traced: number) => Math.round(factor * traced);
  const scaleSums = (sums: KernelSums, path?: string | null): KernelSums => {
    const idleSeconds = Math.max(0, untracedSecondsOf(path) - sums.busySeconds);
    const graphKernels = count(sums.graphKernels ?? 0);
    const kernelCount = count(sums.byKind[0] ?? 0);
    // Rounding must not make up a launch with no record.
    const missing = count(sums.kernelLaunches - (sums.byKind[0] ?? 0) + (sums.graphKernels ?? 0));
    return {
      busySeconds: factor * sums.busySeconds,
      idleSeconds: factor * idleSeconds,
      shortGapSeconds: factor * Math.min(sums.shortGapSeconds, idleSeconds),
      launches: count(sums.launches),
      kernelLaunches: Math.max(0, kernelCount - graphKernels + missing),
      graphKernels,
      untimed: count(sums.untimed),
      byKind: sums.byKind.map((each, at) => (at % 3 === 1 ? factor * each : count(each))),
    };
  };
  const scaleRow = <Row extends { calls: number; seconds: number }>(row: Row) => ({
    ...row,
    calls: count(row.calls),
    seconds: factor * row.seconds,
  });
  return {
    ...sum,
    total: sum.total && scaleSums(sum.total),
    sections: sum.sections.map((sums) => ({ path: sums.path, ...scaleSums(sums, sums.path) })),
    kernels: sum.kernels.map((row) => ({ ...scaleRow(row), sections: row.sections.map(scaleRow) })),
    sampled,
  };
}
