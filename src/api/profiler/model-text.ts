// Costs of a model, as text.

import { printable } from "../../base/printable.js";
import { formatShortSite } from "../../base/sources/site.js";
import {
  formatBytes,
  formatCount,
  formatLarge,
  formatPercent,
  formatSeconds,
  formatShape,
  plural,
  sentences,
} from "../../base/units.js";
import { bySlowerSide, hostSideOf, slowerSideOf } from "../../figures/op-times.js";
import { type Column, formatTable } from "../../figures/table.js";
import type { FlopCount } from "../../probe/model/flops.js";
import type { ModelSummary } from "../../probe/model/model-summary.js";
import type { CpuFallback, OnnxProfile } from "../../probe/model/onnx-ops.js";
import type { AnyOpRow, OpProfile } from "../../probe/model/op-recorder.js";

export interface OpTableOptions {
  /** Default `kernel`. */
  by?: "kernel" | "shapes" | "layer";
  /** Highest first. Default `seconds`. */
  sort?: "seconds" | "calls" | "flops" | "outputBytes" | "peakBytes";
  /** Default 20. */
  top?: number;
}

const MAX_FALLBACKS = 5;

const formatShapes = (shapes: number[][] | null) => shapes?.map(formatShape).join(" ") ?? "(other shapes)";

export function formatFlops(count: FlopCount): string {
  const { uncounted, backward } = count;
  const passes = backward.flops > 0 ? `; ${formatLarge(backward.flops)} of the FLOPs in the backward pass` : "";
  const listed = uncounted.map(({ kernel, calls }) => `${printable(kernel)} (${plural(calls, "call")})`);
  return [
    `${uncounted.length > 0 ? "At least " : ""}${formatCount(count.flops)} FLOPs = ${formatCount(count.macs)} MACs${passes}`,
    `Other operations: ${formatLarge(count.elementwiseOps)} element-wise, ${formatLarge(count.reductionOps)} reduction, ${formatLarge(count.normalizationOps)} normalization`,
    ...(listed.length > 0 ? [`Uncounted, for lack of a formula: ${listed.join(", ")}`] : []),
  ].join("\n");
}

/** A transfer or the remainder is a row with a label, and with no FLOPs or peak. */
type Line = Pick<AnyOpRow, "seconds"> & Partial<Omit<AnyOpRow, "phase">> & { label?: string; phase?: string };

