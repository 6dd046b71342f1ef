// What CUPTI's records add up to, as figures. A live profiler and a stored run share it.
import { formatCount, plural, sentences } from "../base/units.js";
import { doubt, type Figure, measured, unavailable } from "./figure.js";

export const COPY_DIRECTIONS = ["hostToDevice", "deviceToHost", "deviceToDevice", "peerToPeer", "other"] as const;
/** In the addon's order. */
export const OPERATION_KINDS = ["kernel", "memset", ...COPY_DIRECTIONS] as const;

/** Plain sums, of one section with those inside it. */
export interface KernelSums {
  busySeconds: number;
  idleSeconds: number;
  shortGapSeconds: number;
  launches: number;
  kernelLaunches: number;
  untimed: number;
  /** Older runs lack these two. */
  graphKernels?: number | undefined;
  allocatedPeakBytes?: number | undefined;
  /** The count, seconds and bytes of each of `OPERATION_KINDS`. */
  byKind: number[];
}

export interface RecordCounts {
  /** Records that CUPTI or tensorglass had no room for, and whole buffers that could not be read. */
  dropped: number;
  lostBuffers: number;
  /** Operations whose launch was not seen. They are in the total, and in no section. */
  unattributed: number;
  /** Launches whose id was out of order, and records that came after their time had been added up. */
  misordered: number;
  late: number;
}

export interface KernelData {
  error: string | null;
  counts: RecordCounts;
  total: KernelSums | null;
  /** A null path has what was launched outside all sections. */
  sections: (KernelSums & { path: string | null })[];
  kernels: Omit<KernelRow, "meanSeconds" | "share">[];
  /** Where allocations were traced: the CUDA ordinals that had any, and whether tracing began before the first. */
  allocations?: { devices: number[]; isWhole: boolean } | undefined;
  sampled?: SampledSteps | undefined;
}

/** What sampled tracing rests on. A section's sums are those of its traced repeats, scaled up to all. */
export interface SampledSteps {
  /** The sections whose repeats are the steps. */
  paths: string[];
  tracedSteps: number;
  steps: number;
  /** The longest sections of which no repeat was traced. They are in no figure. */
  leftOut: string[];
}

export const untraced = (error: string | null): KernelData => ({
  error,
  counts: NO_COUNTS,
  total: null,
  sections: [],
  kernels: [],
});

export interface OperationTotals {
  count: Figure;
  seconds: Figure;
  bytes: Figure;
}

export interface GpuTime {
  /** In which any of its kernels, copies or memsets ran, on any stream. */
  busySeconds: Figure;
  /** In which the section was open, and nothing of this process ran on the GPU. */
  idleSeconds: Figure;
  /** In pauses of at most 2 ms before its operations. */
  shortGapSeconds: Figure;
  kernelCount: Figure;
  /** Those of the kernels that ran as part of a CUDA graph. */
  graphKernelCount: Figure;
  /** A plain sum, as the times of `copies` and `memsets` are. */
  kernelSeconds: Figure;
  copies: Record<(typeof COPY_DIRECTIONS)[number], OperationTotals>;
  memsets: OperationTotals;
  /** The most device memory that the process held from the driver, on any one card. A caching allocator's blocks count. */
  allocatedPeakBytes: Figure;
  /** Driver calls that queued work. */
  launches: number | null;
}

export interface KernelRow {
  /** Demangled. */
  name: string;
  calls: number;
  seconds: number;
  meanSeconds: number;
  /** Of the time of all kernels, from 0 to 1. */
  share: number;
  /** The innermost sections that launched it, longest first. A null path is outside them all. */
  sections: { path: string | null; calls: number; seconds: number }[];
}

export interface KernelProfile {
  kind: "kernels";
  /** Why nothing, or not all, was traced. */
  error: string | null;
  total: GpuTime;
  /** Each with the work that it and the sections inside it launched, wherever that ran. A null path is outside them all. */
  sections: (GpuTime & { path: string | null })[];
  /** Longest first. */
  kernels: KernelRow[];
  /** `untimed` operations are counted, and have no time. */
  records: RecordCounts & { untimed: number };
  /** Null unless tracing was sampled. */
  sampled: SampledSteps | null;
}

export const NO_COUNTS: RecordCounts = { dropped: 0, lostBuffers: 0, unattributed: 0, misordered: 0, late: 0 };

const recordsIn = ({ byKind }: KernelSums) => byKind.reduce((sum, each, at) => sum + (at % 3 === 0 ? each : 0), 0);
const missingIn = (sums: KernelSums) => sums.kernelLaunches - (sums.byKind[0] ?? 0) + (sums.graphKernels ?? 0);
const join = (...reasons: (string | false | null)[]) => sentences(...reasons) || null;

function whyNone(sums: KernelSums | null, { error }: KernelData): string | null {
  if (!sums) return error ?? "Nothing was traced.";
  if (sums.launches === 0 || recordsIn(sums) > 0) return null;
  return `${formatCount(sums.launches)} of its calls queued work, and CUPTI gave no record of any. Another profiler in the process may be taking them.`;
}

