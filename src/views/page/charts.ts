// Which charts and lanes a process has, and where their rows come from.

import { groupBy } from "../../base/group-by.js";
import { formatCount, plural, toMicrosecond } from "../../base/units.js";
import type { GpuChannel, HostChannel } from "../../figures/catalogue.js";
import { gpuSampleIndex, hostSampleIndex } from "../../format/value-layout.js";
import { idOfMetricChart, idOfTimeChart, type Where } from "../../reader/checks/locate.js";
import { KIND_TITLES, MEMORY_CHANNELS, type MemoryKinds, splitMemory } from "../../reader/model/host-memory.js";
import { type MetricStats, NON_FINITE, STEP, VALUE } from "../../reader/model/metric-stats.js";
import type { ProcessModel } from "../../reader/model/process-model.js";
import { CHART_ROWS } from "../../reader/model/process-totals.js";
import { ALLOCATED_PEAK, CARD_PEAK, HOST_PEAK, SECONDS, TENSOR_PEAK } from "../../reader/model/section-stats.js";
import type { Row } from "../../reader/model/series.js";
import { Steps } from "../../reader/model/steps.js";
import { inTreeOrder } from "../../reader/process-report.js";
import type { Chart, Lane, Line, Unit, View } from "./browser/data.js";
import { type Columns, meanColumns, peakColumn, type Source, short } from "./columns.js";
import { languageChartsOf } from "./language-charts.js";
import { RequestCharts } from "./request-charts.js";

const MAX_METRIC_CHARTS = 6;
const MAX_PHASES = 4;
const MAX_NAMES_TOLD = 8;
const HEALTH_DETAIL = /^(max_abs|avg_abs|avg|zero_share|nan_count|inf_count)_(param|grad)$|^l2_norm_param$/;

const SECTION_COLUMNS: Columns = {
  ...meanColumns("seconds", SECONDS),
  ...peakColumn("allocated", ALLOCATED_PEAK),
  card: (row) => (row.max(ALLOCATED_PEAK) === null ? short(row.max(CARD_PEAK)) : null),
  ...peakColumn("tensors", TENSOR_PEAK),
  ...peakColumn("host", HOST_PEAK),
};

export const METRIC_COLUMNS: Columns = {
  ...meanColumns("value", VALUE),
  step: (row) => row.min(STEP),
  lastStep: (row) => (row.count > 1 ? row.max(STEP) : null),
  nonFinite: (row) => row.min(NON_FINITE),
  nonFiniteCount: (row) => row.countOf(NON_FINITE) || null,
};

export const isHealthDetail = (metric: string) => HEALTH_DETAIL.test(metric);

export function describeLeftOut(noun: string, names: string[]): string[] {
  const told = names.slice(0, MAX_NAMES_TOLD).map((name) => name.slice(0, 60));
  const more = names.length > told.length ? `, and ${formatCount(names.length - told.length)} more` : "";
  return names.length > 0 ? [`Not charted: ${plural(names.length, noun)} (${told.join(", ")}${more}).`] : [];
}

export class ProcessCharts {
  readonly sources = new Map<string, Source>();
  readonly steps: Steps;
  readonly requests: RequestCharts;
  readonly gaps: View["gaps"] = [];
  readonly leftOut: string[] = [];
  readonly charts: Chart[] = [];
  readonly lanes: Lane[] = [];

  /**
   * `named` is what the run's findings name. Where they do so for one rank, the others chart it too.
   * `servers` are the processes whose requests it shows.
   */
  constructor(
    readonly process: ProcessModel,
    readonly named: Where[],
    servers: ProcessModel[],
  ) {
    this.steps = new Steps(process);
    this.requests = new RequestCharts(
      servers,
      named.map(({ section }) => section),
      this.sources,
    );
    this.charts.push(...this.requests.charts, ...languageChartsOf(process, this.sources));
    this.leftOut.push(...describeLeftOut("route", this.requests.leftOutRoutes));
    this.#addSampleCharts();
    this.#addMetricCharts();
    this.#addSections();
  }

