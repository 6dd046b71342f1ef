// What the option `kernels` turns on for one profiler: it tells the tracer of each section edge, and reads the totals.

import type { Undo } from "../../base/listeners.js";
import { type KernelData, NO_COUNTS } from "../../figures/kernel-profile.js";
import { START_UP } from "../../format/format.js";
import { type KernelAccount, sumsOf } from "../addon/kernel-types.js";
import { openKernelAccount } from "../devices/cupti.js";
import { describeFault } from "../devices/driver-faults.js";
import { type OpenSections, placeIn } from "../sections/open-sections.js";
import type { Path } from "../sections/paths.js";
import { threadEdges } from "../sections/thread-edges.js";

/** How many repeats of each section are kept operation by operation. */
const DETAILED_REPEATS = 10;
export const DRAIN_SECONDS = 2;
const MAX_NODES = 10_000;
const MAX_KERNEL_ROWS = 1000;
const NOT_ANSWERING = "CUPTI did not hand over its last records in time. The GPU may still be at work on them.";

const running = new Set<KernelWatch>();

/** Whether any profiler in this thread does. */
export const tracesKernels = () => running.size > 0;

const isDetailed = (path: Path | null): boolean =>
  !path?.parent || (path.begun <= DETAILED_REPEATS && path.name !== START_UP && isDetailed(path.parent));

export class KernelWatch {
  /** Null where tracing could not start. */
  readonly account: KernelAccount | null;
  readonly #error: string | null;
  /** By path. Null is outside all sections. */
  readonly #nodes = new Map<string | null, number>();
  readonly #stopFollowing: Undo | undefined;
  #isLate = false;
  #final: KernelData | null = null;

  /** With no `owner`, it follows the sections of all the thread's profilers. */
  constructor(owner: OpenSections | undefined, keepsDetail: boolean) {
    const opened = openKernelAccount();
    const account = typeof opened === "string" ? null : opened;
    this.account = account;
    this.#error = account ? null : (opened as string);
    if (!account) return;
    running.add(this);
    let node = this.#nodeOf(null);
    account.cut(node, node, false);
    this.#stopFollowing = threadEdges.add((span, _isBegin, edgeOwner) => {
      if (owner && edgeOwner !== owner) return;
      const path = placeIn(owner);
      const next = this.#nodeOf(path);
      account.cut(span.isDiscarded ? next : node, next, keepsDetail && path !== null && isDetailed(path));
      node = next;
    });
  }

  /** Waits, without blocking, for the records of all that has been launched. */
  async drain(): Promise<void> {
    if (!this.account || this.#final) return;
    this.#isLate = !(await this.account.drainLater(DRAIN_SECONDS));
  }

  drainNow(isLast = false): void {
    if (!this.account || this.#final) return;
    this.#isLate = !this.account.drain(DRAIN_SECONDS, isLast);
  }

  /** As of the last drain, or of a few seconds ago. */
  read(): KernelData {
    const { account } = this;
    if (this.#final) return this.#final;
    if (!account) return { error: this.#error, counts: NO_COUNTS, total: null, sections: [], kernels: [] };
    const { nodes, byName, fault, ...counts } = account.report();
    const rows = byName.flatMap(({ count, seconds }, number) => (count > 0 ? { number, calls: count, seconds } : []));
    const longest = rows
      .sort((a, b) => b.seconds - a.seconds)
      .slice(0, MAX_KERNEL_ROWS)
      .map(({ number, ...row }) => ({ name: account.nameOf(number), ...row }))
      .sort((a, b) => b.seconds - a.seconds || (a.name < b.name ? -1 : 1));
    const sections = [...this.#nodes].flatMap(([path, node]) => (nodes[node] ? { path, ...sumsOf(nodes[node]) } : []));
    return {
      error: this.#isLate ? NOT_ANSWERING : fault && describeFault(fault),
      counts,
      total: nodes[0] ? sumsOf(nodes[0]) : null,
      sections: [...sections.slice(1), ...sections.slice(0, 1)],
      kernels: longest,
    };
  }

  /** Takes the last records first, unless the profiler was dropped. */
  stop(drains = true): void {
    if (this.#final) return;
    if (drains) this.drainNow(true);
    this.#final = this.read();
    this.#stopFollowing?.();
    this.account?.close();
    running.delete(this);
  }

  #nodeOf(path: Path | null): number {
    const known = this.#nodes.get(path?.text ?? null);
    if (known !== undefined) return known;
    const parent = path?.parent?.parent ? this.#nodeOf(path.parent) : 0;
    if (this.#nodes.size >= MAX_NODES) return parent;
    const node = (this.account as KernelAccount).addNode(parent);
    this.#nodes.set(path?.text ?? null, node);
    return node;
  }
}
