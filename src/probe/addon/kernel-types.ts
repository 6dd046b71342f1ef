// The types of the addon's kernel tracing (native/binding/kernels_binding.cc).
import { toNanosecond } from "../../base/units.js";
import type { KernelSums, RecordCounts } from "../../figures/kernel-profile.js";
import type { Fault } from "./fault.js";

interface Tally {
  count: number;
  seconds: number;
  bytes: number;
}

export type NodeTotals = Omit<Required<KernelSums>, "byKind"> & { byKind: Tally[] };

export interface KernelReport extends RecordCounts {
  /** By node, as far as they were known when it was made. Node 0 has everything. */
  nodes: NodeTotals[];
  /** By the number of a kernel's name. */
  byName: Tally[];
  launchers: (Tally & { name: number; node: number })[];
  allocatingDevices: number[];
  /** False where the process may have had memory on a card before the account was opened. */
  followsAllocations: boolean;
  fault: Fault | null;
}

/** Times are on the sampler's clock, and NaN where they are not known. */
export interface DetailedOperation {
  kind: number;
  name: number;
  device: number;
  stream: number;
  start: number;
  seconds: number;
  bytes: number;
  launch: number;
  node: number;
}

export interface KernelAccount {
  addNode(parent: number): number;
  /** Launches since the last cut were of `closedNode`, and those from now on are of `nextNode`. */
  cut(closedNode: number, nextNode: number, isDetailed: boolean): void;
  /** Has CUPTI hand over its records. False where that took too long. `isLast` also takes the unfinished ones. */
  drain(timeoutSeconds: number, isLast: boolean): boolean;
  drainLater(timeoutSeconds: number): Promise<boolean>;
  /** As of the last drain, or of a few seconds ago. */
  report(): KernelReport;
  takeDetail(): DetailedOperation[];
  nameOf(number: number): string;
  close(): void;
  /** Ends a window that `joinCupti` began. After a fault, its report is void. */
  leave(): Fault | null;
}

export interface KernelAddon {
  openKernelAccount(library: string, timeoutSeconds: number): KernelAccount | Fault;
  /** Begins a window of sampled tracing. Nothing may be in flight. */
  joinCupti(library: string): KernelAccount | Fault;
  /** Starts tracing, in a process that is there for nothing else. A text is the loader's message. */
  tryCupti(library: string, timeoutSeconds: number): Fault | string | null;
  hasNvtxTool(): boolean;
  startNvtxRange(name: string): bigint;
  endNvtxRange(range: bigint): void;
}

export const sumsOf = ({ byKind, ...node }: NodeTotals): KernelSums => ({
  ...node,
  idleSeconds: toNanosecond(node.idleSeconds),
  byKind: byKind.flatMap(({ count, seconds, bytes }) => [count, seconds, bytes]),
});

export const countsOf = ({ dropped, lostBuffers, unattributed, misordered, late }: KernelReport): RecordCounts => ({
  dropped,
  lostBuffers,
  unattributed,
  misordered,
  late,
});
