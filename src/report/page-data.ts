// Thins the processes to what a page can hold, keeping their peaks.

import { KIND_TITLES, MEMORY_CHANNELS, type MemoryKinds, splitMemory } from "../analysis/host-memory.js";
import type { ProcessModel } from "../analysis/process-model.js";
import { inTreeOrder } from "../analysis/process-report.js";
import { MAX_CHARTED_PATHS } from "../analysis/process-totals.js";
import type { RunModel } from "../analysis/run-model.js";
import { SECONDS } from "../analysis/section-stats.js";
import type { Row } from "../analysis/series.js";
import { groupBy } from "../base/group-by.js";
import { toNanosecond } from "../base/units.js";
import type { GpuChannel, HostChannel } from "../figures/catalogue.js";
import { shortKernelName } from "../figures/kernel-text.js";
import type { GpuOperation } from "../run/stored-kernels.js";
import { gpuSampleIndex, hostSampleIndex } from "../run/value-layout.js";
import { flameGraphsOf } from "./flame-data.js";
import type { Chart, Lane, Line, PageData, Unit, View } from "./page/data.js";

const MAX_DATA_BYTES = 3_000_000;
const MAX_STREAMS = 16;
const OPERATIONS_A_ROW = 8;
const MIN_FLAME_SHARE = 0.002;
const MAX_METRIC_CHARTS = 4;
const HEALTH_DETAIL = /^(max_abs|avg_abs|avg|zero_share|nan_count|inf_count)_(param|grad)$|^l2_norm_param$/;

const time = (seconds: number) => Math.round(seconds * 1e6) / 1e6;
const short = (value: number | null) => (value === null ? null : Number(value.toPrecision(5)));
const middles = (rows: Row[]) => rows.map(({ start, end }) => time((start + end) / 2));

function peakLine(label: string, rows: Row[], channel: number): Line {
  return { label, x: middles(rows), y: rows.map((row) => short(row.max(channel))) };
}

function meanLine(label: string, rows: Row[], channel: number): Line {
  const of = (part: "mean" | "min" | "max") => rows.map((row) => short(row[part](channel)));
  return {
    label,
    x: middles(rows),
    y: of("mean"),
    ...(rows.some(({ count }) => count > 1) && { band: [of("min"), of("max")] }),
  };
}

function chartOf(title: string, unit: Unit, lines: Line[]): Chart {
  return { title, unit, lines: lines.filter(({ y }) => y.some((value) => value !== null)) };
}

/** By kind, where the heap was read. */
function hostMemoryChart({ samples, framework }: ProcessModel, rows: Row[]): Chart {
  const resident = peakLine("resident", rows, hostSampleIndex("hostMemory"));
  const merged = samples.memory.thinned(rows.length);
  const kinds = merged.map((row) =>
    splitMemory(
      MEMORY_CHANNELS.map((_, channel) => row.max(channel)),
      framework,
    ),
  );
  const lines = (Object.keys(KIND_TITLES) as (keyof MemoryKinds)[])
    .map((kind) => ({
      label: KIND_TITLES[kind],
      x: middles(merged),
      y: kinds.map((each) => short(each?.[kind] ?? null)),
    }))
    .filter(({ y }) => y.some(Boolean));
  if (lines.length === 0) return chartOf("Host memory", "bytes", [resident]);
  return { title: "Host memory", unit: "bytes", lines: lines.reverse(), isStacked: true };
}

function sampleCharts(process: ProcessModel, rows: Row[]): Pick<View, "charts" | "gaps"> {
  const { cards } = process;
  const ofCards = (label: string, value: GpuChannel, line: typeof meanLine) =>
    cards.map((card, index) => ({
      ...line(cards.length > 1 ? `${label} ${index}` : label, rows, gpuSampleIndex(card.index, value)),
      estimated: value === "power" && card.gpu.mig,
    }));
  const memory = [
    ...ofCards("card", "cardMemory", peakLine),
    ...(cards.length === 1
      ? [...ofCards("process", "processMemory", peakLine), ...ofCards("reserved", "reserved", peakLine)]
      : []),
    ...ofCards("allocated", "allocated", peakLine),
  ];
  const all: [Chart, HostChannel | GpuChannel][] = [
    [chartOf("GPU utilization", "percent", ofCards("GPU", "utilization", meanLine)), "utilization"],
    [chartOf("GPU memory", "bytes", memory), "cardMemory"],
    [chartOf("GPU power", "watts", ofCards("GPU", "power", meanLine)), "power"],
    [
      chartOf("Tensor memory", "bytes", [
        { ...peakLine("peak", rows, hostSampleIndex("tensors")), estimated: process.tensorCaveat !== null },
      ]),
      "tensors",
    ],
    [hostMemoryChart(process, rows), "hostMemory"],
    [chartOf("Host CPU", "percent", [meanLine("of one core", rows, hostSampleIndex("cpu"))]), "cpu"],
  ];
  const empty = all
    .filter(([{ lines }]) => lines.length === 0)
    .map(([{ title }, name]) => ({ title, reason: process.whyMissing(name) }));
  return {
    charts: all.map(([chart]) => chart).filter(({ lines }) => lines.length > 0),
    gaps: groupBy(empty, ({ reason }) => reason).map((same) => ({
      title: same.map(({ title }) => title).join(", "),
      reason: same[0]?.reason ?? "",
    })),
  };
}

