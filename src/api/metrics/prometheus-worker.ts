// The worker behind serveMetrics.
import { type MessagePort, parentPort, receiveMessageOnPort, workerData } from "node:worker_threads";
import { Counts, keyOf, levelsOf } from "../../figures/live/counts.js";
import { PageReader } from "../../format/ledger.js";
import { native } from "../../probe/addon/load.js";
import { observeSampler } from "../../probe/addon/sampler.js";
import { OpenFindings } from "../../reader/open-findings.js";
import { servePrometheus } from "../../views/export/live/prometheus.js";
import type { Member } from "./member-counts.js";
import type { EndpointSettings, EndpointUpdate } from "./serve-metrics.js";
import { sharePort } from "./shared-port.js";

const { port, host, samplerId, group, isWorker, run } = workerData as EndpointSettings;
const parent = parentPort as MessagePort;
const pages: PageReader[] = [];
let uuids: string[] = [];
let findings: OpenFindings | undefined;
let boundPort = port;

function take(update: EndpointUpdate): void {
  if ("page" in update) pages.push(new PageReader(update.page));
  else ({ uuids } = update);
}

function read(isLeader: boolean): Member {
  for (let next = receiveMessageOnPort(parent); next; next = receiveMessageOnPort(parent)) take(next.message);
  if (run && (isLeader || !run.isShared)) findings ??= new OpenFindings(run.folder);
  const now = observeSampler(samplerId);
  const counts = new Counts()
    .add(keyOf("sampling", {}), [now ? 1 : 0])
    .addAll(pages.flatMap((page) => page.entries()))
    .addAll(now ? levelsOf(now.values, uuids, () => true) : [])
    .addAll(findings?.entries() ?? []);
  const joules = uuids.flatMap((uuid, gpu) => (now?.joules[gpu] == null ? [] : [[uuid, now.joules[gpu]]]));
  return { entries: [...counts.entries], joules: Object.fromEntries(joules), isWorker };
}

native().addon?.countAsProfilerThread();
parent.on("message", take);
await sharePort(group, {
  read,
  async serve(readAll) {
    boundPort = (await servePrometheus(host, port, readAll)).port;
  },
});
parent.postMessage(boundPort);
