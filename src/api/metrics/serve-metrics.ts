// The Prometheus endpoint. It lives in a worker and reads the sampler and the totals directly, so it answers during training.
import { once } from "node:events";
import { anInteger, aText, check, checkOptions } from "../../base/arguments.js";
import { messageOf, ProfilingUnavailable } from "../../base/errors.js";
import { undoAll } from "../../base/intercept.js";
import { startWorker } from "../../base/package-files.js";
import type { CallTotals, SharedCalls } from "../../figures/call-totals.js";
import type { SharedTotals } from "../../figures/totals.js";
import { native } from "../../probe/addon/load.js";
import type { Path } from "../../probe/sections/paths.js";
import { servingOf } from "../../probe/serving/serving-watch.js";
import { aProfiler, coreOf } from "../profiler/core-of.js";
import type { GpuProfiler } from "../profiler/gpu-profiler.js";

export interface MetricsServerOptions {
  /** Default 9464. With 0, a free one. */
  port?: number;
  /** Default 127.0.0.1. The endpoint has no password. */
  host?: string;
  /** The most section paths, the most routes, and the most metric names that get a label. Default 100. */
  maxLabels?: number;
}

export interface MetricsServer extends AsyncDisposable {
  readonly url: string;
  close(): Promise<void>;
}

/** @internal */
export interface EndpointSettings extends Required<MetricsServerOptions> {
  samplerId: number;
}

/** @internal */
export type EndpointUpdate =
  | { type: "path"; text: string; totals: SharedTotals | null }
  | { type: "requests"; all: SharedCalls; busy: SharedTotals }
  | { type: "route"; route: string; totals: SharedCalls }
  | { type: "gpus"; uuids: string[] }
  | { type: "metrics"; phase: string; values: Record<string, number> };

// Keeps a profiler that only the endpoint uses from being collected.
const served = new Map<object, GpuProfiler>();

/** Serves `/metrics` until it is closed. It keeps no process alive. */
export async function serveMetrics(profiler: GpuProfiler, options: MetricsServerOptions = {}): Promise<MetricsServer> {
  check("the first argument of serveMetrics", profiler, aProfiler);
  checkOptions("serveMetrics", options, { port: anInteger(0, 65_535), host: aText, maxLabels: anInteger(0, 10_000) });
  const { error } = native();
  if (error) throw new ProfilingUnavailable(error);
  const { port = 9464, host = "127.0.0.1", maxLabels = 100 } = options;
  const core = coreOf(profiler);
  const worker = startWorker("prometheus-worker", {
    port,
    host,
    maxLabels,
    samplerId: core.sampling.sampler.id,
  } satisfies EndpointSettings);
  let boundPort: number;
  try {
    [boundPort] = await once(worker, "message");
  } catch (cause) {
    throw new Error(
      `tensorglass: /metrics cannot be served: ${messageOf(cause)}. Choose another port or host; port 0 takes a free one.`,
      { cause },
    );
  }
  worker.on("error", (cause) => core.warn("metrics", `/metrics is no longer served: ${messageOf(cause)}`)).unref();

  const post = (update: EndpointUpdate) => worker.postMessage(update);
  const postGpus = () => post({ type: "gpus", uuids: core.conditions.devices.map(({ uuid }) => uuid) });
  const postPath = ({ id, text, totals }: Path) =>
    post({ type: "path", text, totals: id < maxLabels ? totals.share() : null });
  postGpus();
  for (const path of core.paths()) postPath(path);
  const requests = servingOf(core).followRequests();
  const postRoute = (route: string, totals: CallTotals) => post({ type: "route", route, totals: totals.share() });
  post({ type: "requests", all: requests.all.share(), busy: requests.busy.totals.share() });
  for (const [route, totals] of requests.routes) postRoute(route, totals);
  const undos = [
    core.sampling.settlePromptly(),
    requests.routeAdded.add(postRoute),
    core.on("path", postPath),
    core.on("metrics", (values, phase) => post({ type: "metrics", phase, values })),
    core.on("conditions", postGpus),
  ];

  served.set(worker, profiler);

  const close = async () => {
    served.delete(worker);
    undoAll(undos);
    await worker.terminate();
  };
  return {
    url: `http://${host.includes(":") ? `[${host}]` : host}:${boundPort}/metrics`,
    close,
    [Symbol.asyncDispose]: close,
  };
}
