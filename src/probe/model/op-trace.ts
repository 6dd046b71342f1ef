// The device time of each row of an op table, from CUPTI, with no waiting around each kernel.

import { gpuTimeOf, untraced } from "../../figures/kernel-profile.js";
import { countsOf, type KernelAccount, sumsOf } from "../addon/kernel-types.js";
import { openKernelAccount } from "../devices/cupti.js";
import { describeFault } from "../devices/driver-faults.js";
import { DRAIN_SECONDS, tracesKernels } from "../kernels/kernel-watch.js";

const BETWEEN_OPS = 0;

export class OpTrace {
  readonly #nodes = new Map<object, number>();
  #final: ReturnType<OpTrace["read"]> | undefined;

  private constructor(private readonly account: KernelAccount) {}

  /** Null unless a profiler of this thread traces kernels. */
  static start(): OpTrace | null {
    const account = tracesKernels() && openKernelAccount();
    return typeof account === "object" ? new OpTrace(account) : null;
  }

  beforeOp(): void {
    this.account.cut(BETWEEN_OPS, BETWEEN_OPS, false);
  }

  afterOp(row: object): void {
    if (!this.#nodes.has(row)) this.#nodes.set(row, this.account.addNode(BETWEEN_OPS));
    this.account.cut(this.#nodes.get(row) as number, BETWEEN_OPS, false);
  }

  /** Null where nothing ran on the GPU, or CUPTI gave no records. `reason` says why the times are estimates. */
  read(): { secondsOf(row: object): number; reason: string | null } | null {
    if (this.#final !== undefined) return this.#final;
    if (!this.account.drain(DRAIN_SECONDS, false)) return null;
    const report = this.account.report();
    const { nodes, fault } = report;
    const total = nodes[0] ? sumsOf(nodes[0]) : null;
    const { value, reason } = gpuTimeOf(total, {
      ...untraced(fault && describeFault(fault)),
      counts: countsOf(report),
      total,
    }).busySeconds;
    return value ? { secondsOf: (row) => nodes[this.#nodes.get(row) ?? -1]?.busySeconds ?? 0, reason } : null;
  }

  stop(): void {
    this.#final = this.read();
    this.account.close();
  }
}