  #isShown(id: string): boolean {
    return this.named.some(({ shownIn }) => shownIn === id);
  }

  #addSampleCharts(): void {
    const { process } = this;
    const { cards, samples, tensorCaveat } = process;
    const columns: Columns = {};
    this.sources.set("samples", { charted: "samples", columns });
    type Read = typeof peakColumn;
    const lineOf = (label: string, channel: number, read: Read, estimated: boolean): Line => {
      Object.assign(columns, read(`${channel}`, channel));
      return { label, rows: "samples", column: `${channel}`, estimated };
    };
    const ofHost = (label: string, name: HostChannel, read: Read, estimated = false) =>
      samples.host[name].peak === null ? [] : [lineOf(label, hostSampleIndex(name), read, estimated)];
    const ofCards = (label: string, name: GpuChannel, read: Read) =>
      cards.flatMap(({ gpu, index, levels }, place) => {
        const named = cards.length > 1 ? `GPU ${gpu.index ?? place}${label === "GPU" ? "" : ` ${label}`}` : label;
        return levels[name].peak === null
          ? []
          : lineOf(named, gpuSampleIndex(index, name), read, name === "power" && gpu.mig);
      });
    const missing: View["gaps"] = [];
    const add = (title: string, unit: Unit, name: HostChannel | GpuChannel, lines: Line[], more?: Partial<Chart>) => {
      const id = title.toLowerCase().replace(" ", "-");
      if (lines.length > 0) this.charts.push({ id, title, unit, of: "samples", lines, ...more });
      else missing.push({ title, reason: process.whyMissing(name) });
    };

    const allocated = ofCards("allocated", "allocated", peakColumn);
    const onCard = ofCards(cards.length > 1 ? "GPU" : "card", "cardMemory", peakColumn);
    add("GPU utilization", "percent", "utilization", ofCards("GPU", "utilization", meanColumns));
    if (cards.length === 1) {
      const others = cards[0]?.levels.otherMemory.peak ? ofCards("other processes", "otherMemory", peakColumn) : [];
      const own = [...ofCards("process", "processMemory", peakColumn), ...ofCards("reserved", "reserved", peakColumn)];
      add("GPU memory", "bytes", "cardMemory", [...onCard, ...own, ...allocated, ...others], { whole: allocated[0] });
    } else {
      add("GPU memory", "bytes", "cardMemory", onCard);
      if (allocated.length > 0) add("GPU allocated", "bytes", "allocated", ofCards("GPU", "allocated", peakColumn));
    }
    add("GPU power", "watts", "power", ofCards("GPU", "power", meanColumns));
    if (this.#isShown("gpu-clock")) {
      add("GPU clock", "hertz", "smClock", ofCards("GPU", "smClock", meanColumns));
      add("GPU temperature", "celsius", "temperature", ofCards("GPU", "temperature", peakColumn));
    }
    add("Tensor memory", "bytes", "tensors", ofHost("peak", "tensors", peakColumn, tensorCaveat !== null));
    const [resident, kinds] = [ofHost("resident", "hostMemory", peakColumn), this.#memoryKinds()];
    if (kinds.length === 0) add("Host memory", "bytes", "hostMemory", resident);
    else add("Host memory", "bytes", "hostMemory", kinds, { isStacked: true, whole: resident[0] });
    add("Host CPU", "percent", "cpu", ofHost("of one core", "cpu", meanColumns));
    for (const same of groupBy(missing, ({ reason }) => reason))
      this.gaps.push({ title: same.map(({ title }) => title).join(", "), reason: same[0]?.reason ?? "" });
  }

  /** None where the heap was not read. */
  #memoryKinds(): Line[] {
    const { samples, framework } = this.process;
    const split = (row: Row) =>
      splitMemory(
        MEMORY_CHANNELS.map((_, channel) => row.max(channel)),
        framework,
      );
    const seen = samples.memory.rows.map(split);
    const kinds = (Object.keys(KIND_TITLES) as (keyof MemoryKinds)[]).filter((kind) =>
      seen.some((each) => each?.[kind]),
    );
    const columns = Object.fromEntries(kinds.map((kind) => [kind, (row: Row) => short(split(row)?.[kind] ?? null)]));
    if (kinds.length > 0) this.sources.set("memory", { charted: "memory", columns });
    return kinds.reverse().map((kind) => ({ label: KIND_TITLES[kind], rows: "memory", column: kind }));
  }

  #addMetricCharts(): void {
    const isNamed = ({ name }: MetricStats) => this.named.some(({ metric }) => metric === name);
    const rank = (phases: MetricStats[]) => {
      const [first] = phases as [MetricStats];
      if (first.name === "loss" || isNamed(first)) return 0;
      if (isHealthDetail(first.name) || first.series.capacity < CHART_ROWS) return 3;
      return phases.some(({ nonFinite }) => nonFinite > 0) ? 1 : 2;
    };
    const byName = groupBy(this.process.metrics, ({ name }) => name).sort((a, b) => rank(a) - rank(b));
    const shown = byName.filter(
      (phases, index) => rank(phases) === 0 || (rank(phases) < 3 && index < MAX_METRIC_CHARTS),
    );
    for (const phases of shown) {
      const { name } = phases[0] as MetricStats;
      const lines = phases.slice(0, MAX_PHASES).map((metric): Line => {
        const rows = `metric ${this.process.metrics.indexOf(metric)}`;
        this.sources.set(rows, { charted: metric, columns: METRIC_COLUMNS });
        return { label: metric.phase, rows, column: "value" };
      });
      this.charts.push({ id: idOfMetricChart(name), title: name.slice(0, 200), unit: "number", of: "metrics", lines });
    }
    this.leftOut.push(
      ...describeLeftOut(
        "metric",
        byName.slice(shown.length).map(([first]) => first?.name ?? ""),
      ),
    );
  }

  #addSections(): void {
    const left: string[] = [];
    const order = [...this.process.totals.sections.values()];
    for (const section of inTreeOrder(this.process)) {
      const { names, path, series, unfinished, count } = section;
      const isStep = section === this.steps.section;
      if (series.capacity < CHART_ROWS && !isStep && !this.named.some((where) => where.section === path)) {
        left.push(path);
        continue;
      }
      const [rows, label] = [`section ${order.indexOf(section)}`, (names.at(-1) as string).slice(0, 200)];
      this.sources.set(rows, { charted: section, columns: SECTION_COLUMNS });
      const place = { label, path: path.slice(-400), depth: names.length - 1 };
      const open = unfinished
        .slice(0, 20)
        .map(({ start, until }): [number, number | null] => [
          toMicrosecond(start),
          until === null ? null : toMicrosecond(until),
        ]);
      this.lanes.push({ ...place, rows, isStep, unfinished: open });
      if ((isStep && count > 1) || this.#isShown(idOfTimeChart(path))) {
        const lines = [{ label: place.path, rows, column: "seconds" }];
        this.charts.push({
          id: idOfTimeChart(path),
          title: `Time of ${label}`,
          unit: "seconds",
          of: "sections",
          lines,
        });
      }
    }
    this.leftOut.push(...describeLeftOut("section", left));
  }
}