const NOT_STORED = "The release that recorded this run did not store it.";

function describeSample({ paths, tracedSteps, steps, leftOut }: SampledSteps): string {
  const listOf = (all: string[]) => all.map((path) => `"${path}"`).join(", ");
  return sentences(
    `It rests on ${formatCount(tracedSteps)} of the ${formatCount(steps)} repeats of ${listOf(paths.slice(0, 5))}.`,
    leftOut.length > 0 && `It leaves out ${listOf(leftOut)}, of which no repeat was traced.`,
  );
}

function allocatedPeakOf(sums: KernelSums | null, { allocations, sampled, error, counts }: KernelData): Figure {
  if (!sums) return unavailable(error ?? "Nothing was traced.");
  if (sampled) return unavailable("Sampled tracing does not follow allocations.");
  if (!allocations || sums.allocatedPeakBytes === undefined) return unavailable(NOT_STORED);
  if (allocations.devices.length === 0) return unavailable("CUPTI gave no record of an allocation on the GPU.");
  const reason = join(
    error,
    !allocations.isWhole && "It lacks what was allocated before tracing began.",
    counts.dropped + counts.lostBuffers > 0 && "The run lost records.",
  );
  return doubt(measured(sums.allocatedPeakBytes), reason);
}

export function gpuTimeOf(sums: KernelSums | null, data: KernelData): GpuTime {
  const { dropped, lostBuffers, misordered, late } = data.counts;
  const none = whyNone(sums, data);
  const missing = sums ? missingIn(sums) : 0;
  const ofCounts = join(
    data.sampled ? describeSample(data.sampled) : null,
    data.error,
    dropped > 0 && `The run lost ${plural(dropped, "record")}.`,
    lostBuffers > 0 && `The run lost ${plural(lostBuffers, "buffer")} of records.`,
    missing > 0 && `${formatCount(missing)} of its kernel launches have no record.`,
    misordered > 0 &&
      sums !== data.total &&
      `${plural(misordered, "call")} of the run came with an id out of order, so their work may be in another section.`,
  );
  const untimed = sums?.untimed ? `${formatCount(sums.untimed)} of its operations have no times.` : null;
  const ofTimes = join(ofCounts, untimed, late > 0 && `${plural(late, "record")} came too late for an exact union.`);
  const timesNone = none ?? (sums && sums.untimed > 0 && sums.untimed === recordsIn(sums) ? untimed : null);
  // Work that is missing anywhere would pass for idle time here.
  const { total } = data;
  const lacksWork = total && (total.untimed > 0 || missingIn(total) > 0);
  const ofIdle = ofTimes ?? (lacksWork ? "Some of the run's work has no record or no times." : null);

  const figure = (value: number | undefined, gap: string | null, reason: string | null) =>
    gap === null ? doubt(measured(value ?? 0), reason) : unavailable(gap);
  const totalsOf = (kind: (typeof OPERATION_KINDS)[number]): OperationTotals => {
    const [count, seconds, bytes] = sums?.byKind.slice(3 * OPERATION_KINDS.indexOf(kind)) ?? [];
    return {
      count: figure(count, none, ofCounts),
      seconds: figure(seconds, timesNone, ofTimes),
      bytes: figure(bytes, none, ofCounts),
    };
  };
  const kernels = totalsOf("kernel");
  return {
    busySeconds: figure(sums?.busySeconds, timesNone, ofTimes),
    idleSeconds: figure(sums?.idleSeconds, timesNone ?? whyNone(total, data), ofIdle),
    shortGapSeconds: figure(sums?.shortGapSeconds, timesNone, ofIdle),
    kernelCount: kernels.count,
    graphKernelCount: figure(
      sums?.graphKernels,
      none ?? (sums?.graphKernels === undefined ? NOT_STORED : null),
      ofCounts,
    ),
    kernelSeconds: kernels.seconds,
    copies: Object.fromEntries(COPY_DIRECTIONS.map((each) => [each, totalsOf(each)])) as GpuTime["copies"],
    memsets: totalsOf("memset"),
    allocatedPeakBytes: allocatedPeakOf(sums, data),
    launches: sums?.launches ?? null,
  };
}

export function kernelProfileOf(data: KernelData): KernelProfile {
  const { error, total, sections, kernels, counts } = data;
  const all = total?.byKind[1] || 1;
  return {
    kind: "kernels",
    error: error ?? (total && whyNone(total, data)),
    total: gpuTimeOf(total, data),
    sections: sections.map((sums) => ({ path: sums.path, ...gpuTimeOf(sums, data) })),
    kernels: kernels.map((row) => ({ ...row, meanSeconds: row.seconds / (row.calls || 1), share: row.seconds / all })),
    records: { ...counts, untimed: total?.untimed ?? 0 },
    sampled: data.sampled ?? null,
  };
}
