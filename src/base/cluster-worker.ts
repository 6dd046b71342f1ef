// Whether this process is one of a server's workers. Loading node:cluster to ask would fix its scheduling policy before
// the job has chosen one.
import type { Cluster } from "node:cluster";

/** Node loads this part of itself only in the main thread of a cluster's worker. */
export const isClusterWorker = () =>
  (process as { moduleLoadList?: string[] }).moduleLoadList?.includes("NativeModule internal/cluster/child") ?? false;

/** pm2's own number for the process, or else that of `node:cluster`. */
export function workerNumber(): number | undefined {
  const { pm_id: ofPm2 = "", exec_mode: mode } = process.env;
  // An app that pm2 has forked may start a cluster of its own, whose workers inherit its number.
  if (isClusterWorker() && mode !== "cluster_mode")
    return (process.getBuiltinModule("node:cluster") as unknown as Cluster).worker?.id;
  return /^\d{1,9}$/.test(ofPm2) ? Number(ofPm2) : undefined;
}