export function formatOps(
  profile: OpProfile<AnyOpRow>,
  { by = "kernel", sort = "seconds", top = 20 }: OpTableOptions,
): string {
  const { wallSeconds, remainderSeconds } = profile;
  const transfers = profile.transfers.map(({ name, site, calls, seconds, bytes }): Line => {
    const label = site ? `${name} at ${formatShortSite(site)}` : name;
    return { label, phase: "transfer", calls, seconds, outputBytes: bytes };
  });
  const all: Line[] = [
    ...{ kernel: profile.byKernel, shapes: profile.byShapes, layer: profile.byLayer }[by],
    ...transfers,
  ];
  const rows = all
    .toSorted(sort === "seconds" ? bySlowerSide : (a, b) => (b[sort] ?? 0) - (a[sort] ?? 0))
    .slice(0, top);
  const orBlank = (value: number | undefined, format: (value: number) => string) =>
    value === undefined ? "" : format(value);
  const shapes: Column<Line> = {
    title: "Inputs",
    left: true,
    cell: (row) => (row.label ? "" : formatShapes(row.inputShapes ?? null)),
  };
  // Only ONNX Runtime has providers, and it tells no peaks.
  const isOnnx = all.some((row) => row.provider);
  const provider: Column<Line> = { title: "Provider", left: true, cell: (row) => row.provider ?? "" };
  const pass: Column<Line> = { title: "Pass", left: true, cell: (row) => row.phase ?? "" };
  const peak: Column<Line> = { title: "Peak", cell: (row) => orBlank(row.peakBytes, formatBytes) };
  const hasBoth = all.some(({ deviceSeconds }) => deviceSeconds != null);
  const device: Column<Line> = {
    title: "Device time",
    cell: (row) => orBlank(row.deviceSeconds ?? undefined, formatSeconds),
  };
  const table = formatTable<Line>(
    [...rows, { label: "(remainder)", seconds: remainderSeconds }],
    [
      {
        title: by === "layer" ? "Layer" : "Kernel",
        left: true,
        cell: (row) => row.label ?? row.kernel ?? row.layer ?? "(no layer)",
      },
      ...(by === "shapes" ? [shapes] : []),
      isOnnx ? provider : pass,
      { title: "Calls", cell: (row) => orBlank(row.calls, formatCount) },
      {
        title: profile.timing === "device" && !hasBoth ? "Device time" : "Host time",
        cell: (row) => formatSeconds(hostSideOf(row)),
      },
      ...(hasBoth ? [device] : []),
      { title: "Share", cell: (row) => formatPercent((100 * slowerSideOf(row)) / wallSeconds) },
      {
        title: "FLOPs",
        cell: (row) =>
          row.flops === null ? "n/a" : `${row.uncountedCalls ? "≥" : ""}${orBlank(row.flops, formatLarge)}`,
      },
      { title: "Output", cell: (row) => orBlank(row.outputBytes, formatBytes) },
      ...(isOnnx ? [] : [peak]),
    ],
  );
  const more = all.length > top && `and ${plural(all.length - top, "more row")}`;
  const wall = `Wall time: ${formatSeconds(wallSeconds)}. The remainder is ${isOnnx ? "the runtime's own work, its profiler" : "JavaScript"} and waiting.`;
  return [table, more, wall, formatFlops(profile.flops), profile.timingReason].filter(Boolean).join("\n");
}

function formatFallback({ provider, nodes, copySeconds, copyBytes, copyReason }: CpuFallback): string {
  const named = nodes
    .slice(0, MAX_FALLBACKS)
    .map(({ name, kernel, seconds }) => `${name} (${kernel}, ${formatSeconds(seconds)})`);
  const more = nodes.length > named.length ? ` and ${nodes.length - named.length} more` : "";
  const copies = `Copying ${formatBytes(copyBytes)} took ${copyReason ? "at most " : ""}${formatSeconds(copySeconds)}.`;
  return printable(
    sentences(`Fell back from ${provider} to the CPU: ${named.join(", ")}${more}.`, copyBytes > 0 && copies),
  );
}

export function formatOnnxProfile(
  { ops, params, paramsReason, cpuFallback }: OnnxProfile,
  options: OpTableOptions,
): string {
  const parameters = params === null ? paramsReason : plural(params, "parameter");
  return [formatOps(ops, options), parameters, cpuFallback && formatFallback(cpuFallback)].filter(Boolean).join("\n");
}

export function formatModelSummary({ layers, parameters, flops }: ModelSummary): string {
  const table = formatTable(layers, [
    { title: "Layer", left: true, cell: (layer) => (layer.calls > 1 ? `${layer.name} ×${layer.calls}` : layer.name) },
    { title: "Type", left: true, cell: (layer) => layer.type },
    { title: "Output", left: true, cell: (layer) => formatShapes(layer.outputShapes) },
    { title: "Parameters", cell: (layer) => formatCount(layer.params) },
    { title: "FLOPs", cell: (layer) => formatLarge(layer.flops) },
    { title: "Activations", cell: (layer) => formatBytes(layer.activationBytes) },
  ]);
  const trainable = formatCount(parameters.trainableParams ?? 0);
  const weights = `${plural(parameters.params, "parameter")} (${trainable} trainable), ${formatBytes(parameters.bytes)}`;
  return [table, `Input ${formatShapes(flops.inputShapes)}; ${weights}`, formatFlops(flops)].join("\n");
}
