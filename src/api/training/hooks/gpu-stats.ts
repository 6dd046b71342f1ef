import { anInteger } from "../../../base/arguments.js";
import { nameRanks } from "../../../base/rank-identity.js";
import { GB, plural } from "../../../base/units.js";
import { doubt, type Figure, formatFigure, measured, unavailable } from "../../../figures/figure.js";
import { type Column, formatTable } from "../../../figures/table.js";
import type { Lap } from "../../../probe/sections/lap.js";
import { type Gathered, present, type Reports } from "../../cluster/group.js";
import type { TrainingState } from "../hook.js";
import { loopOf } from "../hooked-loop.js";
import { type HookOptions, LoggingHook } from "./logging-hook.js";

export interface GpuStatsOptions extends HookOptions {
  /** Default: the monitor's `logEvery`, else 100. */
  everyN?: number;
}

const ROWS = ["cpu_mem_gb", "peak_gpu_mem_gb", "peak_gpu_mem_reserved_gb", "util"] as const;

/** One rank's figures, in the order of ROWS: the value, and whether it is an estimate. */
type Report = [value: number | null, estimated: boolean][];

interface Row {
  name: string;
  /** Avg, Max and Min, each with the rank that holds it. */
  cells: string[];
}

function rowOf(index: number, reports: { rank: number; value: Report }[], namesRanks: boolean): Row {
  const name = ROWS[index] as string;
  const known = reports.flatMap(({ rank, value: report }) => {
    const [value = null, estimated = false] = report?.[index] ?? [];
    return value === null ? [] : [{ rank, value, estimated }];
  });
  if (known.length === 0) return { name, cells: ["n/a", "n/a", "n/a"] };
  const text = (value: number, estimated: boolean) =>
    formatFigure(doubt(measured(value), estimated ? "" : null), (each) =>
      name === "util" ? each.toFixed(1) : (each / GB).toFixed(3),
    );
  const extreme = (sign: number) => {
    const { rank, value, estimated } = known.reduce((best, each) =>
      sign * each.value > sign * best.value ? each : best,
    );
    return `${text(value, estimated)}${namesRanks ? ` (rank ${rank})` : ""}`;
  };
  const mean = known.reduce((sum, { value }) => sum + value, 0) / known.length;
  const from = known.length < reports.length ? ` (${known.length} of ${reports.length})` : "";
  return {
    name,
    cells: [
      text(
        mean,
        known.some((each) => each.estimated),
      ) + from,
      extreme(1),
      extreme(-1),
    ],
  };
}

function formatStats(step: number, gathered: Gathered<Report>, hasCluster: boolean): string {
  const reports = present(gathered);
  const { missing, values } = gathered;
  const columns: Column<Row>[] = [
    { title: "Metric", left: true, cell: (row) => row.name },
    ...["Avg", "Max", "Min"].map((title, index) => ({ title, cell: (row: Row) => row.cells[index] as string })),
  ];
  const lacks = hasCluster ? `; missing: ${nameRanks(missing)}` : "; pass a cluster for the others";
  const over =
    values.length === 1
      ? ""
      : missing.length === 0
        ? ` over ${plural(values.length, "rank")}`
        : ` over ${reports.length} of ${values.length} ranks${lacks}`;
  const rows = ROWS.map((_, index) => rowOf(index, reports, values.length > 1));
  return `[Step ${step}]: GPU stats${over}\n${formatTable(rows, columns)}`;
}

function higher(a: Figure, b: Figure): Figure {
  return b.value === null || (a.value !== null && a.value > b.value) ? a : b;
}

/** Host memory and utilization since the last table, and GPU peaks since training began, over all ranks. */
export class GpuStatsHook extends LoggingHook<GpuStatsOptions> {
  #lap: Lap | null = null;
  #reports: Reports<Report> | null = null;
  #allocated = unavailable("");
  #reserved = unavailable("");

  constructor(options: GpuStatsOptions = {}) {
    super("GpuStatsHook", options, { everyN: anInteger(1) });
  }

  beforeTraining(state: TrainingState): void {
    const { core, group, hasCluster } = loopOf(state);
    state.profiler.resetPeaks();
    this.#allocated = this.#reserved = unavailable("");
    this.#lap = core.beginLap();
    this.#reports = group.openReports((step, gathered) => this.log(state, formatStats(step, gathered, hasCluster)));
  }

  afterStep(state: TrainingState): void {
    const { step } = state.train;
    this.#reports?.poll();
    if (state.phase !== "train" || step % (this.options.everyN ?? state.logEvery ?? 100) !== 0) return;
    const lap = this.#lap?.next();
    if (!lap) return;
    this.#allocated = higher(this.#allocated, lap.gpu.allocatedPeakBytes);
    this.#reserved = higher(this.#reserved, lap.gpu.reservedPeakBytes);
    const figures = [lap.hostMemoryPeakBytes, this.#allocated, this.#reserved, lap.gpu.utilizationMeanPercent];
    this.#reports?.send(
      step,
      figures.map(({ value, quality }) => [value, quality === "estimated"]),
    );
  }

  afterTraining(): void {
    this.#reports?.poll();
    this.#lap?.end();
    this.#lap = null;
  }
}