function metricCharts(process: ProcessModel, limit: number): Chart[] {
  const byName = groupBy(
    process.metrics.filter(({ name }) => !HEALTH_DETAIL.test(name)),
    ({ name }) => name,
  );
  const rank = (phases: (typeof byName)[number]) =>
    phases[0]?.name === "loss" ? 0 : phases.some(({ marks }) => marks.length > 0) ? 1 : 2;
  return byName
    .sort((a, b) => rank(a) - rank(b))
    .slice(0, MAX_METRIC_CHARTS)
    .map((phases) => ({
      title: phases[0]?.name ?? "",
      unit: "number",
      lines: phases.slice(0, 4).map(({ phase, series }) => meanLine(phase, series.thinned(limit), 0)),
      marks: phases
        .slice(0, 4)
        .flatMap(({ marks }) => marks.map(({ seconds, value }) => ({ x: time(seconds), label: String(value) }))),
    }));
}

/** Neighbours merge where there are more operations than `limit`. */
function streamLanes({ kernelFile }: ProcessModel, limit: number): Lane[] {
  const { operations = [], offsetSeconds = 0 } = kernelFile ?? {};
  const size = Math.ceil(operations.length / limit);
  const byStream = groupBy(operations, ({ device, stream }) => `GPU ${device}, stream ${stream}`);
  return byStream.slice(0, MAX_STREAMS).map((all) => {
    const sorted = all.toSorted((a, b) => a.start - b.start);
    const names = [...new Set(all.map(({ name }) => name))];
    const parts = Array.from({ length: Math.ceil(all.length / size) }, (_, at) =>
      sorted.slice(at * size, (at + 1) * size),
    );
    const spans = parts.map((part): Lane["spans"][number] => {
      const [first, last] = [part[0], part.at(-1)] as [GpuOperation, GpuOperation];
      const [start, end] = [first.start, last.start + last.seconds].map((each) => toNanosecond(each + offsetSeconds));
      const busy = toNanosecond(part.reduce((sum, { seconds }) => sum + seconds, 0));
      return [start as number, end as number, part.length, busy, part.length === 1 ? names.indexOf(first.name) : -1];
    });
    const label = `GPU ${all[0]?.device}, stream ${all[0]?.stream}`;
    return { label, depth: 0, spans, unfinished: [], names: names.map((name) => shortKernelName(name).slice(0, 100)) };
  });
}

function viewOf(process: ProcessModel, limit: number): View {
  const { charts, gaps } = sampleCharts(process, process.samples.series.thinned(limit));
  const sections = inTreeOrder(process).slice(0, MAX_CHARTED_PATHS);
  const lanes = sections.map(
    ({ names, series, unfinished }): Lane => ({
      label: (names.at(-1) as string).slice(0, 200),
      depth: names.length - 1,
      spans: series
        .thinned(limit)
        .map((row) => [time(row.start), time(row.end), row.count, time(row.sum(SECONDS) ?? 0)]),
      unfinished: unfinished.slice(0, 20).map(time),
    }),
  );
  const flames = flameGraphsOf(process, Math.max(MIN_FLAME_SHARE, 2 / limit));
  return {
    label: process.label,
    end: process.end,
    gaps,
    charts: [...charts, ...metricCharts(process, limit)],
    lanes: [...lanes, ...streamLanes(process, OPERATIONS_A_ROW * limit)],
    flames,
  };
}

/** As JSON. Ranks come before launchers. */
export function pageDataOf({ processes, seconds }: RunModel): string {
  const charted = processes
    .filter(({ totals }) => totals.isCharted)
    .sort((a, b) => Number(a.isLauncher) - Number(b.isLauncher));
  for (let limit = 4096; ; limit /= 2) {
    const json = JSON.stringify({
      seconds,
      views: charted.map((process) => viewOf(process, limit)),
    } satisfies PageData);
    if (json.length <= MAX_DATA_BYTES || limit <= 16) return json;
  }
}
