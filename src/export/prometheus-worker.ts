// The worker behind serveMetrics. An unknown figure has no series.
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { type MessagePort, parentPort, receiveMessageOnPort, workerData } from "node:worker_threads";
import { Counter, Gauge, Registry } from "prom-client";
import { native } from "../addon/addon.js";
import { type GpuChannel, gpuChannel, hostChannel, hostSlot } from "../addon/reading.js";
import { printable } from "../base/terminal.js";
import type { EndpointSettings, EndpointUpdate } from "./serve-metrics.js";

const MAX_LABEL_LENGTH = 200;

const GPU_GAUGES: [name: string, help: string, channel: GpuChannel, scale?: number][] = [
  ["gpu_utilization_ratio", "Share of time in which a kernel ran.", "utilization", 0.01],
  ["gpu_memory_used_bytes", "Memory in use on the whole card.", "memoryUsed"],
  ["gpu_process_memory_bytes", "This process's memory on the card.", "processMemory"],
  ["gpu_allocated_bytes", "In use from CUDA's memory pool.", "poolUsed"],
  ["gpu_reserved_bytes", "Reserved by CUDA's memory pool.", "poolReserved"],
  ["gpu_power_watts", "Power of the card.", "power"],
  ["gpu_temperature_celsius", "Temperature of the card.", "temperature"],
  ["gpu_sm_clock_hertz", "Clock of the card's multiprocessors.", "smClock"],
];

const { port, host, maxLabels, samplerId } = workerData as EndpointSettings;
const parent = parentPort as MessagePort;
const paths = new Map<number, string>();
const logged = new Map<string, { phase: string; name: string; value: number }>();
let pathCount = 0;
let uuids: string[] = [];

const toLabel = (text: string) => printable(text).slice(0, MAX_LABEL_LENGTH);

function take(update: EndpointUpdate): void {
  if (update.type === "gpus") {
    uuids = update.uuids;
  } else if (update.type === "path") {
    pathCount++;
    if (update.id < maxLabels) paths.set(update.id, toLabel(update.text));
  } else {
    for (const [given, value] of Object.entries(update.values)) {
      const { phase } = update;
      const name = toLabel(given);
      const key = `${phase} ${name}`;
      if (logged.has(key) || logged.size < maxLabels) logged.set(key, { phase, name, value });
    }
  }
}

type Point = [labels: Record<string, string>, value: number | undefined];

function render(): Promise<string> {
  for (let next = receiveMessageOnPort(parent); next; next = receiveMessageOnPort(parent)) take(next.message);
  const registry = new Registry();
  const add = (name: string, help: string, points: Point[]) => {
    const known = points.filter(
      (point): point is [Point[0], number] => point[1] !== undefined && (name === "metric" || !Number.isNaN(point[1])),
    );
    if (!known[0]) return;
    const settings = { name: `tensorglass_${name}`, help, labelNames: Object.keys(known[0][0]), registers: [registry] };
    const metric = name.endsWith("_total") ? new Counter(settings) : new Gauge(settings);
    for (const [labels, value] of known)
      metric instanceof Gauge ? metric.set(labels, value) : metric.inc(labels, value);
  };
  const now = native().addon?.observeSampler(samplerId, maxLabels);
  add("sampling", "1 while the profiler runs.", [[{}, now ? 1 : 0]]);
  if (!now) return registry.metrics();

  const { values, joules, totals } = now;
  const cpuPercent = (values[hostChannel("ownCpu")] as number) + (values[hostChannel("childCpu")] || 0);
  add("cpu_cores", "CPU in use by the process and its descendants.", [[{}, cpuPercent / 100]]);
  add("host_memory_bytes", "Resident memory of the process and its descendants.", [
    [{}, values[hostChannel("resident")]],
  ]);
  add("tensor_bytes", "Live tensors, each buffer once.", [[{}, values[hostChannel("tensors")]]]);
  for (const [name, help, channel, scale = 1] of GPU_GAUGES) {
    add(
      name,
      help,
      uuids.map((uuid, gpu) => [{ uuid }, (values[gpuChannel(gpu, channel)] as number) * scale]),
    );
  }
  add(
    "gpu_energy_joules_total",
    "Energy of the card since the profiler started.",
    uuids.map((uuid, gpu) => [{ uuid }, joules[gpu]]),
  );

  const ofSections = (pick: (total: NonNullable<(typeof totals)[number]>) => number | undefined) =>
    [...paths].map(([id, section]): Point => [{ section }, totals[id] ? pick(totals[id]) : undefined]);
  add(
    "section_runs_total",
    "Sections that have ended.",
    ofSections(({ count }) => count),
  );
  add(
    "section_seconds_total",
    "Time in sections that have ended.",
    ofSections(({ reading }) => reading[0]),
  );
  add(
    "section_p50_seconds",
    "Median duration, over the whole run.",
    ofSections(({ p50Seconds }) => p50Seconds),
  );
  add(
    "section_p95_seconds",
    "95th percentile of duration, over the whole run.",
    ofSections(({ p95Seconds }) => p95Seconds),
  );
  add(
    "section_tensor_peak_bytes",
    "Peak of live tensors.",
    ofSections(({ reading }) => reading[hostSlot("tensors")]),
  );
  add("sections_omitted", "Section paths past maxLabels, which have no series.", [[{}, pathCount - paths.size]]);
  add(
    "metric",
    "The latest logged value.",
    [...logged.values()].map(({ value, ...labels }) => [labels, value]),
  );
  return registry.metrics();
}

const server = createServer(async (request, response) => {
  if (request.url?.split("?")[0] !== "/metrics") response.writeHead(404).end("The figures are at /metrics.\n");
  else response.writeHead(200, { "Content-Type": Registry.PROMETHEUS_CONTENT_TYPE }).end(await render());
});
server.listen(port, host, () => parent.postMessage((server.address() as AddressInfo).port));
parent.on("message", take);
