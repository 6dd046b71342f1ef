// What the option `kernels: true` turns on for one profiler: it tells the tracer of each section edge, and reads the totals.

import type { Undo } from "../../base/listeners.js";
import { type KernelData, untraced } from "../../figures/kernel-profile.js";
import { START_UP } from "../../format/format.js";
import { openKernelAccount } from "../devices/cupti.js";
import { type OpenSections, placeIn } from "../sections/open-sections.js";
import type { Path } from "../sections/paths.js";
import { threadEdges } from "../sections/thread-edges.js";
import { SectionAccount, type TracedOperation } from "./section-account.js";

/** How many repeats of each section are kept operation by operation. */
const DETAILED_REPEATS = 10;
export const DRAIN_SECONDS = 2;
const NOT_ANSWERING = "CUPTI did not hand over its last records in time. The GPU may still be at work on them.";

/** Full tracing, or sampled. */
export interface KernelSource {
  /** Why it could not start. */
  readonly startError: string | null;
  /** Waits, without blocking, for the records of all that has been launched. */
  drain(): Promise<void>;
  /** Blocks for that, for up to `seconds`. */
  drainNow(seconds?: number): void;
  /** As of the last drain, or of a few seconds ago. */
  read(): KernelData;
  takeOperations(): TracedOperation[];
  /** Takes the last records first, unless the profiler was dropped. */
  stop(drains?: boolean): void;
}

const running = new Set<KernelWatch>();

/** Whether any profiler in this thread traces all kernels. */
export const tracesKernels = () => running.size > 0;

const isDetailed = (path: Path | null): boolean =>
  !path?.parent || (path.begun <= DETAILED_REPEATS && path.name !== START_UP && isDetailed(path.parent));

export class KernelWatch implements KernelSource {
  readonly startError: string | null;
  readonly #account: SectionAccount | null;
  readonly #stopFollowing: Undo | undefined;
  #isLate = false;
  #final: KernelData | null = null;

  /** With no `owner`, it follows the sections of all the thread's profilers. */
  constructor(owner: OpenSections | undefined, keepsDetail: boolean) {
    const opened = openKernelAccount();
    const account = typeof opened === "string" ? null : new SectionAccount(opened);
    this.#account = account;
    this.startError = account ? null : (opened as string);
    if (!account) return;
    running.add(this);
    this.#stopFollowing = threadEdges.add((span, _isBegin, edgeOwner) => {
      if (owner && edgeOwner !== owner) return;
      const path = placeIn(owner);
      account.cut(path, keepsDetail && path !== null && isDetailed(path), span.isDiscarded);
    });
  }

  async drain(): Promise<void> {
    if (this.#account && !this.#final) this.#isLate = !(await this.#account.native.drainLater(DRAIN_SECONDS));
  }

  drainNow(seconds = DRAIN_SECONDS, isLast = false): void {
    if (this.#account && !this.#final) this.#isLate = !this.#account.native.drain(seconds, isLast);
  }

  read(): KernelData {
    if (this.#final) return this.#final;
    const data = this.#account?.read() ?? untraced(this.startError);
    return this.#isLate ? { ...data, error: NOT_ANSWERING } : data;
  }

  takeOperations(): TracedOperation[] {
    return this.#account?.takeOperations() ?? [];
  }

  stop(drains = true): void {
    if (this.#final) return;
    if (drains) this.drainNow(DRAIN_SECONDS, true);
    this.#final = this.read();
    this.#stopFollowing?.();
    this.#account?.native.close();
    running.delete(this);
  }
}
