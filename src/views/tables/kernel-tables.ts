// The report's tables of traced kernels.

import type { KernelProfile, KernelRow } from "../../figures/kernel-profile.js";
import {
  describeLaunchers,
  type GpuTimeRow,
  gpuTimeColumns,
  gpuTimeRows,
  kernelColumns,
  kernelLabels,
} from "../../figures/kernel-text.js";
import type { ProcessReport } from "../../reader/process-report.js";
import { gather, type ReportTable, table } from "./report-table.js";

const tracedOf = (processes: ProcessReport[]) => processes.filter(({ kernels }) => kernels?.total.launches != null);

export function gpuTimeTable(processes: ProcessReport[]): ReportTable {
  const [rows, process] = gather<GpuTimeRow>(tracedOf(processes), ({ kernels }) =>
    gpuTimeRows(kernels as KernelProfile),
  );
  return table("GPU time", rows, [
    process,
    { title: "Launched in", text: (row) => row.label },
    ...gpuTimeColumns(rows),
  ]);
}

export function kernelTable(processes: ProcessReport[]): ReportTable {
  const traced = tracedOf(processes);
  const [rows, process] = gather<KernelRow>(traced, ({ kernels }) => kernels?.kernels ?? []);
  const leastSure = traced.find(({ kernels }) => kernels?.total.kernelSeconds.reason) ?? traced[0];
  const labels = kernelLabels(rows.map(({ name }) => name));
  return table("Kernels", rows, [
    process,
    { title: "GPU kernel", text: (row) => labels.get(row.name) as string, wholeText: (row) => row.name },
    ...(leastSure?.kernels ? kernelColumns(leastSure.kernels) : []),
    rows.some(({ sections }) => sections.length > 0) && { title: "Launched in", text: describeLaunchers },
  ]);
}
