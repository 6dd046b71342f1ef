// The report's tables of ops, layers and parameters.

import { formatShortSite } from "../../base/sources/site.js";
import { formatBytes, formatCount, formatLarge, formatSeconds } from "../../base/units.js";
import { type Figure, measured, unavailable } from "../../figures/figure.js";
import { bySlowerSide, hostSideOf } from "../../figures/op-times.js";
import type { ProcessReport } from "../../reader/process-report.js";
import { gather, type ReportTable, table } from "./report-table.js";

const known = (value: number | null, whyNot = ""): Figure => (value === null ? unavailable(whyNot) : measured(value));

type OpLine = Partial<ProcessReport["ops"][number]> & { label: string; section: string; seconds: number };

function opLinesOf({ ops, opSections }: ProcessReport, by: "kernel" | "layer"): OpLine[] {
  const own = ops.filter(({ kernel }) => (kernel === null) === (by === "layer"));
  if (by === "layer" && own.every(({ layer }) => layer === null)) return [];
  const others = opSections.flatMap(({ section, wallSeconds, remainderSeconds, transfers }): OpLine[] => [
    ...transfers.map(({ name, site, calls, seconds, bytes }) => {
      const label = site ? `${name} at ${formatShortSite(site)}` : name;
      return { label, section, phase: "transfer", calls, seconds, outputBytes: bytes };
    }),
    { label: `(remainder of ${formatSeconds(wallSeconds)})`, section, seconds: remainderSeconds },
  ]);
  return [...own.map((op) => ({ ...op, label: op[by] ?? "(no layer)" })), ...others].sort(bySlowerSide);
}

export function opTable(processes: ProcessReport[], by: "kernel" | "layer"): ReportTable {
  const [rows, process] = gather(processes, (each) => opLinesOf(each, by));
  const hasBoth = rows.some(({ deviceSeconds }) => deviceSeconds != null);
  const ifAny = (value: number | null | undefined, whyNot = "") => (value === undefined ? null : known(value, whyNot));
  return table(by === "kernel" ? "Ops" : "Layers", rows, [
    process,
    { title: by === "kernel" ? "Kernel" : "Layer", text: (row) => row.label },
    rows.some(({ provider }) => provider) && { title: "Provider", text: (row) => row.provider ?? "" },
    { title: "Pass", text: (row) => row.phase ?? "" },
    { title: "Section", text: (row) => row.section },
    rows.some((row) => row.timing && row.deviceSeconds == null) && { title: "Clock", text: (row) => row.timing ?? "" },
    { title: "Calls", figure: (row) => ifAny(row.calls), format: formatCount },
    { title: hasBoth ? "Host time" : "Time", figure: (row) => measured(hostSideOf(row)), format: formatSeconds },
    hasBoth && { title: "Device time", figure: (row) => ifAny(row.deviceSeconds ?? undefined), format: formatSeconds },
    { title: "FLOPs", figure: (row) => ifAny(row.flops, "The kernel has no formula."), format: formatLarge },
    { title: "Output", figure: (row) => ifAny(row.outputBytes), format: formatBytes },
  ]);
}

export function parameterTable(processes: ProcessReport[]): ReportTable {
  const [rows, process] = gather(processes, ({ opParameters }) => opParameters);
  return table("Parameters", rows, [
    process,
    { title: "Section", text: (row) => row.section },
    { title: "Parameters", figure: (row) => measured(row.parameters), format: formatCount },
  ]);
}
