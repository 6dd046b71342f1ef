// The time of each node: that of its kernels where WebGPU or CUPTI timed them, and else that on the host.
import { groupBy } from "../../../../base/group-by.js";
import { isOnGpu } from "../providers.js";
import { launchedSecondsOf } from "./launching-nodes.js";
import type { NodeRun, TracedLaunches } from "./profile-types.js";
import type { TracedKernel, TracedNode, TracedRun } from "./trace.js";

export type NodeTime = Pick<NodeRun, "seconds" | "hostSeconds" | "clock">;

/** A kernel is named `node&op&program`, where the node's name is empty if it has none. */
const keyOfKernel = ({ name }: TracedKernel) => name.slice(0, name.lastIndexOf("&"));
const isUnnamed = ({ name, op }: TracedNode) => name.replace(/_\d+$/, "") === op;

function deviceTimesOf(runs: TracedRun[], kernels: TracedKernel[]): Map<TracedNode, NodeTime> {
  const keys = new Set(kernels.map(keyOfKernel));
  const keyOf = (node: TracedNode) => {
    const named = `${node.name}&${node.op}`;
    return keys.has(named) || !isUnnamed(node) ? named : `&${node.op}`;
  };
  const all = runs.flatMap((run) =>
    run.nodes.flatMap((node) => (isOnGpu(node.provider) ? { node, run, key: keyOf(node) } : [])),
  );
  const launchesByKey = new Map(groupBy(all, ({ key }) => key).map((group) => [group[0]?.key, group]));
  const times = new Map<TracedNode, NodeTime>();
  const shareOut = (own: TracedKernel[], launches: typeof all, clock: NodeTime["clock"]) =>
    own.forEach(({ seconds }, index) => {
      const node = launches[Math.floor((index * launches.length) / own.length)]?.node;
      if (node)
        times.set(node, { clock, hostSeconds: node.seconds, seconds: (times.get(node)?.seconds ?? 0) + seconds });
    });
  const runOf = (kernel: TracedKernel) =>
    runs.findLast(({ startMicros }) => startMicros <= kernel.startMicros) ?? runs[0];

  for (const own of groupBy(kernels, keyOfKernel)) {
    const key = keyOfKernel(own[0] as TracedKernel);
    const launches = launchesByKey.get(key) ?? [];
    const isShared = own.length !== launches.length && new Set(launches.map(({ node }) => node.name)).size > 1;
    const clock = isShared ? "shared" : "device";
    // The GPU's clock is only roughly the host's, so the order of the launches is used wherever it can be.
    if (own.length % launches.length === 0) shareOut(own, launches, clock);
    else {
      for (const ofRun of groupBy(own, runOf)) {
        const run = runOf(ofRun[0] as TracedKernel);
        shareOut(
          ofRun,
          launches.filter((launch) => launch.run === run),
          clock,
        );
      }
    }
  }
  return times;
}

/** A copy to the host waits for the kernels before it. Where those are timed, their time is theirs and not the copy's. */
export function nodeTimesOf(
  runs: TracedRun[],
  kernels: TracedKernel[],
  traced: TracedLaunches | null,
): Map<TracedNode, NodeTime> {
  const times = deviceTimesOf(runs, kernels);
  const onGpu = runs.flatMap(({ nodes }) => nodes.filter(({ provider }) => isOnGpu(provider)));
  for (const [node, seconds] of (traced && launchedSecondsOf(onGpu, runs, traced)) ?? [])
    times.set(node, { seconds, hostSeconds: node.seconds, clock: "device" });
  for (const { nodes } of runs) {
    let queuedSeconds = 0;
    for (const node of nodes) {
      queuedSeconds += times.get(node)?.seconds ?? 0;
      const waits = node.op === "MemcpyToHost";
      const seconds = Math.max(0, node.seconds - (waits ? queuedSeconds : 0));
      if (!times.has(node)) times.set(node, { seconds, hostSeconds: seconds, clock: "host" });
      if (waits) queuedSeconds = 0;
    }
  }
  return times;
}
