// The Prometheus endpoint. It lives in a worker and reads the sampler and a ledger directly, so it answers during training.
import { once } from "node:events";
import { anInteger, aText, check, checkOptions } from "../../base/arguments.js";
import { isClusterWorker } from "../../base/cluster-worker.js";
import { messageOf, ProfilingUnavailable } from "../../base/errors.js";
import { undoAll } from "../../base/intercept.js";
import { startWorker, threads } from "../../base/package-files.js";
import { Ledger, PAGE_BYTES } from "../../format/ledger.js";
import { native } from "../../probe/addon/load.js";
import { keepLedger } from "../../probe/live/keep-ledger.js";
import { DEFAULT_MAX_LABELS, LiveSeries } from "../../probe/live/live-series.js";
import { DEFAULT_METRICS_PORT, metricsUrlOf } from "../../views/export/live/address.js";
import { aProfiler, coreOf } from "../profiler/core-of.js";
import type { GpuProfiler } from "../profiler/gpu-profiler.js";

export interface MetricsServerOptions {
  /** Default 9464. With 0, a free one. */
  port?: number;
  /** Default 127.0.0.1. The endpoint has no password. */
  host?: string;
  /** How many section paths get a label, and likewise how many routes, models and metric names. Default 100. */
  maxLabels?: number;
}

export interface MetricsServer extends AsyncDisposable {
  readonly url: string;
  close(): Promise<void>;
}

/** @internal */
export interface EndpointSettings {
  port: number;
  host: string;
  samplerId: number;
  /** The socket at which the processes that share the port meet. Null where it is not shared. */
  group: string | null;
  isWorker: boolean;
  run: { folder: string; isShared: boolean } | null;
}

/** @internal */
export type EndpointUpdate = { page: SharedArrayBuffer } | { uuids: string[] };

// It also keeps a profiler that only the endpoint uses from being collected.
const served = new Map<object, { profiler: GpuProfiler; port: number }>();

/** A cluster's processes share a port. A process that asks for one twice has made a mistake, and would count twice. */
function groupOf(host: string, port: number): string | null {
  if (port === 0 || !threads().isMainThread || [...served.values()].some((each) => each.port === port)) return null;
  return `\0tensorglass ${isClusterWorker() ? process.ppid : process.pid} ${port} ${host.slice(0, 64)}`;
}

/** Serves `/metrics` until it is closed. It keeps no process alive. The workers of a cluster may all give the same port. */
export async function serveMetrics(profiler: GpuProfiler, options: MetricsServerOptions = {}): Promise<MetricsServer> {
  check("the first argument of serveMetrics", profiler, aProfiler);
  checkOptions("serveMetrics", options, { port: anInteger(0, 65_535), host: aText, maxLabels: anInteger(0, 10_000) });
  const { error } = native();
  if (error) throw new ProfilingUnavailable(error);
  const { port = DEFAULT_METRICS_PORT, host = "127.0.0.1", maxLabels = DEFAULT_MAX_LABELS } = options;
  const core = coreOf(profiler);
  const worker = startWorker("prometheus-worker", {
    port,
    host,
    samplerId: core.sampling.sampler.id,
    group: groupOf(host, port),
    isWorker: isClusterWorker(),
    run: core.runFolder === null ? null : { folder: core.runFolder, isShared: !core.hasOwnFolder },
  } satisfies EndpointSettings);
  served.set(worker, { profiler, port });

  const post = (update: EndpointUpdate) => worker.postMessage(update);
  const postGpus = () => post({ uuids: core.conditions.devices.map(({ uuid }) => uuid) });
  const ledger = new Ledger(() => {
    const page = new SharedArrayBuffer(PAGE_BYTES);
    post({ page });
    return page;
  });
  postGpus();
  const undos = [keepLedger(core, new LiveSeries(ledger, maxLabels)), core.on("conditions", postGpus)];
  const close = async () => {
    undoAll(undos);
    await worker.terminate();
    served.delete(worker);
  };

  let boundPort: number;
  try {
    [boundPort] = await once(worker, "message");
  } catch (cause) {
    await close();
    throw new Error(
      `tensorglass: /metrics cannot be served: ${messageOf(cause)}. Choose another port or host; port 0 takes a free one.`,
      { cause },
    );
  }
  worker.on("error", (cause) => core.warn("metrics", `/metrics is no longer served: ${messageOf(cause)}`)).unref();
  return { url: metricsUrlOf(host, boundPort), close, [Symbol.asyncDispose]: close };
}
