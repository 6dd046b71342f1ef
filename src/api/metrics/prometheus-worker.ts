// The worker behind serveMetrics. An unknown figure has no series.
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { type MessagePort, parentPort, receiveMessageOnPort, workerData } from "node:worker_threads";
import { Counter, Gauge, Registry } from "prom-client";
import { printable } from "../../base/printable.js";
import { CallTotals } from "../../figures/call-totals.js";
import { UNITS } from "../../figures/definitions.js";
import {
  type ChannelEntry,
  gpuChannels,
  hostChannels,
  hostFigures,
  shownValue,
  valueAt,
} from "../../figures/reading.js";
import { Totals } from "../../figures/totals.js";
import { native } from "../../probe/addon/load.js";
import { observeSampler } from "../../probe/addon/sampler.js";
import { type Point, requestSeries } from "./request-series.js";
import type { EndpointSettings, EndpointUpdate } from "./serve-metrics.js";

const MAX_LABEL_LENGTH = 200;

const { port, host, maxLabels, samplerId } = workerData as EndpointSettings;
const parent = parentPort as MessagePort;
const paths: { section: string; totals: Totals }[] = [];
const logged = new Map<string, { phase: string; name: string; value: number }>();
const routes: { route: string; totals: CallTotals }[] = [];
let requests: { all: CallTotals; busy: Totals } | null = null;
let pathCount = 0;
let uuids: string[] = [];

const toLabel = (text: string) => printable(text).slice(0, MAX_LABEL_LENGTH);

function take(update: EndpointUpdate): void {
  if (update.type === "gpus") {
    uuids = update.uuids;
  } else if (update.type === "requests") {
    requests = { all: new CallTotals(update.all), busy: new Totals(update.busy) };
  } else if (update.type === "route") {
    if (routes.length < maxLabels) routes.push({ route: toLabel(update.route), totals: new CallTotals(update.totals) });
  } else if (update.type === "path") {
    pathCount++;
    if (update.totals) paths.push({ section: toLabel(update.text), totals: new Totals(update.totals) });
  } else {
    for (const [given, value] of Object.entries(update.values)) {
      const { phase } = update;
      const name = toLabel(given);
      const key = `${phase} ${name}`;
      if (logged.has(key) || logged.size < maxLabels) logged.set(key, { phase, name, value });
    }
  }
}

function render(): Promise<string> {
  for (let next = receiveMessageOnPort(parent); next; next = receiveMessageOnPort(parent)) take(next.message);
  const registry = new Registry();
  const add = (name: string, help: string, points: Point[]) => {
    const known = points.filter((point): point is [Point[0], number] => point[1] !== null);
    if (!known[0]) return;
    const settings = { name: `tensorglass_${name}`, help, labelNames: Object.keys(known[0][0]), registers: [registry] };
    const metric = name.endsWith("_total") ? new Counter(settings) : new Gauge(settings);
    for (const [labels, value] of known)
      metric instanceof Gauge ? metric.set(labels, value) : metric.inc(labels, value);
  };
  const now = observeSampler(samplerId);
  add("sampling", "1 while the profiler runs.", [[{}, now ? 1 : 0]]);
  if (!now) return registry.metrics();

  const addChannels = (channels: ChannelEntry[], scopes: [labels: Point[0], values: Record<string, number>][]) => {
    for (const channel of channels) {
      if (!channel.prometheus) continue;
      const points = scopes.map(([labels, values]): Point => {
        const value = shownValue(values, channel);
        return [labels, value === null ? null : value / UNITS[channel.unit].perSeries];
      });
      add(...channel.prometheus, points);
    }
  };
  addChannels(hostChannels, [[{}, now.values.host]]);
  addChannels(
    gpuChannels,
    uuids.map((uuid, gpu) => [{ uuid }, now.values.gpus[gpu] ?? {}]),
  );
  add(
    "gpu_energy_joules_total",
    "Energy of the card since the profiler started.",
    uuids.map((uuid, gpu) => [{ uuid }, now.joules[gpu] ?? null]),
  );

  const ended = paths.filter(({ totals }) => totals.count > 0);
  const addSections = (name: string, help: string, pick: (totals: Totals) => number | null) =>
    add(
      name,
      help,
      ended.map(({ section, totals }) => [{ section }, pick(totals)]),
    );
  addSections("section_runs_total", "Sections that have ended.", ({ count }) => count);
  addSections("section_seconds_total", "Time in sections that have ended.", ({ seconds }) => seconds);
  addSections("section_p50_seconds", "Median duration, over the whole run.", (totals) => totals.durations().p50Seconds);
  addSections(
    "section_p95_seconds",
    "95th percentile of duration, over the whole run.",
    (totals) => totals.durations().p95Seconds,
  );
  hostFigures.forEach(({ prometheus, unit }, position) => {
    if (!prometheus) return;
    addSections(...prometheus, (totals) => {
      const value = valueAt(totals.reading(), position);
      return value === null ? null : value / UNITS[unit].perSeries;
    });
  });
  for (const series of requests ? requestSeries(requests.all, requests.busy, routes) : []) add(...series);
  add("sections_omitted", "Section paths past maxLabels, which have no series.", [[{}, pathCount - paths.length]]);
  add(
    "metric",
    "The latest logged value.",
    [...logged.values()].map(({ value, ...labels }) => [labels, value]),
  );
  return registry.metrics();
}

native().addon?.countAsProfilerThread();
const server = createServer(async (request, response) => {
  if (request.url?.split("?")[0] !== "/metrics") response.writeHead(404).end("The figures are at /metrics.\n");
  else response.writeHead(200, { "Content-Type": Registry.PROMETHEUS_CONTENT_TYPE }).end(await render());
});
server.listen(port, host, () => parent.postMessage((server.address() as AddressInfo).port));
parent.on("message", take);
