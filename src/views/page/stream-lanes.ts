// The lanes of traced GPU streams.

import { groupBy } from "../../base/group-by.js";
import { toMicrosecond, toNanosecond } from "../../base/units.js";
import { kernelLabels } from "../../figures/kernel-text.js";
import type { GpuOperation } from "../../reader/files/stored-kernels.js";
import type { ProcessModel } from "../../reader/model/process-model.js";
import type { Lane, Rows, View } from "./browser/data.js";
import { describeLeftOut } from "./charts.js";
import { short } from "./columns.js";

const MAX_STREAMS = 16;

const labelOf = ({ device, stream }: GpuOperation) => `GPU ${device}, stream ${stream}`;

/**
 * The time in which every operation was kept. It ends with the last kept one of the first section that has more kernels
 * than were kept. Null where all of the run was.
 */
function keptTimeOf({ kernelData, kernels }: ProcessModel, operations: GpuOperation[], offset: number): Lane["kept"] {
  const endOf = (all: GpuOperation[]) =>
    all.reduce((last, each) => Math.max(last, offset + each.start + each.seconds), 0);
  const kept = operations.filter(({ isKernel }) => isKernel);
  if (!kernelData?.sampled && kept.length >= (kernels?.total.kernelCount.value ?? Infinity)) return null;
  const launched = groupBy(kernelData?.kernels.flatMap(({ sections }) => sections) ?? [], ({ path }) => path);
  const keptByPath = new Map(groupBy(kept, ({ path }) => path).map((same) => [same[0]?.path, same]));
  const ends = launched.flatMap((same) => {
    const own = keptByPath.get(same[0]?.path) ?? [];
    return own.length > 0 && own.length < same.reduce((sum, { calls }) => sum + calls, 0) ? endOf(own) : [];
  });
  const first = operations.reduce((least, each) => Math.min(least, offset + each.start), Infinity);
  return [toNanosecond(kernelData?.sampled ? first : 0), toNanosecond(Math.min(endOf(operations), ...ends))];
}

/** Neighbours merge where there are more operations than `limit`. */
export function streamLanesOf(process: ProcessModel, limit: number): Pick<View, "lanes" | "rows" | "leftOut"> {
  const { operations = [], offsetSeconds = 0 } = process.kernelFile ?? {};
  const kept = keptTimeOf(process, operations, offsetSeconds);
  const size = Math.ceil(operations.length / limit);
  const streams = groupBy(operations, labelOf) as [GpuOperation, ...GpuOperation[]][];
  const labels = kernelLabels(operations.map(({ name }) => name));
  const rows: Record<string, Rows> = {};
  const lanes = streams.slice(0, MAX_STREAMS).map((all): Lane => {
    const sorted = all.toSorted((a, b) => a.start - b.start);
    const names = [...new Set(all.map(({ name }) => name))];
    const launchers = [...new Set(all.flatMap(({ path }) => path ?? []))];
    const parts = Array.from({ length: Math.ceil(all.length / size) }, (_, at) => {
      const part = sorted.slice(at * size, (at + 1) * size);
      return { part, first: part[0] as GpuOperation, last: part.at(-1) as GpuOperation };
    });
    const label = labelOf(all[0]);
    rows[label] = {
      start: parts.map(({ first }) => toNanosecond(first.start + offsetSeconds)),
      seconds: parts.map(({ first, last }) => toNanosecond(last.start + last.seconds - first.start)),
      count: parts.map(({ part }) => part.length),
      columns: {
        seconds: parts.map(({ part }) => short(part.reduce((sum, { seconds }) => sum + seconds, 0) / part.length)),
        name: parts.map(({ part, first }) => (part.length === 1 ? names.indexOf(first.name) : null)),
        launch: parts.map(({ part, first: { launch } }) =>
          part.length === 1 && launch !== null ? toMicrosecond(launch + offsetSeconds) : null,
        ),
        launcher: parts.map(({ part, first: { path } }) =>
          path !== null && part.every((each) => each.path === path) ? launchers.indexOf(path) : null,
        ),
      },
    };
    const shortNames = names.map((name) => (labels.get(name) as string).slice(0, 100));
    return { label, path: label, depth: 0, rows: label, unfinished: [], names: shortNames, launchers, kept };
  });
  return {
    lanes,
    rows,
    leftOut: describeLeftOut(
      "stream",
      streams.slice(MAX_STREAMS).map(([first]) => labelOf(first)),
    ),
  };
}
