// Costs of a model, as text.

import { printable } from "../base/terminal.js";
import {
  formatBytes,
  formatCount,
  formatLarge,
  formatPercent,
  formatSeconds,
  formatShape,
  plural,
} from "../base/units.js";
import { type Column, formatTable } from "../figures/table.js";
import type { FlopCount } from "./flops.js";
import type { ModelSummary } from "./model-summary.js";
import type { OpProfile, OpRow } from "./ops.js";

export interface OpTableOptions {
  /** Default `kernel`. */
  by?: "kernel" | "shapes" | "layer";
  /** Highest first. Default `seconds`. */
  sort?: "seconds" | "calls" | "flops" | "outputBytes" | "peakBytes";
  /** Default 20. */
  top?: number;
}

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

export function formatOps(profile: OpProfile, { by = "kernel", sort = "seconds", top = 20 }: OpTableOptions): string {
  const all = { kernel: profile.byKernel, shapes: profile.byShapes, layer: profile.byLayer }[by];
  const rows = all.toSorted((a, b) => (b[sort] ?? 0) - (a[sort] ?? 0)).slice(0, top);
  const shapes: Column<OpRow> = { title: "Inputs", left: true, cell: (row) => formatShapes(row.inputShapes) };
  const table = formatTable(rows, [
    { title: by === "layer" ? "Layer" : "Kernel", left: true, cell: (row) => row.kernel ?? row.layer ?? "(no layer)" },
    ...(by === "shapes" ? [shapes] : []),
    { title: "Pass", left: true, cell: (row) => row.phase },
    { title: "Calls", cell: (row) => formatCount(row.calls) },
    { title: profile.timing === "device" ? "Device time" : "Host time", cell: (row) => formatSeconds(row.seconds) },
    { title: "Share", cell: (row) => formatPercent((100 * row.seconds) / profile.seconds) },
    {
      title: "FLOPs",
      cell: (row) => (row.flops === null ? "n/a" : `${row.uncountedCalls > 0 ? "≥" : ""}${formatLarge(row.flops)}`),
    },
    { title: "Output", cell: (row) => formatBytes(row.outputBytes) },
    { title: "Peak", cell: (row) => formatBytes(row.peakBytes) },
  ]);
  const more = all.length > top && `and ${plural(all.length - top, "more row")}`;
  return [table, more, formatFlops(profile.flops), profile.timingReason].filter(Boolean).join("\n");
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
